r"""Undoing the `\n` that is typed inside `git commit -m "..."`, where no shell expands it."""

import re
from collections.abc import Iterator

from lorepipe.protocol.dialects import protocol_key, split_contextual
from lorepipe.protocol.grammar import SPACE, Row, split_trailer

NEWLINE = "\\n"
_ATTRIBUTIONS = ("co-authored-by", "signed-off-by")


def unescape(rows: list[Row]) -> list[Row]:
    """Break lines at a typed newline before a known key. The pieces keep their line's number."""
    return [(number, piece) for number, line in rows for piece in _pieces(line)]


def _pieces(line: str) -> Iterator[str]:
    if NEWLINE not in line or line[0] in SPACE + ">#":
        yield line
        return
    parts = re.split(r"((?:\\n)++)", line)
    piece, backticks, later_backticks = [parts[0]], 0, line.count("`")
    was_split = False
    for before, newlines, after in zip(parts[0::2], parts[1::2], parts[2::2], strict=False):
        backticks += before.count("`")
        in_code = backticks % 2 and backticks < later_backticks
        if not in_code and not before.endswith("\\") and _opens_with_key(after):
            yield "".join(piece)
            if newlines != NEWLINE:
                yield ""
            piece, was_split = [after], True
        elif after.strip(SPACE) or not was_split:
            piece += newlines, after
    yield "".join(piece)


def _opens_with_key(text: str) -> bool:
    pair = split_trailer(text) or split_contextual(text)
    return pair is not None and bool(protocol_key(pair[0]) or pair[0].lower() in _ATTRIBUTIONS)
