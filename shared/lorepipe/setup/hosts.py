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

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.files import read_if_present, relative_to
from lorepipe.git.repository import Repository
from lorepipe.git.worktree import find_ignore_pattern, list_tracked, list_work_trees
from lorepipe.hosts.events import HOSTS, Host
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
    SERVER,
    Handler,
    find_missing_events,
    find_our_handlers,
    find_our_servers,
    format_hook_command,
    is_our_plugin,
    read_plugin,
)
from lorepipe.setup.settings_files import SettingsError, SettingsFile, Table, get_table
from lorepipe.wire import Check, Notice

PLUGIN = "lorepipe"


class WiredHost(Struct):
    """What a host's settings say about lorepipe."""

    name: str
    settings_file: str
    """The absolute path of the file that holds the hook, or should."""
    hook_command: str | None = None
    """For a shell, as written."""
    handlers: list[Handler] = []
    """Ours in `settings_file`."""
    mcp_command: list[str] | None = None
    """The program and its arguments, as written: Cursor's hold `${workspaceFolder}`."""
    problems: list[str] = []
    outdated: str | None = None
    """The part of the wiring that works, but is not what this release writes."""
    by_plugin: bool = False
    """Our plugin is enabled, and gives what the settings lack."""
    disabled_in: str | None = None
    """The file that turns all of the host's hooks off."""

    @property
    def has_hook(self) -> bool:
        return bool(self.hook_command or self.by_plugin)


class _Entries(NamedTuple):
    """What one settings file should hold."""

    hook_program: str | None
    has_server: bool

    def describe(self, host: Host) -> str:
        parts = ["the hook"] * bool(self.hook_program) + ["the MCP server"] * self.has_server
        if parts:
            return f"give {host.name} {' and '.join(parts)}"
        return f"take out what {host.name} gets from elsewhere"


