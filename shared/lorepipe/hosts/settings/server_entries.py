"""Our MCP server among the others in a host's settings."""

from collections.abc import Callable

from lorepipe.hosts.settings.command_lines import SERVER, is_commitlore_server, is_our_server
from lorepipe.hosts.settings.document import Document, table_in
from lorepipe.hosts.settings.places import Host

NAME = "commitlore"
"""Hosts put it in each tool's name, and so it is in the permissions that users have granted."""


def our_servers(document: Document) -> dict[str, list[str]]:
    """The command of each, by name."""
    return {name: words for name, words in _commands(document).items() if is_our_server(words)}


def add_server(document: Document, host: Host) -> None:
    if not our_servers(document):
        servers = document.settings[_key(document)] = table_in(document.settings, _key(document))
        servers[NAME] = {"command": SERVER, **dict(host.server_fields)}


def remove_server(document: Document) -> None:
    _drop(document, is_our_server)


def remove_commitlore_server(document: Document) -> None:
    _drop(document, is_commitlore_server)


def _drop(document: Document, is_unwanted: Callable[[list[str]], bool]) -> None:
    for name in [name for name, words in _commands(document).items() if is_unwanted(words)]:
        del document.settings[_key(document)][name]
        if not document.settings[_key(document)]:
            del document.settings[_key(document)]


def _commands(document: Document) -> dict[str, list[str]]:
    servers = table_in(document.settings, _key(document))
    return {name: _words(entry) for name, entry in servers.items()}


def _words(entry: object) -> list[str]:
    if not isinstance(entry, dict):
        return []
    arguments = entry.get("args")
    words = [entry.get("command"), *(arguments if isinstance(arguments, list) else ())]
    return [word for word in words if isinstance(word, str)]


def _key(document: Document) -> str:
    return "mcp_servers" if document.is_toml else "mcpServers"
