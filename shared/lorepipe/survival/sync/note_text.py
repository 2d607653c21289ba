"""Merging the text of a note three ways, by whole records and whole paragraphs of prose."""

from collections import Counter
from collections.abc import Hashable, Iterator

from lorepipe.decoding import decode_document
from lorepipe.protocol.grammar import is_blank, parse_paragraph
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
    # A fence that never closes would hide the records below it.
    ordered = sorted(kept.values(), key=lambda piece: bool(_open_fence(piece)))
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
    entries = parse_paragraph(list(enumerate(piece, 1)))
    return frozenset((entry.key, entry.value) for entry in entries)


def _paragraphs(note: bytes | None) -> Iterator[list[str]]:
    """Blank lines inside a code fence part nothing."""
    piece: list[str] = []
    fence = ""
    for row in decode_document(note or b"").rstrip("\n").split("\n"):
        if fence or not is_blank(row):
            piece.append(row)
            fence = _fence_after(row, fence)
        elif piece:
            yield piece
            piece = []
    if piece:
        yield piece


def _open_fence(piece: list[str]) -> str:
    fence = ""
    for row in piece:
        fence = _fence_after(row, fence)
    return fence


def _fence_after(row: str, fence: str) -> str:
    mark = row.lstrip()[:3]
    if fence:
        return "" if mark == fence else fence
    return mark if mark in _FENCES else ""
