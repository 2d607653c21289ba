"""Answer one event of an agent host, from stdin to stdout.

A failure never stops the agent: it goes on, and the user is shown why it got nothing.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from lorepipe.errors import DIFF_LIMIT, MIB, LorepipeError
from lorepipe.files import State, find_work_tree
from lorepipe.hooks.ledger import note_event
from lorepipe.hosts.events import HOSTS, Event, Host, Reply, encode_reply
from lorepipe.hosts.payloads import read_event
from lorepipe.text import escape_controls

if TYPE_CHECKING:
    from lorepipe.git.repository import Config, Repository

INDEX_SECONDS = 2.0
PARSING_SECONDS = 1.0  # What is parsed by then is cached, and the next call goes on from there.
Handler = Callable[[Host, Event, "Budgets"], Reply]

_LONGEST = 500
# `model_command.NESTED`, whose module takes longer to import than we run.
_NESTED = "LOREPIPE_NESTED"
_AUTHORED = "--authored"
_ONLY_MENTION = ("cd", "git", "grep", "rg", "cat", "echo", "printf", "head", "tail", "wc", "ls")
_NOT_AN_AUTHOR = (
    f"This command was not run: {_AUTHORED} says that a person wrote the record. Without it the"
    " record is kept as drafted. If it should be authored, ask the person to run the command."
)
_PAYLOAD_LIMIT = DIFF_LIMIT._replace(kind="a hook's event")


class Budgets(Struct):
    """How much a hook may say, and how long it may spend indexing."""

    tokens: int | None = None
    index_seconds: float = INDEX_SECONDS
    spent: int = 0
    """Tokens that the answer holds already."""

    def after(self, said: str) -> "Budgets":
        """Return what is left once `said` is in the answer."""
        if not said:
            return self
        from lorepipe.briefing import CHARACTERS_PER_TOKEN

        spent = len(said) // CHARACTERS_PER_TOKEN + 1
        return Budgets(self.tokens, self.index_seconds, self.spent + spent)

    def tokens_for(self, host: Host, config: "Config | None") -> tuple[int, str]:
        """Return the budget, and what is wrong with the setting if it had to be ignored."""
        from lorepipe.briefing import DEFAULT_BUDGET

        tokens, problem = self.tokens, ""
        if tokens is None and config and (configured := config.get("commitlore.injectbudget")):
            from argparse import ArgumentTypeError

            from lorepipe.cli.tool import parse_count

            try:
                tokens = parse_count(configured.strip())
            except ArgumentTypeError as error:
                problem = f"commitlore.injectBudget: {error}, so {DEFAULT_BUDGET} is used"
        return max(min(tokens or DEFAULT_BUDGET, host.most_tokens) - self.spent, 0), problem


def report_failure(error: Exception, words: Sequence[str]) -> None:
    """Show the user why the hook failed. `words` is its command line, which may name the host."""
    problem = _complain(_explain(error))
    # Hosts hide the stderr of a hook that exits 0.
    if host := next((HOSTS[word] for word in words if word in HOSTS), None):
        _send(encode_reply(host, "", Reply(problem=problem)))


def serve(host: str, budgets: Budgets) -> None:
    """Read an event from stdin, and write the reply if there is one."""
    if sys.stdin is None or sys.stdin.isatty():
        raise LorepipeError(f"{host} runs this with an event on stdin (see cl-hook --help)")
    _PAYLOAD_LIMIT.check(os.fstat(0).st_size, "stdin")
    raw = bytearray()
    while chunk := sys.stdin.buffer.read(MIB):
        _PAYLOAD_LIMIT.check(len(raw) + len(chunk), "stdin")
        raw += chunk
    if os.environ.get(_NESTED) or not (event := read_event(host, bytes(raw))):
        return
    reply = _answer(HOSTS[host], event, budgets)
    if reply.problem:
        reply.problem = _complain(reply.problem)
    _send(encode_reply(HOSTS[host], event.name, reply))


def open_repository(folder: str) -> "Repository | None":
    """Open the repository around a folder, if there is one."""
    from lorepipe.git.repository import NoRepositoryError, Repository

    with suppress(NoRepositoryError):
        if tree := find_work_tree(os.path.realpath(folder)):
            return Repository(tree.root, inherit_location=False)
    return None


def _answer(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Ask each handler in turn, until one denies. One's failure does not silence the others."""
    reply = Reply()
    for handler in _choose_handlers(host, event):
        try:
            reply = reply.followed_by(handler(host, event, budgets.after(reply.context)))
        except Exception as error:
            reply.problem = reply.problem or _explain(error)
        if reply.denial:
            break
    return reply


def _choose_handlers(host: Host, event: Event) -> Iterator[Handler]:
    """Yield the handlers that an event needs. Most need few, and pay to import no others."""
    is_heard, is_before = host.hears(event), event.kind == "before-tool"
    if is_before and _claims_authorship(event):
        yield lambda *_: Reply(denial=_NOT_AN_AUTHOR)
    if event.kind == "compaction" and host.compaction_mark and event.cause == "auto":
        return
    if event.kind in ("session-start", "compaction"):
        from lorepipe.hooks import handoff

        yield handoff.start if event.kind == "session-start" else handoff.compact
    if is_heard and not host.starts_after_compaction:
        from lorepipe.hooks import handoff

        yield handoff.catch_up
    if event.files and (is_heard or is_before):
        from lorepipe.hooks import tool_use

        yield tool_use.answer_tool_use
    yield from _choose_reviews(host, event)
    yield _take_notes
    commits_openly = any("commit" in command.arguments for command in event.commands)
    # Where git runs no hooks, any script may have committed unchecked.
    if commits_openly or (host.disables_git_hooks and event.commands):
        from lorepipe.hooks import commits

        yield commits.before_commit if is_before else commits.after_commit


def _choose_reviews(host: Host, event: Event) -> Iterator[Handler]:
    if not (host.hears(event) or event.kind == "before-tool"):
        return
    if event.words or event.plan:
        from lorepipe.hooks import review

        yield review.answer_plan if event.plan else review.answer_prompt
    elif event.commands:
        from lorepipe.guard.installs import find_installs

        if find_installs(event.script):
            from lorepipe.hooks import review

            yield review.answer_install


def _claims_authorship(event: Event) -> bool:
    """Whether a command has `--authored`, unless all that it runs can only print or search."""
    words = (word for command in event.commands for word in command.words)
    is_mentioned = _AUTHORED in event.script or any(_AUTHORED in word for word in words)
    return is_mentioned and any(each.program not in _ONLY_MENTION for each in event.commands)


def _take_notes(host: Host, event: Event, budgets: Budgets) -> Reply:
    note_event(event)
    trees = (find_work_tree(os.path.realpath(path)) for path in (event.cwd, *event.changed_paths))
    if not any(tree and os.path.exists(State.OBSERVING.under(tree.common_dir)) for tree in trees):
        return Reply()
    from lorepipe.hooks.observe import observe

    return observe(event)


def _explain(error: Exception) -> str:
    from lorepipe.cli.tool import describe

    if os.environ.get("LOREPIPE_DEBUG"):
        import traceback

        traceback.print_exception(error, file=sys.stderr)
    return describe(error)


def _complain(sentence: str) -> str:
    """Print a problem on stderr, and return it as it was printed."""
    from lorepipe.protocol.screen import shown

    line = f"cl-hook: {escape_controls(shown(sentence)[:_LONGEST])}"
    _send(f"{line}\n".encode(), descriptor=2)
    return line


def _send(data: bytes, descriptor: int = 1) -> None:
    """Write to the host, which may have stopped listening."""
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]
