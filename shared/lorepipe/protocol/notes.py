"""The three-way merge of a note's text, by whole records and whole paragraphs of prose.

Readers apply it to fetched notes and `sync` stores its result, so a note reads the same before
and after a sync. Throughout, None stands for no note.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import groupby

from lorepipe.protocol.parse import read_note
from lorepipe.protocol.trailers import FENCE, fenced_spans, is_blank, parse_paragraph
from lorepipe.text import decode_document

_Lines = list[str]


def merge_fetched(
    ours: bytes | None, incoming: Iterable[tuple[bytes | None, bytes | None]]
) -> bytes | None:
    """Return a note's current text: ours, with each remote's change from base to theirs."""
    for base, theirs in incoming:
        ours = merge_note(base, ours, theirs)
    return ours


def merge_note(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Keep what either side added, and drop what either side removed.

    An id that both sides edited keeps both texts, which readers report as a collision.
    """
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    before, mine, yours = _by_content(base), _by_content(ours), _by_content(theirs)
    kept = {
        key: paragraph
        for key, paragraph in (mine | yours).items()
        if key not in before or (key in mine and key in yours)
    }
    # A side's own bytes, where they will do, give the note no new writer.
    for text, paragraphs in ((theirs, yours), (ours, mine)):
        if kept.keys() == paragraphs.keys():
            return text
    # A stray fence from each side would pair up, and hide the records between them.
    ordered = sorted(kept.values(), key=_has_stray_fence)
    return "\n".join("".join(f"{line}\n" for line in lines) for lines in ordered).encode() or None


def find_ambiguous_ids(note: bytes | None) -> set[str]:
    """Return the ids that have two texts, or that share one block as after a merge by lines."""
    texts: dict[str, set[Hashable]] = {}
    for block in read_note(decode_document(note or b"")):
        if block.id:
            texts.setdefault(block.id, set()).add(frozenset(block.trailers))
    ambiguous = {name for name, versions in texts.items() if len(versions) > 1}
    for paragraph in _split_paragraphs(note):
        names = {value for key, value in _read_trailers(paragraph) if key == "Record-Id"}
        if len(names) > 1:
            ambiguous |= names
    return ambiguous


def _by_content(note: bytes | None) -> dict[Hashable, _Lines]:
    """Key each record by its trailers in any order, and prose by its text and occurrence."""
    seen: Counter[str] = Counter()
    keyed: dict[Hashable, _Lines] = {}
    for paragraph in _split_paragraphs(note):
        text = "\n".join(line.rstrip() for line in paragraph)
        seen[text] += 1
        keyed.setdefault(_read_trailers(paragraph) or (text, seen[text]), paragraph)
    return keyed


def _read_trailers(paragraph: _Lines) -> frozenset[tuple[str, str]]:
    """Return a paragraph's trailers, or none if it is prose."""
    if any(map(is_blank, paragraph)):
        return frozenset()
    entries = parse_paragraph(list(enumerate(paragraph, 1)))
    return frozenset((entry.key, entry.value) for entry in entries)


def _split_paragraphs(note: bytes | None) -> list[_Lines]:
    """Split a note at its blank lines, except those inside a code fence."""
    lines = decode_document(note or b"").split("\n")
    fenced = {index for span in fenced_spans(lines) for index in span}
    runs = groupby(enumerate(lines), key=lambda row: is_blank(row[1]) and row[0] not in fenced)
    return [[line for _, line in run] for is_gap, run in runs if not is_gap]


def _has_stray_fence(paragraph: _Lines) -> bool:
    paired = {index for span in fenced_spans(paragraph) for index in (*span, span.stop)}
    unpaired = (line for index, line in enumerate(paragraph) if index not in paired)
    return any(line.lstrip().startswith((FENCE, "~~~")) for line in unpaired)
