"""Wiring agent hosts: finding those in use, and giving each our hook and MCP server.

Only the project's own settings are changed. A file that names a path of this machine is kept out of
commits.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from lorepipe.files import read_if_present, relative_to
from lorepipe.git.repository import Repository
from lorepipe.git.worktree import find_ignore_pattern, list_tracked, list_work_trees
from lorepipe.setup import host_entries
from lorepipe.setup.edits import (
    Choices,
    Edit,
    Proposal,
    Section,
    SharedFile,
    find_tool,
    report_untouched,
    try_edit,
)
from lorepipe.setup.host_entries import (
    HOOK,
    HOSTS,
    SERVER,
    Handler,
    HostFiles,
    find_missing_events,
    find_our_handlers,
    find_our_servers,
)
from lorepipe.setup.settings_files import SettingsError, SettingsFile, Table, get_table
from lorepipe.wire import Check, Notice

PLUGIN = "lorepipe"


class WiredHost(NamedTuple):
    """What a host's settings say about lorepipe."""

    name: str
    settings_file: str
    """The absolute path of the file that holds the hook, or should."""
    hook_command: str | None = None
    """For a shell, as written."""
    mcp_command: list[str] | None = None
    """The program and its arguments, as written: Cursor's hold `${workspaceFolder}`."""
    problem: str | None = None
    by_plugin: bool = False
    """Our plugin is enabled, and gives what the settings lack."""


class _Entries(NamedTuple):
    """What one settings file should hold."""

    hook_program: str | None
    has_server: bool

    def describe(self, host: HostFiles) -> str:
        parts = ["the hook"] * bool(self.hook_program) + ["the MCP server"] * self.has_server
        if parts:
            return f"give {host.name} {' and '.join(parts)}"
        return f"take out what {host.name} gets from elsewhere"


