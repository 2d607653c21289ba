"""Cutting long text where a quote is least likely to cross."""

from collections.abc import Iterable, Iterator

TURN_SIZE = 1 << 18
_BREAKS = ("\n\n", "\n", ". ", " ")


def pieces(texts: Iterable[str], size: int = TURN_SIZE) -> Iterator[str]:
    """The same text, in pieces of at most `size` characters."""
    held = ""
    for text in texts:
        held += text
        start = 0
        while len(held) - start > size:
            end = _last_break(held, start + size // 2, start + size)
            yield held[start:end]
            start = end
        held = held[start:]
    if held:
        yield held


def _last_break(text: str, earliest: int, latest: int) -> int:
    for mark in _BREAKS:
        if (found := text.rfind(mark, earliest, latest)) >= 0:
            return found + len(mark)
    return latest
