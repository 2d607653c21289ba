"""The service as a server of the official SDK.

The SDK's high-level server ignores unknown arguments and coerces mistyped ones, so this uses
the low-level one, and msgspec checks the arguments.
"""

import signal
import sys
from collections.abc import Callable

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server

from lorepipe.errors import LorepipeError
from lorepipe.server.service import CONTEXT_URI, INSTRUCTIONS, OPERATIONS, Service
from lorepipe.server.stdio import serve_stdio

_JSON = "application/json"


def serve(directory: str) -> None:
    """Answer on stdin and stdout until stdin ends."""
    if sys.stdin is None:
        raise LorepipeError("stdin is closed, and an MCP client must write its requests there")
    # Python would wait for the thread that reads stdin. Nothing here needs cleaning up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    service = Service(directory)

    async def run() -> None:
        await serve_stdio(_Handlers(service).server())

    # A client that leaves before its answer is no error. suppress() sees into groups from 3.12.
    try:
        anyio.run(run)
    except* BrokenPipeError:
        pass


class _Handlers:
    def __init__(self, service: Service) -> None:
        self._service = service
        # One at a time: parallel requests would only queue for the index's lock.
        self._turn = anyio.CapacityLimiter(1)

    def server(self) -> Server[object]:
        return Server(
            "commitlore",
            title="lorepipe",
            version=self._service.installation.version,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
        )

    async def _list_tools(self, context: object, params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=operation.name,
                title=operation.title,
                description=operation.description,
                input_schema=operation.schema,
                annotations=types.ToolAnnotations(
                    read_only_hint=operation.only_reads,
                    destructive_hint=False,
                    idempotent_hint=operation.only_reads,
                    open_world_hint=False,
                ),
            )
            for operation in OPERATIONS.values()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        is_error = False
        try:
            text = await self._work(lambda: self._service.call(params.name, params.arguments or {}))
        except LorepipeError as error:
            text, is_error = str(error), True
        content = types.TextContent(type="text", text=text)
        return types.CallToolResult(content=[content], is_error=is_error)

    async def _list_resources(self, context: object, params: object) -> types.ListResourcesResult:
        everything = types.Resource(
            uri=CONTEXT_URI,
            name="commitlore-context",
            description="The decision records in force in the whole repository.",
            mime_type=_JSON,
        )
        return types.ListResourcesResult(resources=[everything])

    async def _list_templates(
        self, context: object, params: object
    ) -> types.ListResourceTemplatesResult:
        for_path = types.ResourceTemplate(
            uri_template=CONTEXT_URI + "{+path}",
            name="commitlore-context-path",
            description="The decision records in force for one file or folder.",
            mime_type=_JSON,
        )
        return types.ListResourceTemplatesResult(resource_templates=[for_path])

    async def _read_resource(
        self, context: object, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            text = await self._work(lambda: self._service.read(params.uri))
        except LorepipeError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        contents = types.TextResourceContents(uri=params.uri, mime_type=_JSON, text=text)
        return types.ReadResourceResult(contents=[contents])

    async def _work(self, answer: Callable[[], str]) -> str:
        """In a thread, so that pings and cancellations are heard while the index is built."""
        return await anyio.to_thread.run_sync(answer, limiter=self._turn)