def install(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose the edits that wire the chosen hosts."""
    hosts = choose_hosts(repo, choices)
    served: set[str] = set()
    for host in hosts:
        yield from _wire(repo, host, served)
    if hosts and not shutil.which(SERVER):
        folder = os.path.dirname(find_tool(SERVER))
        yield Notice("not-on-path", f"hosts look for {HOOK} and {SERVER} on PATH; add {folder}")
    if not hosts and choices.hosts is None:
        yield Notice("no-hosts", f"found no agent host; name one with --host: {', '.join(HOSTS)}")


def remove(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose the edits that unwire the named hosts, or all of them."""
    names = HOSTS if choices.hosts is None else choices.hosts
    # Two hosts may read their MCP servers from one file.
    staying = (each for each in find_wired_hosts(repo) if each.name not in names)
    skipped = {HOSTS[each.name].settings.server_file for each in staying if each.hook_command}
    for host in (_adapt(repo, HOSTS[name]) for name in names):
        for name in host.settings.files:
            if name not in skipped:
                skipped.add(name)
                yield from _unwire(repo, host, name)


def choose_hosts(repo: Repository, choices: Choices) -> list[Host]:
    """Return the hosts that the user named, or else the detected ones."""
    names = detect_hosts(repo) if choices.hosts is None else choices.hosts
    return [_adapt(repo, HOSTS[name]) for name in dict.fromkeys(names)]


def detect_hosts(repo: Repository) -> list[str]:
    """Return the hosts that the project has files for, or that this user has installed."""

    def is_used(host: Host) -> bool:
        names = (host.settings.folder, *host.settings.signs)
        signs = [os.path.join(repo.directory, name) for name in names]
        has_files = any(map(os.path.exists, [*signs, host.settings.user_path]))
        return has_files or any(map(shutil.which, host.settings.programs))

    return [name for name, host in HOSTS.items() if is_used(host)]


def find_wired_hosts(repo: Repository) -> list[WiredHost]:
    """Return each host whose settings name us, or cannot be read."""
    found = [_inspect_wiring(repo, _adapt(repo, host)) for host in HOSTS.values()]
    # A server's file that two hosts share does not show that both were wired.
    claimed = {HOSTS[each.name].settings.server_file for each in found if each.has_hook}
    wired = []
    for each in found:
        server_file = HOSTS[each.name].settings.server_file
        has_own_problem = any(not text.startswith(server_file) for text in each.problems)
        is_named = (each.mcp_command or each.problems) and server_file not in claimed
        if each.has_hook or has_own_problem or is_named:
            claimed.add(server_file)
            wired.append(each)
    return wired


def read_settings(host: Host, path: str) -> SettingsFile:
    return _parse_settings(host, path, _read_file(path))


def _list_enabled_plugins(repo: Repository, host: Host) -> set[str]:
    """Return the names of a host's enabled plugins. The most local settings file wins."""
    states: dict[str, object] = {}
    for name in [_locate_user_hooks(host), *host.settings.hook_files]:
        with suppress(SettingsError):
            settings = read_settings(host, os.path.join(repo.directory, name)).settings
            states.update(get_table(settings, "enabledPlugins"))
    return {name.partition("@")[0] for name, is_enabled in states.items() if is_enabled}


def _inspect_wiring(repo: Repository, host: Host) -> WiredHost:
    wired = WiredHost(host.name, os.path.join(repo.directory, host.settings.hook_files[-1]))
    wired.by_plugin = PLUGIN in _list_enabled_plugins(repo, host)
    ours: list[Handler] = []
    for name in [_locate_user_hooks(host), *host.settings.files]:
        path = os.path.join(repo.directory, name)
        try:
            if _is_plugin(host, name):
                _inspect_plugin(host, path, wired)
                continue
            settings = read_settings(host, path).settings
            if name == host.settings.server_file:
                wired.mcp_command = next(iter(find_our_servers(settings, host)), None)
            if name == _locate_user_hooks(host) or name in host.settings.hook_files:
                ours += _inspect_hooks(settings, path, wired)
        except SettingsError as error:
            wired.problems += [f"{name} {error}"] * (name in host.settings.files)
    if ours and not wired.by_plugin:
        delivering = host.name_of(host.listens)
        if all(handler.event != delivering for handler in ours):
            wired.problems.append(f"the hook for {delivering} is missing")
        elif missing := find_missing_events(host, ours):
            wired.outdated = f"the wiring of {', '.join(missing)}"
    return wired


def _inspect_hooks(settings: Table, path: str, wired: WiredHost) -> list[Handler]:
    """Note what one file says about hooks, over what less local ones said. Return our handlers."""
    if "disableAllHooks" in settings:
        wired.disabled_in = path if settings["disableAllHooks"] else None
    if ours := find_our_handlers(settings):
        wired.settings_file, wired.hook_command, wired.handlers = path, ours[0].command, ours
    return ours


def _inspect_plugin(host: Host, path: str, wired: WiredHost) -> None:
    if is_our_plugin(content := _read_file(path)):
        wired.settings_file, wired.hook_command = path, format_hook_command(host.name)
        is_current = content.splitlines() == read_plugin(host).splitlines()
        wired.outdated = None if is_current else "the plugin"


def _adapt(repo: Repository, host: Host) -> Host:
    """Return the host with its `.jsonc` file in place of `.json`, if the project has that."""
    name = host.settings.server_file + "c"
    if name in host.settings.signs and os.path.exists(os.path.join(repo.directory, name)):
        return replace(host, settings=replace(host.settings, server_file=name))
    return host


def _parse_settings(host: Host, name: str, content: bytes | None) -> SettingsFile:
    # A host that knows `.jsonc` takes a last comma in its `.json` too.
    knows_jsonc = any(sign.endswith(".jsonc") for sign in host.settings.signs)
    return SettingsFile(
        name, content, allow_comments=host.settings.allows_comments, allow_commas=knows_jsonc
    )


def _locate_user_hooks(host: Host) -> str:
    return os.path.join(host.settings.user_path, host.settings.user_hooks_file or "")


def _is_plugin(host: Host, name: str) -> bool:
    """Whether this file of a host's is a plugin, all ours, and not settings."""
    return bool(host.settings.plugin) and name != host.settings.server_file


def _read_file(path: str) -> bytes:
    try:
        return read_if_present(path) or b""
    except OSError as error:
        raise SettingsError(f"cannot be read ({error.strerror})") from None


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


def _wire(repo: Repository, host: Host, served: set[str]) -> Iterator[Proposal]:
    """Propose one host's edits. `served` collects the files that are given the MCP server."""
    plugins = _list_enabled_plugins(repo, host)
    user_settings = _read_if_valid(host, _locate_user_hooks(host))
    hook_file: str | None = None
    if PLUGIN in plugins:
        yield Notice("plugin", f"{host.name} gets the hook and the MCP server from our plugin")
    elif _has_user_hook(host, user_settings) and not _is_project_file(repo, host):
        yield Notice("user-hook", f"{host.name} gets the hook from {_locate_user_hooks(host)}")
    else:
        hook_file = _choose_hook_file(repo, host)
    if "commitlore" in plugins:
        yield Notice("commitlore-remains", f"disable CommitLore's plugin in {host.name}")
    if host_entries.has_commitlore_hook(user_settings) and not _is_project_file(repo, host):
        yield Notice(
            "commitlore-remains", f"take CommitLore's hook out of {_locate_user_hooks(host)}"
        )

    for name in (name for name in host.settings.files if name not in served):
        is_local = name == hook_file == host.settings.local_hooks_file and _stays_local(repo, name)
        program = find_tool(HOOK) if is_local else HOOK
        has_server = name == host.settings.server_file and PLUGIN not in plugins
        served.update([name] * has_server)
        entries = _Entries(program if name == hook_file else None, has_server)
        rewrite = partial(_rewrite_settings, host, name, entries)
        try:
            edit = _open_settings(repo, host, name).change(rewrite, entries.describe(host))
            yield from [*(_exclude(repo, name) if is_local else ()), edit]
        except SettingsError as error:
            yield report_untouched(name, error)


def _unwire(repo: Repository, host: Host, name: str) -> Iterator[Proposal]:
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
    if name == host.settings.local_hooks_file:
        yield from _stop_excluding(repo, name)


def _has_user_hook(host: Host, user_settings: Table) -> bool:
    with suppress(SettingsError):
        if host.settings.plugin:
            return is_our_plugin(_read_file(_locate_user_hooks(host)))
    return bool(find_our_handlers(user_settings))


def _choose_hook_file(repo: Repository, host: Host) -> str:
    """Choose the local settings, unless the shared ones have our hook or CommitLore's."""
    shared = _read_if_valid(host, os.path.join(repo.directory, host.settings.hooks_file))
    is_shared = host_entries.find_our_handlers(shared) or host_entries.has_commitlore_hook(shared)
    return host.settings.hooks_file if is_shared else host.settings.hook_files[-1]


def _is_project_file(repo: Repository, host: Host) -> bool:
    """Whether the user's settings are also the project's, as in a repository of dotfiles."""
    return os.path.realpath(host.settings.user_path) == os.path.join(
        repo.directory, host.settings.folder
    )


def _read_if_valid(host: Host, path: str) -> Table:
    try:
        settings = read_settings(host, path).settings
        list(host_entries.list_handlers(settings))
    except SettingsError:
        return {}
    return settings


def _rewrite_settings(
    host: Host, name: str, entries: _Entries, content: bytes | None
) -> bytes | None:
    if _is_plugin(host, name):
        if content and not is_our_plugin(content):
            raise SettingsError("is not the plugin that lorepipe writes")
        is_current = (content or b"").splitlines() == read_plugin(host).splitlines()
        return read_plugin(host) if entries.hook_program and not is_current else content
    document = _parse_settings(host, name, content)
    if entries.hook_program:
        host_entries.add_hooks(document.settings, host, entries.hook_program)
    elif name == host.settings.local_hooks_file:
        # In a shared file, our hook serves people who do not get it from elsewhere.
        host_entries.remove_hooks(document.settings)
    if entries.has_server:
        host_entries.add_server(document.settings, host)
    if name in host.settings.hook_files:
        host_entries.remove_commitlore_hooks(document.settings)
    if name == host.settings.server_file:
        host_entries.remove_commitlore_server(document.settings, host)
    return document.content() or content


def _open_settings(repo: Repository, host: Host, name: str) -> SharedFile:
    def without_ours(content: bytes) -> bytes:
        if _is_plugin(host, name):
            return b"" if is_our_plugin(content) else content
        document = _parse_settings(host, name, content)
        if name in host.settings.hook_files:
            host_entries.remove_hooks(document.settings)
        if name == host.settings.server_file:
            host_entries.remove_server(document.settings, host)
        return document.content()

    def is_blank(content: bytes) -> bool:
        return b"".join(content.split()) in (b"", b"{}", b'{"version":1}')

    return SharedFile(repo, name, without_ours, is_blank)
