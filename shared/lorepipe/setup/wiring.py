"""Which agent hosts are in use here, and what their settings say of us."""

import os
import shutil
from contextlib import suppress
from typing import NamedTuple

from lorepipe.git.repository import Repository
from lorepipe.hosts.settings.document import Document, SettingsError, table_in
from lorepipe.hosts.settings.hook_entries import Handler, missing_events, our_handlers
from lorepipe.hosts.settings.places import HOSTS, Host
from lorepipe.hosts.settings.server_entries import our_servers
from lorepipe.storage import read_if_present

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
