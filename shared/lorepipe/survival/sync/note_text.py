"""Merging the text of a note three ways, by whole records and whole paragraphs of prose."""

from collections import Counter
from collections.abc import Hashable
from itertools import groupby

from lorepipe.decoding import decode_document
from lorepipe.protocol.grammar import fenced_spans, is_blank, parse_paragraph
from lorepipe.protocol.messages import read_note

_FENCES = ("```", "~~~")


def merge_note(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """What either side added stays, and what either side removed goes. None is no note."""
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    before, mine, yours = _pieces(base), _pieces(ours), _pieces(theirs)
    kept = {
        key: piece
        for key, piece in (mine | yours).items()
        if key not in before or (key in mine and key in yours)
    }
    # A side's own bytes, where they will do, give the note no new writer.
    for text, pieces in ((theirs, yours), (ours, mine)):
        if kept.keys() == pieces.keys():
            return text
    # A stray fence from each side would pair up, and hide the records between them.
    ordered = sorted(kept.values(), key=_has_stray_fence)
    return "\n".join("".join(f"{row}\n" for row in piece) for piece in ordered).encode() or None


def muddled_ids(note: bytes | None) -> set[str]:
    """Ids that have two texts, or that share one block, as a merge by lines leaves them."""
    texts: dict[str, set[Hashable]] = {}
    for block in read_note(decode_document(note or b"")):
        if block.id:
            texts.setdefault(block.id, set()).add(frozenset(block.trailers))
    muddled = {name for name, said in texts.items() if len(said) > 1}
    for piece in _paragraphs(note):
        names = {value for key, value in _trailers(piece) if key == "Record-Id"}
        muddled |= names if len(names) > 1 else set()
    return muddled


def _pieces(note: bytes | None) -> dict[Hashable, list[str]]:
    """A record is known by its trailers in any order, and prose by its text and how often."""
    seen: Counter[str] = Counter()
    pieces: dict[Hashable, list[str]] = {}
    for piece in _paragraphs(note):
        text = "\n".join(row.rstrip() for row in piece)
        seen[text] += 1
        pieces.setdefault(_trailers(piece) or (text, seen[text]), piece)
    return pieces


def _trailers(piece: list[str]) -> frozenset[tuple[str, str]]:
    """Empty for prose, which alone may hold a blank line."""
    entries = [] if any(map(is_blank, piece)) else parse_paragraph(list(enumerate(piece, 1)))
    return frozenset((entry.key, entry.value) for entry in entries)


def _paragraphs(note: bytes | None) -> list[list[str]]:
    """Blank lines inside a code fence part nothing."""
    rows = decode_document(note or b"").split("\n")
    fenced = {index for span in fenced_spans(rows) for index in span}
    runs = groupby(enumerate(rows), key=lambda row: is_blank(row[1]) and row[0] not in fenced)
    return [[row for _, row in run] for is_gap, run in runs if not is_gap]


def _has_stray_fence(piece: list[str]) -> bool:
    paired = {index for span in fenced_spans(piece) for index in (*span, span.stop)}
    return any(row.lstrip().startswith(_FENCES) for n, row in enumerate(piece) if n not in paired)
