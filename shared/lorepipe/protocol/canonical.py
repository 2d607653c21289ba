"""Writing a record so that git, and every reader, gets the same trailers back."""

import re
from collections.abc import Iterable

from lorepipe.protocol.vocabulary import KEYS
from lorepipe.wire import Trailer

MESSAGE_WIDTH = 100
"""What commitlint allows by default. Notes meet no linter, and are not folded."""

_RANKS = {key: rank for rank, key in enumerate(KEYS)}
_INDENT = "  "


def format_block(trailers: Iterable[Trailer], *, width: int | None = None) -> str:
    """Protocol keys in the vocabulary's order, then the rest as given; folded to `width`."""
    ordered = sorted(trailers, key=lambda trailer: _RANKS.get(trailer.key, len(KEYS)))
    return "".join(f"{format_trailer(trailer, width=width)}\n" for trailer in ordered)


def format_trailer(trailer: Trailer, *, width: int | None = None) -> str:
    # A line break in a value would start a trailer that nobody wrote.
    pieces = (piece.strip(" \t") for piece in re.split(r"[\r\n]", trailer.value))
    value = " ".join(filter(None, pieces))
    if width is None or not value:
        return f"{trailer.key}: {value}".rstrip(" ")
    # Unfolding gives back one space, so only a lone space may become a fold.
    # A line that opened with a fence could hide the trailers below it.
    first, *words = re.split(r"(?<![ \t]) (?![ \t]|```|~~~)", value)
    lines = [f"{trailer.key}: {first}"]
    for word in words:
        if len(lines[-1]) + 1 + len(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(_INDENT + word)
    return "\n".join(lines)
