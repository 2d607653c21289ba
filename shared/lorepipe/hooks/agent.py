"""Answer one event of an agent host, from stdin to stdout.

A failure never stops the agent: it goes on, and the user is shown why it got nothing.
"""

import os
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from lorepipe.cli import tool
from lorepipe.cli.input import read_bytes
from lorepipe.cli.tool import describe
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.files import State, find_work_tree
from lorepipe.hosts.events import HOSTS, Event, Host, Kind, Reply, encode_reply
from lorepipe.hosts.payloads import read_event
from lorepipe.text import escape_controls

if TYPE_CHECKING:
    from lorepipe.git.repository import Config

INDEX_SECONDS = 2.0

_LONGEST = 500

_NESTED = (
    "LOREPIPE_NESTED"  # `model_command.NESTED`, whose module takes longer to import than we run.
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
        from lorepipe.briefing import CHARACTERS_PER_TOKEN

        spent = len(said) // CHARACTERS_PER_TOKEN + 1 if said else 0
        return Budgets(self.tokens, self.index_seconds, self.spent + spent)

    def tokens_for(self, host: Host, config: "Config | None") -> tuple[int, str]:
        """Return the budget, and what is wrong with the setting if it had to be ignored."""
        from lorepipe.briefing import DEFAULT_BUDGET

        tokens, problem = self.tokens, ""
        if tokens is None and config and (configured := config.get("commitlore.injectbudget")):
            try:
                tokens = tool.parse_count(configured.strip())
            except ArgumentTypeError as error:
                problem = f"commitlore.injectBudget: {error}, so {DEFAULT_BUDGET} is used"
        return min(tokens or DEFAULT_BUDGET, host.most_tokens) - self.spent, problem


def report_failure(error: Exception, words: Sequence[str]) -> None:
    """Show the user why the hook failed. `words` is its command line, which may name the host."""
    if os.environ.get("LOREPIPE_DEBUG"):
        import traceback

        traceback.print_exception(error, file=sys.stderr)
    problem = _complain(describe(error))
    # Hosts hide the stderr of a hook that exits 0.
    if host := next((word for word in words if word in HOSTS), None):
        _send(encode_reply(HOSTS[host], "", Reply(problem=problem)))


def serve(host: str, budgets: Budgets) -> None:
    """Read an event from stdin, and write the reply if there is one."""
    if sys.stdin is None or sys.stdin.isatty():
        raise LorepipeError(f"{host} runs this with an event on stdin (see cl-hook --help)")
    raw = read_bytes("-", _PAYLOAD_LIMIT)
    if os.environ.get(_NESTED) or not (event := read_event(host, raw)):
        return
    reply = _answer(HOSTS[host], event, budgets)
    if _is_observed(event):
        from lorepipe.hooks.observe import observe

        observe(HOSTS[host], event, reply)
    if reply.problem:
        reply.problem = _complain(reply.problem)
    _send(encode_reply(HOSTS[host], event.name, reply))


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


def _answer(host: Host, event: Event, budgets: Budgets) -> Reply:
    is_heard = event.kind == host.listens or (event.kind == "prompt" and host.listens_at_prompt)
    if host.starts_after_compaction or not is_heard or not _has_journal(event):
        return _HANDLERS[event.kind](host, event, budgets)
    from lorepipe.hooks.handoff import catch_up

    owed = catch_up(host, event, budgets)
    reply = _HANDLERS[event.kind](host, event, budgets.after(owed.context))
    reply.context = "\n".join(filter(None, [owed.context, reply.context]))
    reply.problem = reply.problem or owed.problem
    return reply


def _is_observed(event: Event) -> bool:
    """Whether the event concerns a clone that may be observed. Others do not load the spool."""
    changed = (touch.path for touch in event.files if touch.writes or touch.alters)
    trees = (find_work_tree(os.path.realpath(path)) for path in (event.cwd, *changed))
    return any(tree and os.path.exists(State.OBSERVING.under(tree.common_dir)) for tree in trees)


def _has_journal(event: Event) -> bool:
    """Whether there is a journal. A project without one does not pay for the handoff's imports."""
    from lorepipe.journal.file import Journal

    return os.path.isfile(Journal.find(event.cwd).path)


def _use_tool(host: Host, event: Event, budgets: Budgets) -> Reply:
    # Most shell commands touch no file, and should not pay for importing the index.
    if not event.files or event.kind not in ("before-tool", host.listens):
        return Reply()
    from lorepipe.hooks.tool_use import answer_tool_use

    return answer_tool_use(host, event, budgets)


def _start(host: Host, event: Event, budgets: Budgets) -> Reply:
    from lorepipe.hooks.handoff import start

    return start(host, event, budgets)


def _compact(host: Host, event: Event, budgets: Budgets) -> Reply:
    from lorepipe.hooks.handoff import compact

    return compact(host, event, budgets)


def _say_nothing(host: Host, event: Event, budgets: Budgets) -> Reply:
    return Reply()


_HANDLERS: dict[Kind, Callable[[Host, Event, Budgets], Reply]] = {
    "before-tool": _use_tool,
    "after-tool": _use_tool,
    "compaction": _compact,
    "session-start": _start,
    "prompt": _say_nothing,
    "stop": _say_nothing,
}
