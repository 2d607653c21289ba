"""Finding, adding and removing our hook and MCP server among the entries of a host's settings."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

from lorepipe.hosts.events import Host
from lorepipe.setup.settings_files import SettingsError, Table, get_table
from lorepipe.shell import Command, parse_script

HOOK, SERVER = "cl-hook", "cl-mcp"
SERVER_NAME = "commitlore"
"""Hosts put it in each tool's name, and so it is in the permissions that users have granted."""
_PLUGIN_MARK = b"`commitlore init` writes this file"
_IGNORING_FAILURE = ("true", "exit", ":")
_EXTENSIONS = (".exe", ".cmd", ".mjs", ".js")


class Handler(NamedTuple):
    """One hook command in a host's settings, with the event and matcher that trigger it."""

    event: str
    matcher: Any
    fields: dict[str, Any]
    position: tuple[int, int]
    """The index of its group among the event's, and its own index in that group."""

    @property
    def command_key(self) -> str:
        return "bash" if "bash" in self.fields else "command"

    @property
    def command(self) -> str:
        command, arguments = self.fields.get(self.command_key), self.fields.get("args")
        words = [command, *arguments] if isinstance(arguments, list) else [command]
        return " ".join(word for word in words if isinstance(word, str))


def format_hook_command(host: str, program: str = HOOK) -> str:
    """Return the shell command by which a host calls our hook."""
    if program != HOOK:
        return f"{_quote_path(program)} {host}"
    # Whoever shares the file may lack the command, and a host may take that failure for a refusal.
    # Windows PowerShell has no `||`, but there the failure is exit 1, which refuses nothing.
    return f"{HOOK} {host}" + ("" if os.name == "nt" else " || exit 0")


def parse_hook_command(line: str) -> Command:
    """Parse a hook's line without its `|| exit 0`. One that does other work too has no words."""
    commands = parse_script(line)
    is_alone = all(later.program in _IGNORING_FAILURE for later in commands[1:])
    return commands[0] if commands and is_alone else Command()


def read_plugin(host: Host) -> bytes:
    """Return the file that passes events to our hook, for a host that loads plugins."""
    return files("lorepipe.hosts").joinpath(host.settings.plugin or "").read_bytes()


def is_our_plugin(content: bytes) -> bool:
    return _PLUGIN_MARK in content.partition(b"\n")[0]


def is_our_hook(command: str) -> bool:
    names = [_name_program(word) for word in parse_hook_command(command).spellings]
    return HOOK in names or ("commitlore", "hook") in pairwise(names)


def is_commitlore_hook(command: str) -> bool:
    words = parse_hook_command(command).spellings
    is_theirs = any(_name_program(word).startswith("commitlore") for word in words)
    return is_theirs and "inject" in words and "--hook-input" in words


def is_our_server(words: Sequence[str]) -> bool:
    return any(_name_program(word) == SERVER for word in words)


def is_commitlore_server(words: Sequence[str]) -> bool:
    return "mcp" in words and any(_name_program(word) == "commitlore" for word in words)


def list_handlers(settings: Table) -> Iterator[Handler]:
    for event, entries in get_table(settings, "hooks").items():
        for group, entry in enumerate(_filter_objects(entries)):
            members = _filter_objects(entry["hooks"]) if "hooks" in entry else [entry]
            for index, fields in enumerate(members):
                yield Handler(event, entry.get("matcher") or None, fields, (group, index))


def find_our_handlers(settings: Table) -> list[Handler]:
    return [handler for handler in list_handlers(settings) if is_our_hook(handler.command)]


def has_commitlore_hook(settings: Table) -> bool:
    return any(is_commitlore_hook(handler.command) for handler in list_handlers(settings))


def find_missing_events(host: Host, ours: list[Handler]) -> list[str]:
    """Return the events that we subscribe to and that have no handler among `ours`."""
    held = [(handler.event, handler.matcher) for handler in ours]
    return [s.event for s in host.events if (s.event, s.matcher) not in held]


