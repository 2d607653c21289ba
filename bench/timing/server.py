"""The round trip of one query to a running MCP server, as a host on its stdio sees it."""

import atexit
import functools
import json
import statistics
import subprocess
import sys
import time

CALLS_A_RUN = 5
HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "0"},
}


def time_mcp_query(workload):
    """Seconds from writing a query for a typical path to having read its answer."""
    server, samples = _server(workload.path), []
    call = {"name": "commitlore_query", "arguments": {"kind": "context", "path": workload.typical}}
    for _ in range(CALLS_A_RUN):
        start = time.perf_counter()
        result = _ask(server, "tools/call", call)
        samples.append(time.perf_counter() - start)
        text = result["content"][0]["text"]
        if result.get("isError") or not json.loads(text)["records"]:
            sys.exit(f"the MCP query of {workload.typical} found nothing: {text}")
    return statistics.median(samples)


@functools.cache
def _server(path):
    command = ["cl-mcp", "-C", path]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(server.communicate)
    _ask(server, "initialize", HANDSHAKE)
    _send(server, method="notifications/initialized")
    return server


def _ask(server, method, params):
    _send(server, id=time.monotonic_ns(), method=method, params=params)
    return json.loads(server.stdout.readline())["result"]


def _send(server, **message):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()
