"""Just enough of an MCP client to ask one question. The SDK's takes half a second to import."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from lorepipe import __version__
from lorepipe.setup.doctor.probe import Probe, ProbeError, complaint, started

_HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "cl-doctor", "version": __version__},
}


class _Text(msgspec.Struct):
    text: str = ""


class _Result(msgspec.Struct, rename="camel"):
    content: list[_Text] = []
    is_error: bool = False


class _Fault(msgspec.Struct):
    message: str = ""


class _Message(msgspec.Struct):
    id: int | str | None = None
    result: _Result | None = None
    error: _Fault | None = None


def call_tool(
    command: Sequence[str],
    folder: str,
    variables: Mapping[str, str],
    tool: str,
    arguments: Mapping[str, str],
) -> str:
    with started(command, folder, variables) as server:
        _ask(server, 1, "initialize", _HANDSHAKE)
        _send(server, {"method": "notifications/initialized"})
        result = _ask(server, 2, "tools/call", {"name": tool, "arguments": arguments})
    text = "".join(part.text for part in result.content)
    if result.is_error:
        raise ProbeError(f"fails at {tool}{complaint(text)}")
    return text


def _send(server: Probe, message: dict[str, Any]) -> None:
    server.send(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")


def _ask(server: Probe, number: int, method: str, params: Mapping[str, Any]) -> _Result:
    _send(server, {"id": number, "method": method, "params": params})
    while line := server.read_line():
        try:
            message = msgspec.json.decode(line, type=_Message)
        except msgspec.DecodeError:
            raise ProbeError("prints something other than MCP on stdout") from None
        if message.error:
            raise ProbeError(f"refuses {method}{complaint(message.error.message)}")
        if message.id == number and message.result:
            return message.result
    outcome = server.finish()
    raise ProbeError(f"exits with {outcome.status} before it answers{complaint(outcome.stderr)}")