def add_hooks(settings: Table, host: Host, program: str) -> None:
    """Leave one handler of ours for each subscription, keeping what the user has tuned."""
    ours = find_our_handlers(settings)
    for handler in ours:
        if "args" not in handler.fields:
            handler.fields[handler.command_key] = _repoint(handler.command, program)
    fields = _build_handler(host, program)
    if ours:
        fields = {key: value for key, value in ours[0].fields.items() if key != "matcher"}

    is_flat = host.settings.hook_layout != "grouped"
    if is_flat:
        settings.setdefault("version", 1)
    hooks = settings["hooks"] = get_table(settings, "hooks")
    current = []
    for subscription in host.events:
        event, matcher = subscription.event, subscription.matcher
        if held := [h.fields for h in ours if (h.event, h.matcher) == (event, matcher)]:
            current.append(held[0])
            continue
        entries = hooks.setdefault(event, [])
        if not isinstance(entries, list):
            raise SettingsError(f"has a value for hooks.{event} that is not a list")
        scope = {"matcher": matcher} if matcher else {}
        current.append(fields | scope if is_flat else dict(fields))
        entries.append(current[-1] if is_flat else scope | {"hooks": [current[-1]]})
    _drop_hooks(
        settings, lambda h: is_our_hook(h.command) and all(h.fields is not c for c in current)
    )


def remove_hooks(settings: Table) -> None:
    _drop_hooks(settings, lambda handler: is_our_hook(handler.command))


def remove_commitlore_hooks(settings: Table) -> None:
    _drop_hooks(settings, lambda handler: is_commitlore_hook(handler.command))


def find_our_servers(settings: Table, host: Host) -> list[list[str]]:
    """Return the command of each MCP server entry that starts ours."""
    return list(filter(is_our_server, _list_servers(settings, host).values()))


def add_server(settings: Table, host: Host) -> None:
    if not find_our_servers(settings, host):
        key = host.settings.server_key
        settings[key] = get_table(settings, key) | {SERVER_NAME: dict(host.settings.server_entry)}


def remove_server(settings: Table, host: Host) -> None:
    _drop_servers(settings, host, is_our_server)


def remove_commitlore_server(settings: Table, host: Host) -> None:
    _drop_servers(settings, host, is_commitlore_server)


def _build_handler(host: Host, program: str) -> dict[str, Any]:
    command, timeout = format_hook_command(host.name, program), host.settings.timeout
    match host.settings.hook_layout:
        case "flat":
            return {"command": command, "timeout": timeout}
        case "bash":
            shells = ("bash", "powershell") if os.name == "nt" else ("bash",)
            return {"type": "command", **dict.fromkeys(shells, command), "timeoutSec": timeout}
    return {"type": "command", "command": command, "timeout": timeout}


def _repoint(command: str, program: str) -> str:
    """Make a hook command that names another installation's `cl-hook` name `program` instead."""
    first, *_ = parse_hook_command(command).spellings
    if _name_program(first) == HOOK and re.match(r"""["']?(/|[A-Za-z]:)""", first):
        return command.replace(first, _quote_path(program), 1)
    return command


def _name_program(word: str) -> str:
    name = re.split(r"[/\\]", word.strip("\"'"))[-1].lower()
    stem, extension = os.path.splitext(name)
    return stem if extension in _EXTENSIONS else name


def _quote_path(path: str) -> str:
    # On Windows, Claude Code runs hooks in Git Bash.
    return shlex.quote(path.replace(os.sep, "/"))


def _drop_hooks(settings: Table, is_unwanted: Callable[[Handler], bool]) -> None:
    """Remove handlers, with each group, event and table that this leaves empty."""
    for handler in list(filter(is_unwanted, list_handlers(settings))):
        entries = settings["hooks"][handler.event]
        spent = [handler.fields]
        for group in _filter_objects(entries):
            if any(fields is handler.fields for fields in _filter_objects(group.get("hooks"))):
                group["hooks"] = [item for item in group["hooks"] if item is not handler.fields]
                spent = [] if group["hooks"] else [group]
        entries[:] = [entry for entry in entries if all(entry is not gone for gone in spent)]
        if not entries:
            del settings["hooks"][handler.event]
        if not settings["hooks"]:
            del settings["hooks"]


def _filter_objects(entries: object) -> list[dict[str, Any]]:
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []


def _drop_servers(settings: Table, host: Host, is_unwanted: Callable[[list[str]], bool]) -> None:
    key = host.settings.server_key
    for name, words in _list_servers(settings, host).items():
        if is_unwanted(words):
            del settings[key][name]
            if not settings[key]:
                del settings[key]


def _list_servers(settings: Table, host: Host) -> dict[str, list[str]]:
    servers = get_table(settings, host.settings.server_key)
    return {name: _read_server_command(entry) for name, entry in servers.items()}


def _read_server_command(entry: object) -> list[str]:
    if not isinstance(entry, dict):
        return []
    parts = (entry.get("command"), entry.get("args"))
    words = (word for part in parts for word in (part if isinstance(part, list) else [part]))
    return [word for word in words if isinstance(word, str)]
