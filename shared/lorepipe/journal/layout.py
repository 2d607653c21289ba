"""Fitting a handoff into a token budget.

Every part first gets its share of the room; then the most important parts get the rest.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lorepipe.briefing import CHARACTERS_PER_TOKEN, Briefing, quoted
from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.screen import WITHHELD, shown
from lorepipe.text import clip, counted

_SHORTEST_CLIP = 24
_LONG_ENTRY = 300
_SMALLEST_SHARE = 100
_RECORDS_SHARE = 0.5
_WIDEST_SPLIT = 3


class HandoffPart(NamedTuple):
    """A titled list in a handoff. The title is ours, and the entries are untrusted."""

    title: str
    noun: str
    entries: Sequence[str]
    total: int
    """How many entries there are, which may be more than `entries` lists."""
    share: float
    """Its fraction of the room after the facts, before any part gets more."""


class HandoffOutline(NamedTuple):
    """A handoff before anything is left out. Each list is in order of importance."""

    heading: str
    facts: list[tuple[str, str]]
    """Pairs of our label and an untrusted text."""
    before: list[HandoffPart]
    records: Callable[[int], Briefing]
    """Words the records within a budget in tokens."""
    after: list[HandoffPart]


def lay_out(outline: HandoffOutline, budget: int) -> tuple[str, Briefing]:
    """Return the text, in at most `budget` tokens, and the briefing of the records in it."""
    room = budget * CHARACTERS_PER_TOKEN  # With the end of the last line, which print adds.
    page = _Page(outline, room)
    if not page.left_out():
        return "\n".join(page.lines()), page.briefing
    # The last line's length depends on what is left out, which depends on that length.
    kept = 0
    while (needed := len(footer := _footer(page.left_out(), room // 3)) + bool(footer)) > kept:
        kept = needed
        page = _Page(outline, room - kept)
    return "\n".join(filter(None, [*page.lines(), footer])), page.briefing


def screen_among(texts: Sequence[str], at: int) -> str:
    """Screen one text of a list, withholding it if it is part of a split command."""
    for width in range(1, _WIDEST_SPLIT + 1):
        for start in range(max(at - width + 1, 0), min(at, len(texts) - width) + 1):
            pieces = texts[start : start + width]
            if _commands(pieces) and not (_commands(pieces[1:]) or _commands(pieces[:-1])):
                return WITHHELD
    return shown(texts[at])


class _Filling:
    """The lines of one part that have been placed so far."""

    def __init__(self, part: HandoffPart, room: int) -> None:
        self.part = part
        self._longest = max(min(room // 3, _LONG_ENTRY), room // 8, _SHORTEST_CLIP)
        self.lines: list[str] = []
        self.placed = 0

    def fill(self, room: int) -> int:
        """Take further entries in order while they fit, and return the room that they took."""
        used = 0
        while self.placed < len(self.part.entries):
            # Screened one by one as they are placed, since a journal may hold very many.
            quotation = quoted(screen_among(self.part.entries, self.placed))
            entry = clip(quotation, self._longest)
            lines = [f"- {entry}"] if self.lines else [f"{self.part.title}:", f"- {entry}"]
            if used + (size := sum(len(line) + 1 for line in lines)) > room:
                break
            self.lines += lines
            self.placed += 1
            used += size
        return used


class _Page:
    """One attempt to fit the outline into `room` characters."""

    def __init__(self, outline: HandoffOutline, room: int) -> None:
        self._room = room
        self._facts: list[str] = []
        self._facts_left_out = len(outline.facts)
        self._before = [_Filling(part, room) for part in outline.before]
        self._after = [_Filling(part, room) for part in outline.after]
        # Without the heading, nothing says that the rest is only a claim.
        if self._take(outline.heading):
            self._place_facts(outline.facts)
        else:
            self._room = 0
        whole = self._room
        for filling in (*self._before, *self._after):
            share = max(int(whole * filling.part.share), _SMALLEST_SHARE)
            self._room -= filling.fill(min(share, self._room))
        held = _size(outline.records(int(self._room * _RECORDS_SHARE) // CHARACTERS_PER_TOKEN))
        for filling in self._before:
            self._room -= filling.fill(self._room - held)
        self.briefing = outline.records(max(self._room - 1, 0) // CHARACTERS_PER_TOKEN)
        self._room -= _size(self.briefing)
        for filling in self._after:
            self._room -= filling.fill(self._room)

    def lines(self) -> list[str]:
        before, after = (
            [line for filling in group for line in filling.lines]
            for group in (self._before, self._after)
        )
        return [*self._facts, *before, *filter(None, [self.briefing.context.text]), *after]

    def left_out(self) -> list[tuple[int, str]]:
        context = self.briefing.context
        counts = [
            (self._facts_left_out, "summary line"),
            *((f.part.total - f.placed, f.part.noun) for f in self._before),
            (
                0 if context.text else context.omitted + context.withheld,
                "record",
            ),  # Or it counts its own.
            *((f.part.total - f.placed, f.part.noun) for f in self._after),
        ]
        return [(count, noun) for count, noun in counts if count]

    def _place_facts(self, facts: list[tuple[str, str]]) -> None:
        """Add the facts, clipping a long one so that it cannot crowd out the rest."""
        for label, text in facts:
            most = min(max(self._room // 3, 4 * _SHORTEST_CLIP), self._room - len(label) - 3)
            quotation = quoted(shown(text))
            if len(quotation) <= most or most >= _SHORTEST_CLIP:
                self._facts_left_out -= self._take(f"{label}: {clip(quotation, most)}")

    def _take(self, line: str) -> bool:
        if fits := len(line) < self._room:
            self._facts.append(line)
            self._room -= len(line) + 1
        return fits


def _commands(pieces: Sequence[str]) -> bool:
    return commands_agent("\n".join(pieces))


def _size(briefing: Briefing) -> int:
    return len(text := briefing.context.text) + bool(text)


def _footer(left_out: list[tuple[int, str]], room: int) -> str:
    each = ", ".join(counted(count, noun) for count, noun in left_out)
    total = sum(count for count, _ in left_out)
    forms = (f"(left out: {each}; raise commitlore handoff --budget)", f"(left out: {each})")
    fitting = (form for form in (*forms, f"({total:,} left out)") if len(form) < room)
    return next(fitting, "") if left_out else ""
