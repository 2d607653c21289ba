"""Our hooks among the others in a host's settings."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lorepipe.hosts.events import SUBSCRIPTIONS
from lorepipe.hosts.settings import command_lines
from lorepipe.hosts.settings.command_lines import is_commitlore_hook, is_our_hook
from lorepipe.hosts.settings.document import SettingsError, Table, table_in
from lorepipe.hosts.settings.places import Host


class Handler(NamedTuple):
    event: str
    matcher: Any
    fields: dict[str, Any]

    @property
    def command(self) -> str:
        command, arguments = self.fields.get("command"), self.fields.get("args")
        words = [command, *arguments] if isinstance(arguments, list) else [command]
        return " ".join(word for word in words if isinstance(word, str))


def handlers(settings: Table) -> Iterator[Handler]:
    for event, entries in table_in(settings, "hooks").items():
        for entry in _objects(entries):
            for fields in _objects(entry["hooks"]) if "hooks" in entry else [entry]:
                yield Handler(event, entry.get("matcher") or None, fields)


def our_handlers(settings: Table) -> list[Handler]:
    return [handler for handler in handlers(settings) if is_our_hook(handler.command)]


def has_commitlore_hook(settings: Table) -> bool:
    return any(is_commitlore_hook(handler.command) for handler in handlers(settings))


def missing_events(host: Host, ours: list[Handler]) -> list[str]:
    held = [(handler.event, handler.matcher) for handler in ours]
    return [s.event for s in SUBSCRIPTIONS[host.name] if (s.event, s.matcher) not in held]


def add_hooks(settings: Table, host: Host, program: str) -> None:
    """Leave one handler of ours for each subscription, keeping what the user has tuned."""
    ours = our_handlers(settings)
    for handler in ours:
        if "args" not in handler.fields:
            handler.fields["command"] = command_lines.repointed(handler.command, program)
    fields = {"command": command_lines.hook_command(host.name, program), "timeout": host.timeout}
    fields = fields if host.is_flat else {"type": "command"} | fields
    if ours:
        fields = {key: value for key, value in ours[0].fields.items() if key != "matcher"}

    if host.is_flat:
        settings.setdefault("version", 1)
    hooks = settings["hooks"] = table_in(settings, "hooks")
    current = []
    for subscription in SUBSCRIPTIONS[host.name]:
        event, matcher = subscription.event, subscription.matcher
        if held := [h.fields for h in ours if (h.event, h.matcher) == (event, matcher)]:
            current.append(held[0])
            continue
        entries = hooks.setdefault(event, [])
        if not isinstance(entries, list):
            raise SettingsError(f"has a value for hooks.{event} that is not a list")
        scope = {"matcher": matcher} if matcher else {}
        current.append(fields | scope if host.is_flat else dict(fields))
        entries.append(current[-1] if host.is_flat else scope | {"hooks": [current[-1]]})
    _drop(settings, lambda h: is_our_hook(h.command) and all(h.fields is not c for c in current))


def remove_hooks(settings: Table) -> None:
    _drop(settings, lambda handler: is_our_hook(handler.command))


def remove_commitlore_hooks(settings: Table) -> None:
    _drop(settings, lambda handler: is_commitlore_hook(handler.command))


def _drop(settings: Table, is_unwanted: Callable[[Handler], bool]) -> None:
    """Take handlers out, with each group, event and table that this leaves empty."""
    for handler in list(filter(is_unwanted, handlers(settings))):
        entries = settings["hooks"][handler.event]
        spent = [handler.fields]
        for group in _objects(entries):
            if any(fields is handler.fields for fields in _objects(group.get("hooks"))):
                group["hooks"] = [item for item in group["hooks"] if item is not handler.fields]
                spent = [] if group["hooks"] else [group]
        entries[:] = [entry for entry in entries if all(entry is not gone for gone in spent)]
        if not entries:
            del settings["hooks"][handler.event]
        if not settings["hooks"]:
            del settings["hooks"]


def _objects(entries: object) -> list[dict[str, Any]]:
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []
