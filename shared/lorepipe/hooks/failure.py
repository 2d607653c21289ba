"""A hook's own failure: the agent goes on, and the user can see why it got nothing."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from lorepipe.cli.tool import describe
from lorepipe.hosts.events import HOSTS, Reply
from lorepipe.hosts.replies import encode_reply
from lorepipe.printable import one_line

_LONGEST = 500


def report(error: Exception, words: Sequence[str]) -> None:
    """`words` is the command line, which may be what was wrong."""
    if os.environ.get("LOREPIPE_DEBUG"):
        import traceback

        traceback.print_exception(error, file=sys.stderr)
    problem = complain(describe(error))
    # Hosts hide the stderr of a hook that exits 0.
    if host := next((word for word in words if word in HOSTS), None):
        send(encode_reply(host, "", Reply(problem=problem)))


def complain(sentence: str) -> str:
    """Say it on stderr, and return it as it was said."""
    from lorepipe.protocol.screening import shown

    line = f"cl-hook: {one_line(shown(sentence)[:_LONGEST])}"
    send(f"{line}\n".encode(), descriptor=2)
    return line


def send(data: bytes, descriptor: int = 1) -> None:
    """A host that has stopped listening is no failure."""
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]
