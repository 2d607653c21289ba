"""The SDK's stdio transport, made to answer every request that it has read.

At the end of stdin the SDK cancels whatever is still running, so `cl-mcp < requests` would lose
answers. Here the server learns of the end only when no request is waiting.
"""

import os
from collections import Counter

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

_CANCELLED = "notifications/cancelled"


class _Unanswered:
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


def _take_stdin() -> anyio.AsyncFile[str]:
    """Take stdin for ourselves, past the byte order mark that .NET clients send first."""
    requests = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)  # No child of ours may read the client's words.
    return anyio.wrap_file(open(requests, encoding="utf-8-sig", errors="replace"))


async def serve_stdio(server: Server[object]) -> None:
    unanswered = _Unanswered()
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async with stdio_server(_take_stdin()) as (stdin, stdout), anyio.create_task_group() as tasks:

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
