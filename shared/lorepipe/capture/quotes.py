"""Finding where quotes really are, in one pass and in bounded memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

from lorepipe.capture.shape import LONGEST_QUOTE
from lorepipe.protocol.secrets import ELLIPSIS, mask
from lorepipe.transcripts.turns import Turn
from lorepipe.wire import Evidence

_WINDOW = 1 << 18
_OVERLAP = 4 * LONGEST_QUOTE
_AROUND = 300
_BLANK_LINES_BRIDGED = 8
_TYPOGRAPHY = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_LABEL = r"(?i)^(?:user|human|person|assistant|agent|ai|claude|codex|gemini): "
_HUNK = r"(?m)^(?:@@+ [-+\d, ]{1,80}@@+|diff --)"
_WEIGHTS = {"tool": 0, "diff": 1, "agent": 1, "person": 2}


class Sighting(NamedTuple):
    speaker: str
    """A turn's, or `diff`."""
    locator: str
    passage: str
    """The quote, with the words around it."""


def needle(quote: str) -> str:
    """A quote as it is compared. In plain text, a speaker's label is not part of the turn."""
    return re.sub(_LABEL, "", " ".join(_straightened(quote).split()))


class Search:
    """Keeps each quote's best sighting: the weightiest speaker's, then the one that was cited."""

    def __init__(self, citations: Iterable[Evidence], names: Iterable[str] = ()) -> None:
        self.unmentioned = set(names)
        """Lower-case words that no text has held so far."""
        self._found: dict[str, Sighting] = {}
        self._cited = {needle(each.quote): each.locator for each in citations}
        self._by_anchor: dict[str, list[str]] = defaultdict(list)
        for quote in self._cited:
            # Only an inner word is sure to be whole in the source.
            self._by_anchor[max(quote.split()[1:-1], key=len, default="")].append(quote)
        self._has_masks = any(ELLIPSIS in quote for quote in self._cited)
        self._previous: Turn | None = None

    def sighting(self, quote: str) -> Sighting | None:
        return self._found.get(needle(quote))

    def read_turn(self, turn: Turn) -> None:
        line = turn.line
        for start, window in _windows(turn.text):
            lead = "" if start else self._lead_into(turn)
            for quote, passage, lines in self._hits(lead + window):
                first, last = (
                    line - lead.count("\n") + n if turn.last_line else line for n in lines
                )
                self._keep(quote, Sighting(turn.speaker, f"L{first}-L{last}", passage))
            if turn.last_line:
                line += window.count("\n", 0, _WINDOW)
        self._previous = turn

    def read_diff(self, diff: str) -> None:
        if not self._cited and not self.unmentioned:
            return
        for heading, start, end in _sections(diff):
            for _, window in _windows(diff, start, end):
                # A quote of several lines may or may not keep the diff's margin.
                for text in (window, re.sub(r"(?m)^[-+]", " ", window)):
                    for quote, passage, _lines in self._hits(text):
                        self._keep(quote, Sighting("diff", heading, passage))

    def _lead_into(self, turn: Turn) -> str:
        """Plain text is read in pieces, and a quote may run from one into the next."""
        before = self._previous
        if not (before and before.last_line and before.speaker == turn.speaker):
            return ""
        breaks = turn.line - before.line - before.text.count("\n")
        if not 0 <= breaks <= _BLANK_LINES_BRIDGED:
            return ""
        return before.text[-2 * max(map(len, self._cited), default=1) :] + "\n" * breaks

    def _hits(self, window: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
        text = _straightened(window)
        if self.unmentioned:
            lowered = text.casefold()
            self.unmentioned = {name for name in self.unmentioned if name not in lowered}
        if self._cited:
            yield from self._hits_in(text)
        # A model is shown the conversation with its secrets masked, and quotes what it saw.
        if self._has_masks and (masked := mask(text)) != text:
            yield from self._hits_in(masked)

    def _hits_in(self, text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
        tokens = text.split()
        if not (anchors := self._by_anchor.keys() & {"", *tokens}):
            return
        flat = " ".join(tokens)
        for quote in (quote for anchor in anchors for quote in self._by_anchor[anchor]):
            if (at := flat.find(quote)) >= 0:
                passage = flat[max(0, at - _AROUND) : at + len(quote) + _AROUND]
                yield quote, passage, _lines_of(text, at, at + len(quote))

    def _keep(self, quote: str, sighting: Sighting) -> None:
        def merit(each: Sighting) -> tuple[int, bool]:
            return _WEIGHTS[each.speaker], each.locator == self._cited[quote]

        if quote not in self._found or merit(sighting) > merit(self._found[quote]):
            self._found[quote] = sighting


def _straightened(text: str) -> str:
    if text.isascii():
        return text
    for curled, straight in _TYPOGRAPHY.items():
        text = text.replace(curled, straight)
    return normalize("NFC", text)


def _windows(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, str]]:
    end = len(text) if end is None else end
    for at in range(start, end, _WINDOW):
        yield at, text[at : min(at + _WINDOW + _OVERLAP, end)]


def _lines_of(text: str, start: int, end: int) -> tuple[int, int]:
    """The lines, from 0, of a stretch that was measured with whitespace collapsed."""
    first = reached = number = 0
    for number, line in enumerate(text.split("\n")):
        if reached <= start:
            first = number
        reached += sum(len(token) + 1 for token in line.split())
        if reached > end:
            break
    return first, number


def _sections(diff: str) -> Iterator[tuple[str, int, int]]:
    """Each hunk under its header, and the text between hunks under its first line's number."""
    heading, start, line = "L1-L1", 0, 1
    for found in re.finditer(_HUNK, diff):
        yield heading, start, found.start()
        line += diff.count("\n", start, found.start())
        heading = found[0] if found[0].startswith("@") else f"L{line}-L{line}"
        start = found.start()
    yield heading, start, len(diff)