def install(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose the edits that wire the chosen hosts."""
    hosts = choose_hosts(repo, choices)
    for host in hosts:
        yield from _wire(repo, host)
    if hosts and not shutil.which(SERVER):
        folder = os.path.dirname(find_tool(SERVER))
        yield Notice("not-on-path", f"hosts look for {HOOK} and {SERVER} on PATH; add {folder}")
    if not hosts and choices.hosts is None:
        yield Notice("no-hosts", f"found no agent host; name one with --host: {', '.join(HOSTS)}")


def remove(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose the edits that unwire the named hosts, or all of them."""
    for host in (HOSTS[name] for name in (HOSTS if choices.hosts is None else choices.hosts)):
        for name in host.files:
            yield from _unwire(repo, host, name)


def choose_hosts(repo: Repository, choices: Choices) -> list[HostFiles]:
    """Return the hosts that the user named, or else the detected ones."""
    names = detect_hosts(repo) if choices.hosts is None else choices.hosts
    return [HOSTS[name] for name in dict.fromkeys(names)]


def detect_hosts(repo: Repository) -> list[str]:
    """Return the hosts that the project has files for, or that this user has installed."""

    def is_used(host: HostFiles) -> bool:
        signs = [os.path.join(repo.directory, name) for name in (host.folder, *host.signs)]
        has_files = any(map(os.path.exists, [*signs, host.user_folder]))
        return has_files or any(map(shutil.which, host.programs))

    return [name for name, host in HOSTS.items() if is_used(host)]


def find_wired_hosts(repo: Repository) -> list[WiredHost]:
    """Return each host whose settings name us, or cannot be read."""
    return [wired for host in HOSTS.values() if (wired := _inspect_wiring(repo, host))]


def read_settings(host: HostFiles, path: str) -> SettingsFile:
    try:
        return SettingsFile(path, read_if_present(path), allow_comments=host.allows_comments)
    except OSError as error:
        raise SettingsError(f"cannot be read ({error.strerror})") from None


def _list_enabled_plugins(repo: Repository, host: HostFiles) -> set[str]:
    """Return the names of a host's enabled plugins. The most local settings file wins."""
    states: dict[str, object] = {}
    for name in [host.user_hooks_file, *host.hook_files]:
        with suppress(SettingsError):
            settings = read_settings(host, os.path.join(repo.directory, name)).settings
            states.update(get_table(settings, "enabledPlugins"))
    return {name.partition("@")[0] for name, is_enabled in states.items() if is_enabled}


def _inspect_wiring(repo: Repository, host: HostFiles) -> WiredHost | None:
    hook_file = os.path.join(repo.directory, host.hook_files[-1])
    ours: list[Handler] = []
    servers, problems = {}, []
    for name in [host.user_hooks_file, *host.files]:
        path = os.path.join(repo.directory, name)
        try:
            document = read_settings(host, path)
            if name == host.server_file:
                servers = find_our_servers(document)
            if name in (host.user_hooks_file, *host.hook_files) and (
                found := find_our_handlers(document.settings)
            ):
                ours, hook_file = [*found, *ours], path
        except SettingsError as error:
            if name in host.files:
                problems.append(f"{name} {error}")
    by_plugin = PLUGIN in _list_enabled_plugins(repo, host)
    if not (ours or servers or problems or by_plugin):
        return None
    if not by_plugin:
        if missing := find_missing_events(host, ours):
            problems.append(f"the hook for {', '.join(missing)} is missing or out of date")
        if not servers:
            problems.append(f"{host.server_file} does not name the MCP server")
    command, server = ours[0].command if ours else None, next(iter(servers.values()), None)
    return WiredHost(host.name, hook_file, command, server, next(iter(problems), None), by_plugin)


def _stays_local(repo: Repository, name: str) -> bool:
    """Whether git ignores the file, or would once it is excluded."""
    path = os.path.join(repo.directory, name)
    if os.path.realpath(path) != os.path.normpath(path):
        return False
    # A tracked folder is a submodule, in which our exclusion counts for nothing.
    folder = os.path.dirname(name)
    if {name, folder} & set(list_tracked(repo, folder)):
        return False
    return not find_ignore_pattern(repo, name).startswith("!")


def _exclude(repo: Repository, name: str) -> list[Edit]:
    """Plan to add a file to `info/exclude`, unless git already ignores it."""
    if find_ignore_pattern(repo, name):
        return []
    detail = f"keep {name} out of commits"
    return [
        _open_exclusions(repo, name).change(
            lambda old: _mark_exclusion(name).put(old, f"/{name}"), detail
        )
    ]


def _stop_excluding(repo: Repository, name: str) -> list[Edit]:
    """Plan to undo `_exclude`, unless another work tree still needs the shared exclusion."""
    others = (root for root in list_work_trees(repo) if root != repo.directory)
    if any(os.path.exists(os.path.join(root, name)) for root in others):
        return []
    return [_open_exclusions(repo, name).restore(f"stop excluding {name}")]


def _mark_exclusion(name: str) -> Section:
    return Section(f"# lorepipe: begin {name}", f"# lorepipe: end {name}")


def _open_exclusions(repo: Repository, name: str) -> SharedFile:
    path = relative_to(os.path.join(repo.common_dir, "info", "exclude"), repo.directory)
    return SharedFile(repo, path, _mark_exclusion(name).cut)


def _wire(repo: Repository, host: HostFiles) -> Iterator[Proposal]:
    plugins = _list_enabled_plugins(repo, host)
    user_settings = _read_if_valid(host, host.user_hooks_file)
    hook_file: str | None = None
    if PLUGIN in plugins:
        yield Notice("plugin", f"{host.name} gets the hook and the MCP server from our plugin")
    elif host_entries.find_our_handlers(user_settings) and not _is_project_file(repo, host):
        yield Notice("user-hook", f"{host.name} gets the hook from {host.user_hooks_file}")
    else:
        hook_file = _choose_hook_file(repo, host)
    if "commitlore" in plugins:
        yield Notice("commitlore-remains", f"disable CommitLore's plugin in {host.name}")
    if host_entries.has_commitlore_hook(user_settings) and not _is_project_file(repo, host):
        yield Notice("commitlore-remains", f"take CommitLore's hook out of {host.user_hooks_file}")

    for name in host.files:
        is_local = name == hook_file == host.local_hooks_file and _stays_local(repo, name)
        program = find_tool(HOOK) if is_local else HOOK
        has_server = name == host.server_file and PLUGIN not in plugins
        entries = _Entries(program if name == hook_file else None, has_server)
        rewrite = partial(_rewrite_settings, host, name, entries)
        try:
            edit = _open_settings(repo, host, name).change(rewrite, entries.describe(host))
            yield from [*(_exclude(repo, name) if is_local else ()), edit]
        except SettingsError as error:
            yield report_untouched(name, error)


def _unwire(repo: Repository, host: HostFiles, name: str) -> Iterator[Proposal]:
    file = _open_settings(repo, host, name)
    edit = try_edit(name, lambda: file.restore(f"unwire {host.name}"))
    if isinstance(edit, Check):
        # A broken file that never held our entries is no business of ours.
        with suppress(SettingsError):
            if any(tool.encode() in (file.read() or b"") for tool in (HOOK, SERVER)):
                yield edit
        return
    yield edit
    if not edit.describe() and file.is_committed():
        yield Notice("committed", f"our entries in {name} came with the project, so they stay")
    if name == host.local_hooks_file:
        yield from _stop_excluding(repo, name)


def _choose_hook_file(repo: Repository, host: HostFiles) -> str:
    """Choose the local settings, unless the shared ones have our hook or CommitLore's."""
    shared = _read_if_valid(host, os.path.join(repo.directory, host.hooks_file))
    is_shared = host_entries.find_our_handlers(shared) or host_entries.has_commitlore_hook(shared)
    return host.hooks_file if is_shared else host.hook_files[-1]


def _is_project_file(repo: Repository, host: HostFiles) -> bool:
    """Whether the user's settings are also the project's, as in a repository of dotfiles."""
    return os.path.realpath(host.user_folder) == os.path.join(repo.directory, host.folder)


def _read_if_valid(host: HostFiles, path: str) -> Table:
    try:
        settings = read_settings(host, path).settings
        list(host_entries.list_handlers(settings))
    except SettingsError:
        return {}
    return settings


def _rewrite_settings(
    host: HostFiles, name: str, entries: _Entries, content: bytes | None
) -> bytes | None:
    document = SettingsFile(name, content, allow_comments=host.allows_comments)
    if entries.hook_program:
        host_entries.add_hooks(document.settings, host, entries.hook_program)
    elif name == host.local_hooks_file:
        # In a shared file, our hook serves people who do not get it from elsewhere.
        host_entries.remove_hooks(document.settings)
    if entries.has_server:
        host_entries.add_server(document, host)
    if name in host.hook_files:
        host_entries.remove_commitlore_hooks(document.settings)
    if name == host.server_file:
        host_entries.remove_commitlore_server(document)
    return document.content() or content


def _open_settings(repo: Repository, host: HostFiles, name: str) -> SharedFile:
    def without_ours(content: bytes) -> bytes:
        document = SettingsFile(name, content, allow_comments=host.allows_comments)
        if name in host.hook_files:
            host_entries.remove_hooks(document.settings)
        if name == host.server_file:
            host_entries.remove_server(document)
        return document.content()

    def is_blank(content: bytes) -> bool:
        return b"".join(content.split()) in (b"", b"{}", b'{"version":1}')

    return SharedFile(repo, name, without_ours, is_blank)
