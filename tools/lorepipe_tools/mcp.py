"""Serve the repository's decisions over MCP, on stdin and stdout.

The repository is the one at -C, else at $CLAUDE_PROJECT_DIR, else here.
Stdout carries only the protocol, so --json and --text change nothing.
"""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from lorepipe.cli.memory import add_mine_flag
from lorepipe.cli.tool import Output, Tool
from lorepipe.wire import Notice


class ProtocolTool(Tool):
    """A tool whose stdout is a protocol's. Text mode keeps our own lines off it."""

    def __call__(self, argv: Sequence[str] | None = None, *, verb: str | None = None) -> int:
        return super().__call__([*(sys.argv[1:] if argv is None else argv), "--text"], verb=verb)

    def exit_codes(self) -> dict[int, str]:
        """Return the codes, which lack 3: a gap goes to the client with its answer."""
        return {0: "the client has left", 2: "could not run"}


def run(args: Namespace, out: Output) -> None:
    from lorepipe.mcp.server import serve

    if os.isatty(0):
        out.write(Notice("terminal", "waiting for an MCP client on stdin; Ctrl-D ends it"))
    project = None if any(args.chdir) else os.environ.get("CLAUDE_PROJECT_DIR")
    serve(os.path.abspath(project or os.curdir), mine=args.mine)


tool = ProtocolTool(
    name="cl-mcp",
    about=__doc__,
    example="cl-mcp -C ~/src/shop",
    add_arguments=add_mine_flag,
    run=run,
)
