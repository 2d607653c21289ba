"""Finding, adding and removing our hook and MCP server among the entries of a host's settings."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from lorepipe.hosts.events import SUBSCRIPTIONS
from lorepipe.setup.settings_files import SettingsError, SettingsFile, Table, get_table
from lorepipe.shell import Command, parse_script

HOOK, SERVER = "cl-hook", "cl-mcp"


SERVER_NAME = "commitlore"
"""Hosts put it in each tool's name, and so it is in the permissions that users have granted."""
_IGNORING_FAILURE = ("true", "exit", ":")
_EXTENSIONS = (".exe", ".cmd", ".mjs", ".js")


class HostFiles(NamedTuple):
    """Where an agent host keeps its settings, relative to the root of the work tree."""

    name: str
    programs: tuple[str, ...]
    folder: str
    """Its folder, in a project and in the user's home."""
    hooks_file: str
    server_file: str
    next_step: str
    local_hooks_file: str | None = None
    """Settings that are by convention never committed."""
    signs: tuple[str, ...] = ()
    """Other files that show that a project uses it."""
    home_variable: str | None = None
    timeout: int = 10
    is_flat: bool = False
    """Its handlers carry their own matcher, and are not in groups."""
    allows_comments: bool = False
    server_fields: tuple[tuple[str, object], ...] = ()

    @property
    def hook_files(self) -> list[str]:
        return list(filter(None, [self.hooks_file, self.local_hooks_file]))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*self.hook_files, self.server_file]))

    @property
    def user_folder(self) -> str:
        chosen = os.environ.get(self.home_variable) if self.home_variable else None
        return chosen or os.path.join(os.path.expanduser("~"), self.folder)

    @property
    def user_hooks_file(self) -> str:
        return os.path.join(self.user_folder, os.path.basename(self.hooks_file))


_HOSTS = (
    HostFiles(
        "claude-code",
        programs=("claude",),
        folder=".claude",
        hooks_file=".claude/settings.json",
        local_hooks_file=".claude/settings.local.json",
        server_file=".mcp.json",
        signs=("CLAUDE.md",),
        home_variable="CLAUDE_CONFIG_DIR",
        next_step="start a new Claude Code session, and approve the commitlore MCP server",
    ),
    HostFiles(
        "codex",
        programs=("codex",),
        folder=".codex",
        hooks_file=".codex/hooks.json",
        server_file=".codex/config.toml",
        home_variable="CODEX_HOME",
        next_step="in Codex, trust this project, then the hook in /hooks, or it is skipped",
    ),
    HostFiles(
        "gemini",
        programs=("gemini",),
        folder=".gemini",
        hooks_file=".gemini/settings.json",
        server_file=".gemini/settings.json",
        signs=("GEMINI.md",),
        timeout=10_000,  # Milliseconds.
        allows_comments=True,
        next_step="start a new Gemini CLI session, and trust this folder if it asks",
    ),
    HostFiles(
        "cursor",
        programs=("cursor", "cursor-agent"),
        folder=".cursor",
        hooks_file=".cursor/hooks.json",
        server_file=".cursor/mcp.json",
        signs=(".cursorrules",),
        is_flat=True,
        allows_comments=True,
        # Cursor need not start a server in the project.
        server_fields=(("type", "stdio"), ("args", ["-C", "${workspaceFolder}"])),
        next_step="in Cursor's settings, turn on the commitlore MCP server",
    ),
)
HOSTS = {host.name: host for host in _HOSTS}


class Handler(NamedTuple):
    """One hook command in a host's settings, with the event and matcher that trigger it."""

    event: str
    matcher: Any
    fields: dict[str, Any]

    @property
    def command(self) -> str:
        command, arguments = self.fields.get("command"), self.fields.get("args")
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
        for entry in _filter_objects(entries):
            for fields in _filter_objects(entry["hooks"]) if "hooks" in entry else [entry]:
                yield Handler(event, entry.get("matcher") or None, fields)


def find_our_handlers(settings: Table) -> list[Handler]:
    return [handler for handler in list_handlers(settings) if is_our_hook(handler.command)]


def has_commitlore_hook(settings: Table) -> bool:
    return any(is_commitlore_hook(handler.command) for handler in list_handlers(settings))


def find_missing_events(host: HostFiles, ours: list[Handler]) -> list[str]:
    """Return the events that we subscribe to and that have no handler among `ours`."""
    held = [(handler.event, handler.matcher) for handler in ours]
    return [s.event for s in SUBSCRIPTIONS[host.name] if (s.event, s.matcher) not in held]


def add_hooks(settings: Table, host: HostFiles, program: str) -> None:
    """Leave one handler of ours for each subscription, keeping what the user has tuned."""
    ours = find_our_handlers(settings)
    for handler in ours:
        if "args" not in handler.fields:
            handler.fields["command"] = _repoint(handler.command, program)
    fields = {"command": format_hook_command(host.name, program), "timeout": host.timeout}
    fields = fields if host.is_flat else {"type": "command"} | fields
    if ours:
        fields = {key: value for key, value in ours[0].fields.items() if key != "matcher"}

    if host.is_flat:
        settings.setdefault("version", 1)
    hooks = settings["hooks"] = get_table(settings, "hooks")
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
    _drop_hooks(
        settings, lambda h: is_our_hook(h.command) and all(h.fields is not c for c in current)
    )


def remove_hooks(settings: Table) -> None:
    _drop_hooks(settings, lambda handler: is_our_hook(handler.command))


def remove_commitlore_hooks(settings: Table) -> None:
    _drop_hooks(settings, lambda handler: is_commitlore_hook(handler.command))


def find_our_servers(document: SettingsFile) -> dict[str, list[str]]:
    """Return the command of each MCP server entry that starts ours, by the entry's name."""
    return {name: words for name, words in _list_servers(document).items() if is_our_server(words)}


def add_server(document: SettingsFile, host: HostFiles) -> None:
    if not find_our_servers(document):
        servers = document.settings[_name_servers_key(document)] = get_table(
            document.settings, _name_servers_key(document)
        )
        servers[SERVER_NAME] = {"command": SERVER, **dict(host.server_fields)}


def remove_server(document: SettingsFile) -> None:
    _drop_servers(document, is_our_server)


def remove_commitlore_server(document: SettingsFile) -> None:
    _drop_servers(document, is_commitlore_server)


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


def _drop_servers(document: SettingsFile, is_unwanted: Callable[[list[str]], bool]) -> None:
    for name in [name for name, words in _list_servers(document).items() if is_unwanted(words)]:
        del document.settings[_name_servers_key(document)][name]
        if not document.settings[_name_servers_key(document)]:
            del document.settings[_name_servers_key(document)]


def _list_servers(document: SettingsFile) -> dict[str, list[str]]:
    servers = get_table(document.settings, _name_servers_key(document))
    return {name: _read_server_command(entry) for name, entry in servers.items()}


def _read_server_command(entry: object) -> list[str]:
    if not isinstance(entry, dict):
        return []
    arguments = entry.get("args")
    words = [entry.get("command"), *(arguments if isinstance(arguments, list) else ())]
    return [word for word in words if isinstance(word, str)]


def _name_servers_key(document: SettingsFile) -> str:
    return "mcp_servers" if document.is_toml else "mcpServers"
