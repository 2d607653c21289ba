"""One event of an agent host, from stdin to stdout."""

import os
import sys
from collections.abc import Callable

from lorepipe.cli.files import read_bytes
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.hooks.budgets import Budgets
from lorepipe.hooks.failure import complain, send
from lorepipe.hooks.observing import observe
from lorepipe.hosts.events import HOSTS, Event, Host, Kind, Reply
from lorepipe.hosts.payloads import read_event
from lorepipe.hosts.replies import encode_reply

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
    from lorepipe.hooks.handing_over import catch_up

    owed = catch_up(host, event, budgets)
    reply = _HANDLERS[event.kind](host, event, budgets.after(owed.context))
    reply.context = "\n".join(filter(None, [owed.context, reply.context]))
    reply.problem = reply.problem or owed.problem
    return reply


def _has_journal(event: Event) -> bool:
    """Asked first, so that a project without one does not pay for importing git's modules."""
    from lorepipe.journal.book import Journal

    return os.path.isfile(Journal.find(event.cwd).path)


def _use_tool(host: Host, event: Event, budgets: Budgets) -> Reply:
    # Most shell commands touch no file, and should not pay for importing the index.
    if not event.files or event.kind not in ("before-tool", host.listens):
        return Reply()
    from lorepipe.hooks.tool_use import answer_tool_use

    return answer_tool_use(host, event, budgets)


def _start(host: Host, event: Event, budgets: Budgets) -> Reply:
    from lorepipe.hooks.handing_over import start

    return start(host, event, budgets)


def _compact(host: Host, event: Event, budgets: Budgets) -> Reply:
    from lorepipe.hooks.handing_over import compact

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
