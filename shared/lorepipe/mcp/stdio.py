"""The SDK's stdio transport, made to answer every line that it reads.

The SDK reads a line of any length, and passes over one that is not JSON in silence, so we do the
reading. At the end of stdin it cancels whatever is still running, so `cl-mcp < requests` would
lose answers. Here the server learns of the end only when no request is waiting.
"""

import json
import os
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import AsyncIterator
from typing import BinaryIO, cast

import anyio
from anyio.abc import ObjectSendStream
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from lorepipe.errors import LINE_LIMIT, MIB

REQUEST_LIMIT = LINE_LIMIT._replace(kind="an MCP request")

_CANCELLED = "notifications/cancelled"
# Clients write a request's id before its parameters or after them, beside plain strings.
_ID = rb'\s*"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]{0,200}")\s*'
_MEMBER = rb'\s*"\w+"\s*:\s*"[^"\\]*"\s*'
_ID_AT_START = re.compile(rb"\s*\{(?:%s,)*%s," % (_MEMBER, _ID))
_ID_AT_END = re.compile(rb",%s(?:,%s)*\}\s*$" % (_ID, _MEMBER))
_EDGE = 1024  # Bytes at each end of a line in which to look for the id.


async def serve_stdio(server: Server[object]) -> None:
    """Run the server until stdin has ended and every request has its answer."""
    unanswered = _Unanswered()
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    # The SDK only iterates over the file that it is given.
    lines = cast(anyio.AsyncFile[str], _read_messages(_take_stdin(), outgoing.clone()))

    async with stdio_server(lines) as (stdin, stdout), anyio.create_task_group() as tasks:

        async def relay_requests() -> None:
            async with stdin, to_server:
                async for item in stdin:
                    if isinstance(item, SessionMessage):
                        unanswered.see_incoming(item.message)
                    await to_server.send(item)
                await unanswered.wait()

        async def relay_answers() -> None:
            async with stdout, from_server:
                async for item in from_server:
                    await stdout.send(item)
                    unanswered.see_outgoing(item.message)

        tasks.start_soon(relay_requests)
        tasks.start_soon(relay_answers)
        async with outgoing:
            await server.run(incoming, outgoing, server.create_initialization_options())


class _Unanswered:
    """The ids of the requests that still wait for an answer."""

    def __init__(self) -> None:
        self._ids: Counter[str] = Counter()
        self._changed = anyio.Event()

    def see_incoming(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCRequest):
            self._ids[str(message.id)] += 1
        elif isinstance(message, types.JSONRPCNotification) and message.method == _CANCELLED:
            self._settle((message.params or {}).get("requestId"))

    def see_outgoing(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self._settle(message.id)

    async def wait(self) -> None:
        while self._ids:
            self._changed = anyio.Event()
            await self._changed.wait()

    def _settle(self, request_id: object) -> None:
        self._ids -= Counter([str(request_id)])
        self._changed.set()


def _take_stdin() -> BinaryIO:
    """Take stdin for ourselves, so that no child process reads the client's words."""
    requests = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return open(requests, "rb")


async def _read_messages(
    file: BinaryIO, replies: ObjectSendStream[SessionMessage]
) -> AsyncIterator[str]:
    """Yield each line that the SDK can take, and answer any other with an error."""
    async with replies:
        while (line := await anyio.to_thread.run_sync(_read_message, file)) is not None:
            if isinstance(line, types.JSONRPCError):
                await replies.send(SessionMessage(line))
            elif line:
                yield line


def _read_message(file: BinaryIO) -> str | types.JSONRPCError | None:
    """Read one line, or return the error that answers it. None is the end of the file."""
    if not (raw := file.readline(REQUEST_LIMIT.size + 1)):
        return None
    is_too_long = len(raw) > REQUEST_LIMIT.size and not raw.endswith(b"\n")
    raw = raw.removeprefix(BOM_UTF8)  # .NET clients send one first.
    if is_too_long:
        return _refuse_oversized(raw, file)
    if not (line := raw.decode(errors="replace").strip()):
        return ""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return _make_error(types.PARSE_ERROR, "Parse error: each line must be one JSON message")
    if not isinstance(message, dict) or message.keys().isdisjoint(("method", "result", "error")):
        problem = "Invalid request: each line must be one object with a method"
        return _make_error(types.INVALID_REQUEST, problem, _find_id(raw, raw))
    return line


def _refuse_oversized(start: bytes, file: BinaryIO) -> types.JSONRPCError:
    """Skip the rest of a line that is over the limit, without holding it in memory."""
    end = start[-_EDGE:]
    while not end.endswith(b"\n") and (more := file.readline(MIB)):
        end = (end + more)[-_EDGE:]
    problem = f"this line is over {REQUEST_LIMIT}; send less"
    return _make_error(types.INVALID_REQUEST, problem, _find_id(start, end))


def _find_id(start: bytes, end: bytes) -> int | str | None:
    found = _ID_AT_START.match(start[:_EDGE]) or _ID_AT_END.search(end[-_EDGE:])
    if not found:
        return None
    return found[1].decode().strip('"') if found[1].startswith(b'"') else int(found[1])


def _make_error(code: int, message: str, request_id: int | str | None = None) -> types.JSONRPCError:
    error = types.ErrorData(code=code, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)
