"""Wiring agent hosts: our hook and our MCP server, in the project's own settings.

Which agent hosts are in use here, and what their settings say of us.

Keeping local settings, which name a path of this machine, out of commits.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from lorepipe.files import read_if_present
from lorepipe.git.repository import Repository
from lorepipe.setup import host_entries
from lorepipe.setup.edits import (
    Choices,
    Edit,
    Proposal,
    Section,
    SharedFile,
    edit_or_problem,
    installed_command,
    left_alone,
)
from lorepipe.setup.host_entries import (
    HOOK,
    HOSTS,
    SERVER,
    Handler,
    Host,
    missing_events,
    our_handlers,
    our_servers,
)
from lorepipe.setup.settings_files import Document, SettingsError, Table, table_in
from lorepipe.wire import Check, Notice

PLUGIN = "lorepipe"


class WiredHost(NamedTuple):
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


def detected_hosts(repo: Repository) -> list[str]:
    """Those that the project has files for, or that this user has installed."""

    def is_used(host: Host) -> bool:
        signs = [os.path.join(repo.directory, name) for name in (host.folder, *host.signs)]
        has_files = any(map(os.path.exists, [*signs, host.user_folder]))
        return has_files or any(map(shutil.which, host.programs))

    return [name for name, host in HOSTS.items() if is_used(host)]


def wired_hosts(repo: Repository) -> list[WiredHost]:
    """Each host whose settings name us, or cannot be read."""
    return [wired for host in HOSTS.values() if (wired := _wiring(repo, host))]


def read_settings(host: Host, path: str) -> Document:
    try:
        return Document(path, read_if_present(path), allow_comments=host.allows_comments)
    except OSError as error:
        raise SettingsError(f"cannot be read ({error.strerror})") from None


def enabled_plugins(repo: Repository, host: Host) -> set[str]:
    """Their names, without the marketplace. The more local file has the last word."""
    states: dict[str, object] = {}
    for name in [host.user_hooks_file, *host.hook_files]:
        with suppress(SettingsError):
            settings = read_settings(host, os.path.join(repo.directory, name)).settings
            states.update(table_in(settings, "enabledPlugins"))
    return {name.partition("@")[0] for name, is_enabled in states.items() if is_enabled}


def _wiring(repo: Repository, host: Host) -> WiredHost | None:
    hook_file = os.path.join(repo.directory, host.hook_files[-1])
    ours: list[Handler] = []
    servers, problems = {}, []
    for name in [host.user_hooks_file, *host.files]:
        path = os.path.join(repo.directory, name)
        try:
            document = read_settings(host, path)
            if name == host.server_file:
                servers = our_servers(document)
            if name in (host.user_hooks_file, *host.hook_files) and (
                found := our_handlers(document.settings)
            ):
                ours, hook_file = [*found, *ours], path
        except SettingsError as error:
            if name in host.files:
                problems.append(f"{name} {error}")
    by_plugin = PLUGIN in enabled_plugins(repo, host)
    if not (ours or servers or problems or by_plugin):
        return None
    if not by_plugin:
        if missing := missing_events(host, ours):
            problems.append(f"the hook for {', '.join(missing)} is missing or out of date")
        if not servers:
            problems.append(f"{host.server_file} does not name the MCP server")
    command, server = ours[0].command if ours else None, next(iter(servers.values()), None)
    return WiredHost(host.name, hook_file, command, server, next(iter(problems), None), by_plugin)


def stays_local(repo: Repository, name: str) -> bool:
    """Whether git ignores the file, or would once it is excluded."""
    path = os.path.join(repo.directory, name)
    if os.path.realpath(path) != os.path.normpath(path):
        return False
    # A tracked folder is a submodule, in which our exclusion counts for nothing.
    folder = os.path.dirname(name)
    if {name, folder} & set(repo.text("ls-files", "-z", "--", folder).split("\0")):
        return False
    return not _pattern(repo, name).startswith("!")


def exclude(repo: Repository, name: str) -> list[Edit]:
    if _pattern(repo, name):
        return []
    detail = f"keep {name} out of commits"
    return [
        _exclude_file(repo, name).change(lambda old: _section(name).put(old, f"/{name}"), detail)
    ]


def include(repo: Repository, name: str) -> list[Edit]:
    """Nothing while another work tree, which shares the exclusions, has such a file."""
    listing = repo.text("worktree", "list", "--porcelain").splitlines()
    roots = {line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")}
    others = (root for root in map(os.path.realpath, roots) if root != repo.directory)
    if any(os.path.exists(os.path.join(root, name)) for root in others):
        return []
    return [_exclude_file(repo, name).restore(f"stop excluding {name}")]


def _pattern(repo: Repository, name: str) -> str:
    """The one that decides whether the file is ignored."""
    question = ("--no-literal-pathspecs", "check-ignore", "--verbose", "-z", "--stdin")
    answer = repo.run(*question, stdin=name.encode(), ok=(0, 1))
    return os.fsdecode(answer.split(b"\0")[2]) if answer else ""


def _section(name: str) -> Section:
    return Section(f"# lorepipe: begin {name}", f"# lorepipe: end {name}")


def _exclude_file(repo: Repository, name: str) -> SharedFile:
    path = os.path.relpath(os.path.join(repo.common_dir, "info", "exclude"), repo.directory)
    return SharedFile(repo, path, _section(name).cut)


class _Entries(NamedTuple):
    """What one settings file should hold."""

    hook_program: str | None
    has_server: bool

    def describe(self, host: Host) -> str:
        parts = ["the hook"] * bool(self.hook_program) + ["the MCP server"] * self.has_server
        if parts:
            return f"give {host.name} {' and '.join(parts)}"
        return f"take out what {host.name} gets from elsewhere"


def chosen_hosts(repo: Repository, choices: Choices) -> list[Host]:
    names = detected_hosts(repo) if choices.hosts is None else choices.hosts
    return [HOSTS[name] for name in dict.fromkeys(names)]


def install(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    hosts = chosen_hosts(repo, choices)
    for host in hosts:
        yield from _wire(repo, host)
    if hosts and not shutil.which(SERVER):
        folder = os.path.dirname(installed_command(SERVER))
        yield Notice("not-on-path", f"hosts look for {HOOK} and {SERVER} on PATH; add {folder}")
    if not hosts and choices.hosts is None:
        yield Notice("no-hosts", f"found no agent host; name one with --host: {', '.join(HOSTS)}")


def remove(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    for host in (HOSTS[name] for name in (HOSTS if choices.hosts is None else choices.hosts)):
        for name in host.files:
            yield from _unwire(repo, host, name)


def _wire(repo: Repository, host: Host) -> Iterator[Proposal]:
    plugins = enabled_plugins(repo, host)
    user_settings = _readable(host, host.user_hooks_file)
    hook_file: str | None = None
    if PLUGIN in plugins:
        yield Notice("plugin", f"{host.name} gets the hook and the MCP server from our plugin")
    elif host_entries.our_handlers(user_settings) and not _is_project_file(repo, host):
        yield Notice("user-hook", f"{host.name} gets the hook from {host.user_hooks_file}")
    else:
        hook_file = _hook_file(repo, host)
    if "commitlore" in plugins:
        yield Notice("commitlore-remains", f"disable CommitLore's plugin in {host.name}")
    if host_entries.has_commitlore_hook(user_settings) and not _is_project_file(repo, host):
        yield Notice("commitlore-remains", f"take CommitLore's hook out of {host.user_hooks_file}")

    for name in host.files:
        is_local = name == hook_file == host.local_hooks_file and stays_local(repo, name)
        program = installed_command(HOOK) if is_local else HOOK
        has_server = name == host.server_file and PLUGIN not in plugins
        entries = _Entries(program if name == hook_file else None, has_server)
        rewrite = partial(_holding, host, name, entries)
        try:
            edit = _settings_file(repo, host, name).change(rewrite, entries.describe(host))
            yield from [*(exclude(repo, name) if is_local else ()), edit]
        except SettingsError as error:
            yield left_alone(name, error)


def _unwire(repo: Repository, host: Host, name: str) -> Iterator[Proposal]:
    file = _settings_file(repo, host, name)
    edit = edit_or_problem(name, lambda: file.restore(f"unwire {host.name}"))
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
        yield from include(repo, name)


def _hook_file(repo: Repository, host: Host) -> str:
    """The local one, unless the project already shares our hook or CommitLore's."""
    shared = _readable(host, os.path.join(repo.directory, host.hooks_file))
    is_shared = host_entries.our_handlers(shared) or host_entries.has_commitlore_hook(shared)
    return host.hooks_file if is_shared else host.hook_files[-1]


def _is_project_file(repo: Repository, host: Host) -> bool:
    """In a repository of dotfiles, the user's settings are the project's."""
    return os.path.realpath(host.user_folder) == os.path.join(repo.directory, host.folder)


def _readable(host: Host, path: str) -> Table:
    try:
        settings = read_settings(host, path).settings
        list(host_entries.handlers(settings))
    except SettingsError:
        return {}
    return settings


def _holding(host: Host, name: str, entries: _Entries, content: bytes | None) -> bytes | None:
    document = Document(name, content, allow_comments=host.allows_comments)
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


def _settings_file(repo: Repository, host: Host, name: str) -> SharedFile:
    def without_ours(content: bytes) -> bytes:
        document = Document(name, content, allow_comments=host.allows_comments)
        if name in host.hook_files:
            host_entries.remove_hooks(document.settings)
        if name == host.server_file:
            host_entries.remove_server(document)
        return document.content()

    def is_blank(content: bytes) -> bool:
        return b"".join(content.split()) in (b"", b"{}", b'{"version":1}')

    return SharedFile(repo, name, without_ours, is_blank)
