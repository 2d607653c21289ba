"""A turn's own prose as sentences, without what it merely quotes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.capture.distiller.phrases import shielded
from lorepipe.transcripts.turns import Turn

LONGEST_SENTENCE = 450
"""Longer ones are pasted data. The bound also keeps every rule's work constant."""
_LONGEST_BLOCK = 4000
_LINE = re.compile(r"[^\n]*+\n?")
_ITEM = re.compile(r"(?:[-*+\u2022]|\d{1,2}[.)]) ++")
_LABELLED = re.compile(r"\*{0,2}[A-Z][\w -]{1,24}+\*{0,2}:")
_STOP = re.compile(r"[.!?](?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)(?<!etc\.)\**+(?:\s++|$)")
_NOT_PROSE = (">", "|", "$ ", "//", "/*", "<", "{", "[", "::", "@@", "diff --git")


class Statement(NamedTuple):
    text: str
    """On one line, with its asides shielded and its emphasis and full stop removed."""
    raw: str
    """As written, up to where the next one starts."""
    line: int
    """How many lines of its turn are above it."""


class Passage(NamedTuple):
    """A paragraph or a list item."""

    text: str
    line: int
    heading: str
    is_item: bool

    def statements(self) -> list[Statement]:
        shape, found, start, line = shielded(self.text), [], 0, self.line
        for end in (*(stop.end() for stop in _STOP.finditer(shape)), len(shape)):
            raw = self.text[start:end]
            if raw.strip():
                text = " ".join(shape[start:end].replace("**", "").split()).rstrip(".!")
                is_data = len(text) > LONGEST_SENTENCE
                found.append(Statement("" if is_data else text.replace("\u2019", "'"), raw, line))
            start, line = end, line + raw.count("\n")
        return found


def passages(turn: Turn) -> Iterator[Passage]:
    heading, held, first, size, is_item = "", list[str](), 0, 0, False
    for number, line in _prose_lines(turn.text):
        bare = line.strip()
        item = _ITEM.match(bare)
        is_heading = bare.startswith("#") or (bare.endswith((":", ":**")) and len(bare) < 50)
        starts_anew = not bare or item or is_heading or _LABELLED.match(bare)
        if held and (starts_anew or size > _LONGEST_BLOCK or _stands_alone(held[-1], bare)):
            yield Passage("".join(held), first, heading, is_item)
            held, size = [], 0
        if is_heading:
            heading = bare.strip("#*: ").lower()
        elif bare:
            if not held:
                first, is_item = number, bool(item)
            held.append(line.lstrip()[item.end() :] if item else line)
            size += len(line)
    if held:
        yield Passage("".join(held), first, heading, is_item)


def _stands_alone(line: str, following: str) -> bool:
    """People end a thought with a line break. A wrapped line is long, or its sentence goes on."""
    return len(line) < 55 and not line.rstrip().endswith(",") and not following.startswith("but ")


def _prose_lines(text: str) -> Iterator[tuple[int, str]]:
    """Code, tables and quotations come as blank lines."""
    is_fenced = False
    for number, found in enumerate(_LINE.finditer(text)):
        if found.end() - found.start() > _LONGEST_BLOCK:
            yield number, ""
            continue
        bare = found[0].lstrip()
        is_fence = bare.startswith(("```", "~~~")) and bare.count("```") < 2
        is_fenced ^= is_fence
        yield number, "" if is_fenced or is_fence or bare.startswith(_NOT_PROSE) else found[0]
