"""Our MCP server among the others in a host's settings."""

from collections.abc import Callable, Mapping

from lorepipe.hosts.settings.command_lines import SERVER, is_commitlore_server, is_our_server
from lorepipe.hosts.settings.document import Document, table_in
from lorepipe.hosts.settings.places import Host

NAME = "commitlore"
"""Hosts put it in each tool's name, and so it is in the permissions that users have granted."""


def our_servers(document: Document) -> dict[str, list[str]]:
    """The command of each, by name."""
    return {name: words for name, words in _commands(document).items() if is_our_server(words)}


def add_server(document: Document, host: Host) -> None:
    if our_servers(document):
        return
    entry = {"command": SERVER, **dict(host.server_fields)}
    if document.settings.get(_key(document)) is None:
        document.settings[_key(document)] = {NAME: entry}
        return
    servers = document.settings[_key(document)]
    if document.is_toml:
        import tomlkit

        if isinstance(servers, tomlkit.items.InlineTable):
            servers[NAME] = tomlkit.inline_table().add("command", SERVER)
            return
    servers[NAME] = entry


def remove_server(document: Document) -> None:
    _drop(document, is_our_server)


def remove_commitlore_server(document: Document) -> None:
    _drop(document, is_commitlore_server)


def _drop(document: Document, is_unwanted: Callable[[list[str]], bool]) -> None:
    for name in [name for name, words in _commands(document).items() if is_unwanted(words)]:
        del document.settings[_key(document)][name]
        if not document.settings.get(_key(document)):
            document.settings.pop(_key(document), None)


def _commands(document: Document) -> dict[str, list[str]]:
    servers = table_in(document.settings, _key(document))
    return {name: _words(entry) for name, entry in servers.items()}


def _words(entry: object) -> list[str]:
    if not isinstance(entry, Mapping):
        return []
    arguments = entry.get("args")
    words = [entry.get("command"), *(arguments if isinstance(arguments, list) else ())]
    return [str(word) for word in words if isinstance(word, str)]


def _key(document: Document) -> str:
    return "mcp_servers" if document.is_toml else "mcpServers"
