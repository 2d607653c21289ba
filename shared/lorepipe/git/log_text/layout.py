"""Undoing what git does to a log for the eye: colour, the graph, and line endings."""

import re
from collections.abc import Iterable, Iterator

from lorepipe.errors import MESSAGE_LIMIT

COLOUR = re.compile(rb"\x1b\[[0-9;]*+m")
GRAPH_NODE = re.compile(
    rb"[|/\\ ]*+(?P<mark>[*<>o=])[-.|/\\_ ]*+(?<= )(?=(?:commit |From )?[0-9a-f]{4,64}\b)"
)
_EDGES = b"|/\\_. "
# Long enough for a message that holds a cut line to be seen as over its limit.
_LONGEST_LINE = 2 * MESSAGE_LIMIT.size


def whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks that end with a newline. The NUL of `-z` is kept, and gains one."""
    unfinished = bytearray()
    for chunk in chunks:
        lines, newline, rest = chunk.replace(b"\0", b"\0\n").rpartition(b"\n")
        if newline:
            yield b"".join((unfinished, lines, newline)).replace(b"\r\n", b"\n")
            unfinished.clear()
        if len(unfinished) < _LONGEST_LINE:
            unfinished += rest
    if unfinished:
        yield bytes(unfinished) + b"\n"


def without_colour(blocks: Iterable[bytes]) -> Iterator[bytes]:
    return (COLOUR.sub(b"", block) for block in blocks)


def without_graph(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Git pads the graph to one width for all the lines of a commit."""
    width, text_column = 0, _LONGEST_LINE
    for block in blocks:
        lines = block.split(b"\n")
        for number, line in enumerate(lines):
            node = GRAPH_NODE.match(line)
            # A mark further right belongs to a graph that a message or patch quotes.
            if node and node.start("mark") < text_column:
                width = node.end()
                # Only an email's message starts at the graph's edge.
                text_column = width if line.startswith(b"From ", width) else width + 1
            text = line[width:]
            is_edges = not line.strip(_EDGES) and not text.startswith(b"  ")
            lines[number] = b"" if is_edges else text
        yield b"\n".join(lines)
