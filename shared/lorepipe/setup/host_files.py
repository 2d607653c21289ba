"""Wiring agent hosts: our hook and our MCP server, in the project's own settings."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from lorepipe.git.repository import Repository
from lorepipe.hosts.settings import hook_entries, server_entries
from lorepipe.hosts.settings.command_lines import HOOK, SERVER
from lorepipe.hosts.settings.document import Document, SettingsError, Table
from lorepipe.hosts.settings.places import HOSTS, Host
from lorepipe.setup import exclusion
from lorepipe.setup.choices import Choices, Proposal, edit_or_problem, left_alone
from lorepipe.setup.launcher import installed_command
from lorepipe.setup.shared_file import SharedFile
from lorepipe.setup.wiring import PLUGIN, detected_hosts, enabled_plugins, read_settings
from lorepipe.wire import Check, Notice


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
    elif hook_entries.our_handlers(user_settings) and not _is_project_file(repo, host):
        yield Notice("user-hook", f"{host.name} gets the hook from {host.user_hooks_file}")
    else:
        hook_file = _hook_file(repo, host)
    if "commitlore" in plugins:
        yield Notice("commitlore-remains", f"disable CommitLore's plugin in {host.name}")
    if hook_entries.has_commitlore_hook(user_settings) and not _is_project_file(repo, host):
        yield Notice("commitlore-remains", f"take CommitLore's hook out of {host.user_hooks_file}")

    for name in host.files:
        is_local = name == hook_file == host.local_hooks_file and exclusion.stays_local(repo, name)
        program = installed_command(HOOK) if is_local else HOOK
        has_server = name == host.server_file and PLUGIN not in plugins
        entries = _Entries(program if name == hook_file else None, has_server)
        rewrite = partial(_holding, host, name, entries)
        try:
            edit = _file(repo, host, name).change(rewrite, entries.describe(host))
            yield from [*(exclusion.exclude(repo, name) if is_local else ()), edit]
        except SettingsError as error:
            yield left_alone(name, error)


def _unwire(repo: Repository, host: Host, name: str) -> Iterator[Proposal]:
    file = _file(repo, host, name)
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
        yield from exclusion.include(repo, name)


def _hook_file(repo: Repository, host: Host) -> str:
    """The local one, unless the project already shares our hook or CommitLore's."""
    shared = _readable(host, os.path.join(repo.directory, host.hooks_file))
    is_shared = hook_entries.our_handlers(shared) or hook_entries.has_commitlore_hook(shared)
    return host.hooks_file if is_shared else host.hook_files[-1]


def _is_project_file(repo: Repository, host: Host) -> bool:
    """In a repository of dotfiles, the user's settings are the project's."""
    return os.path.realpath(host.user_folder) == os.path.join(repo.directory, host.folder)


def _readable(host: Host, path: str) -> Table:
    try:
        settings = read_settings(host, path).settings
        list(hook_entries.handlers(settings))
    except SettingsError:
        return {}
    return settings


def _holding(host: Host, name: str, entries: _Entries, content: bytes | None) -> bytes | None:
    document = Document(name, content, allow_comments=host.allows_comments)
    if entries.hook_program:
        hook_entries.add_hooks(document.settings, host, entries.hook_program)
    elif name == host.local_hooks_file:
        # In a shared file, our hook serves people who do not get it from elsewhere.
        hook_entries.remove_hooks(document.settings)
    if entries.has_server:
        server_entries.add_server(document, host)
    if name in host.hook_files:
        hook_entries.remove_commitlore_hooks(document.settings)
    if name == host.server_file:
        server_entries.remove_commitlore_server(document)
    return document.content() or content


def _file(repo: Repository, host: Host, name: str) -> SharedFile:
    def without_ours(content: bytes) -> bytes:
        document = Document(name, content, allow_comments=host.allows_comments)
        if name in host.hook_files:
            hook_entries.remove_hooks(document.settings)
        if name == host.server_file:
            server_entries.remove_server(document)
        return document.content()

    def is_blank(content: bytes) -> bool:
        return b"".join(content.split()) in (b"", b"{}", b'{"version":1}')

    return SharedFile(repo, name, without_ours, is_blank)
