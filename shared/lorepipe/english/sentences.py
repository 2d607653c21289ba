"""Splits a plan into sentences, since taken whole it holds the words of almost any ruling."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)\s")
_ITEM = re.compile(r"(?:[-*+|]|\d++[.)])\s")
_LONGEST_BLOCK = 20_000  # Characters. Longer ones are cut, between words if there are any.
_LINE = re.compile(rf".{{0,{_LONGEST_BLOCK}}}+\n|.{{{_LONGEST_BLOCK}}}\S{{0,999}}+|.++")
_WIDE_STOPS = "\u3002\uff01\uff1f"


class Sentence(NamedTuple):
    """A sentence of a Markdown or plain text, and the line on which it starts."""

    text: str
    line: int
    lead: str
    """What introduces it: the line before its list, or else its heading."""

    @property
    def label(self) -> str:
        """The text before a colon, as in "Rejected: X"."""
        before, colon, _ = self.text.partition(":")
        return before if colon else ""


def sentences(text: str) -> Iterator[Sentence]:
    """Split a text into sentences, each with the heading or line that introduces it."""
    heading = opener = ""
    for line, block in _blocks(text):
        is_item = bool(_ITEM.match(block))
        if block.startswith("#") and block.lstrip("#").startswith(" "):
            heading = block
        lead = (is_item and opener) or heading
        for stop in _WIDE_STOPS:
            block = block.replace(stop, ". ")
        start = 0
        for end in (*(found.end() for found in _END.finditer(block)), len(block)):
            piece, start = block[start:end], end
            if piece.strip():
                yield Sentence(piece.strip(), line, lead)
                last = piece.rstrip("*_ \n")
                if not is_item or last.endswith(":"):
                    opener = last if last.endswith(":") else ""
            line += piece.count("\n")


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    """Yield paragraphs, list items and headings, with their first line numbers."""
    first, number, size, lines = 1, 1, 0, list[str]()
    for raw in chain((piece[0] for piece in _LINE.finditer(text)), [""]):
        line = raw.strip().lstrip("> ")
        is_full = size >= _LONGEST_BLOCK
        if lines and (is_full or not line or "#" in (line[0], lines[0][0]) or _ITEM.match(line)):
            yield first, "\n".join(lines)
            size, lines = 0, []
        if line:
            first = first if lines else number
            lines.append(line)
            size += len(raw)
        number += raw.endswith("\n")
