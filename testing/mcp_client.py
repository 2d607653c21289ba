"""The SDK's real client, talking to an installed `cl-mcp`, for tests that are not async."""

import json
import os
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters


class Connection:
    def __init__(self, portal, client):
        self._portal = portal
        self.client = client

    def ask(self, method, *arguments):
        return self._portal.call(getattr(self.client, method), *arguments)

    def text(self, tool, *, fails=False, **arguments):
        result = self.ask("call_tool", f"commitlore_{tool}", arguments)
        [item] = result.content
        assert result.is_error == fails, item.text
        return item.text

    def call(self, tool, **arguments):
        return json.loads(self.text(tool, **arguments))

    def error(self, tool, **arguments):
        return self.text(tool, fails=True, **arguments)

    def context(self, path=".", **arguments):
        return self.call("query", kind="context", path=path, **arguments)

    def refs(self, path="."):
        return [record["recordId"] for record in self.context(path)["records"]]

    def read(self, uri):
        [item] = self.ask("read_resource", uri).contents
        return json.loads(item.text)


@contextmanager
def connect(*arguments, cwd=None, mode="auto", **variables):
    server = StdioServerParameters(
        command="cl-mcp", args=list(map(str, arguments)), cwd=cwd, env=os.environ | variables
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, mode=mode)) as client,
    ):
        yield Connection(portal, client)
