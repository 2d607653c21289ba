"""One event of an agent host, from stdin to stdout.

How much a host hook may say, and how long it may index.

A hook's own failure: the agent goes on, and the user can see why it got nothing.

A host's event into the spool, and an invitation to draft out to the agent.
"""

import os
import sqlite3
import sys
from argparse import ArgumentTypeError
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from lorepipe.briefing import CHARACTERS_PER_TOKEN, DEFAULT_BUDGET
from lorepipe.capture.spool import Entry, Spool, Tree, claim_invitation, observed_tree
from lorepipe.cli import tool
from lorepipe.cli.input import read_bytes
from lorepipe.cli.tool import describe
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.files import digest
from lorepipe.git.repository import Config
from lorepipe.hosts.events import HOSTS, Event, Host, Kind, Reply, encode_reply
from lorepipe.hosts.payloads import read_event
from lorepipe.text import decode_path, one_line

INDEX_SECONDS = 2.0


class Budgets(Struct):
    tokens: int | None = None
    index_seconds: float = INDEX_SECONDS
    spent: int = 0
    """Tokens that the answer holds already."""

    def after(self, said: str) -> "Budgets":
        spent = len(said) // CHARACTERS_PER_TOKEN + 1 if said else 0
        return Budgets(self.tokens, self.index_seconds, self.spent + spent)

    def tokens_for(self, host: Host, config: Config | None) -> tuple[int, str]:
        """The budget, and what is wrong with the setting if it had to be passed over."""
        tokens, problem = self.tokens, ""
        if tokens is None and config and (configured := config.get("commitlore.injectbudget")):
            try:
                tokens = tool.count(configured.strip())
            except ArgumentTypeError as error:
                problem = f"commitlore.injectBudget: {error}, so {DEFAULT_BUDGET} is used"
        return min(tokens or DEFAULT_BUDGET, host.most_tokens) - self.spent, problem


_LONGEST = 500


def report(error: Exception, words: Sequence[str]) -> None:
    """`words` is the command line, which may be what was wrong."""
    if os.environ.get("LOREPIPE_DEBUG"):
        import traceback

        traceback.print_exception(error, file=sys.stderr)
    problem = complain(describe(error))
    # Hosts hide the stderr of a hook that exits 0.
    if host := next((word for word in words if word in HOSTS), None):
        send(encode_reply(host, "", Reply(problem=problem)))


def complain(sentence: str) -> str:
    """Say it on stderr, and return it as it was said."""
    from lorepipe.protocol.screen import shown

    line = f"cl-hook: {one_line(shown(sentence)[:_LONGEST])}"
    send(f"{line}\n".encode(), descriptor=2)
    return line


def send(data: bytes, descriptor: int = 1) -> None:
    """A host that has stopped listening is no failure."""
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]


# Hosts submit these as prompts, though no person typed them.
_HOST_PROMPTS = ("<task-notification>", "<subagent_notification>", "<bash-", "<local-command-")


def observe(host: Host, event: Event, reply: Reply) -> None:
    """Adds to `reply`. A fault here must not cost the agent its context or a denial."""
    if reply.denial:
        return
    try:
        home = observed_tree(os.path.realpath(event.cwd))
        name = digest(event.conversation or "")
        if home and (entry := _spoken(event)):
            Spool(home.git_dir).append(name, entry)
        for tree, paths in _changed(event).items():
            if home and tree != home:
                _bring_prompt(name, Spool(home.git_dir), Spool(tree.git_dir))
            Spool(tree.git_dir).append(name, Entry("edit", "", paths, event.transcript))
        if home and _may_invite(host, event, reply):
            reply.context = "\n".join(filter(None, [reply.context, claim_invitation(home, name)]))
    except (OSError, sqlite3.Error, LorepipeError) as error:
        reply.problem = reply.problem or f"this event was not observed: {describe(error)}"


def _spoken(event: Event) -> Entry | None:
    # A subagent's prompt is its parent's, and no person's.
    if event.subagent:
        return None
    if event.kind == "compaction":
        return Entry("compaction", transcript=event.transcript)
    if not event.words or event.words.startswith(_HOST_PROMPTS):
        return None
    return Entry("prompt" if event.kind == "prompt" else "reply", event.words, [], event.transcript)


def _changed(event: Event) -> dict[Tree, list[str]]:
    by_tree = defaultdict(list)
    changes = (touch for touch in event.files if touch.writes or touch.alters)
    for given in filter(None, (path for t in changes for path in (t.path, t.moved_from))):
        path = os.path.realpath(given)
        if tree := observed_tree(os.path.dirname(path)):
            name = os.path.relpath(path, tree.root).replace(os.sep, "/")
            by_tree[tree].append(decode_path(os.fsencode(name)))
    return by_tree


def _bring_prompt(name: str, home: Spool, other: Spool) -> None:
    """An agent may be asked in one work tree, and edit in another."""
    asked = [entry for entry in home.read(name) if entry.kind == "prompt"]
    if asked and asked[-1] not in other.read(name):
        other.append(name, asked[-1])


def _may_invite(host: Host, event: Event, reply: Reply) -> bool:
    """Never at a stop, where context would make the agent go on, nor past the host's cut."""
    is_heard = event.kind == "after-tool" or (event.kind == "prompt" and host.listens_at_prompt)
    return is_heard and len(reply.context) < host.most_tokens * 3


_NESTED = "LOREPIPE_NESTED"  # `commands.NESTED`, whose module takes longer to import than we run.
_PAYLOAD_LIMIT = DIFF_LIMIT._replace(kind="a hook's event")


def serve(host: str, budgets: Budgets) -> None:
    if sys.stdin is None or sys.stdin.isatty():
        raise LorepipeError(f"{host} runs this with an event on stdin (see cl-hook --help)")
    raw = read_bytes("-", _PAYLOAD_LIMIT)
    if os.environ.get(_NESTED) or not (event := read_event(host, raw)):
        return
    reply = _answer(HOSTS[host], event, budgets)
    observe(HOSTS[host], event, reply)
    if reply.problem:
        reply.problem = complain(reply.problem)
    send(encode_reply(host, event.name, reply))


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


def _has_journal(event: Event) -> bool:
    """Asked first, so that a project without one does not pay for importing git's modules."""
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
