"""Finds the records that git's trailer parser loses, without making any out of prose.

Such records are split over paragraphs, wrapped without indentation, written in a dialect, or
joined by a `\\n` that was typed inside `git commit -m "..."`, where no shell expands it.
"""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from lorepipe.protocol import dialects
from lorepipe.protocol.dialects import protocol_key, split_contextual
from lorepipe.protocol.keys import REFERENCE_KEYS, SINGLE_KEYS, is_ours, makes_record
from lorepipe.protocol.trailers import (
    FENCE,
    SPACE,
    Paragraph,
    Row,
    TrailerLine,
    parse_paragraph,
    split_trailer,
    unfold,
)

_DECISION_KEYS = ("Limit", "Ruled-out", "Warn")
_ID_KEYS = ("Record-Id", *REFERENCE_KEYS)
_NEVER_A_VALUE = (FENCE, "~~~", ">", "#", "---", "(cherry picked from ", "\N{ROBOT FACE}")
_ISSUE_LINK = (
    r"(?i)(?:refs?|references|see|close[sd]?|fix(?:e[sd])?|resolve[sd]?|part of|relate[sd] to)"
    r" ++(?:[\w./-]*+#\d|https?://|[A-Z]++-\d)"
)
NEWLINE = "\\n"
_ATTRIBUTIONS = ("co-authored-by", "signed-off-by")


class _Passage(Struct):
    """Trailer lines that stand together within a paragraph."""

    entries: list[TrailerLine]
    follows_prose: bool = False
    is_clean: bool = False
    """Git would read it, were it the last paragraph."""
    in_tail: bool = False
    """No prose comes after it."""


def recover(
    paragraphs: list[Paragraph], settled: Collection[int], *, merge: bool
) -> Iterator[list[TrailerLine]]:
    """Yield the trailers of each record, as written.

    `settled` holds the first lines of paragraphs to leave alone. With `merge`, neighbouring
    paragraphs make one record, as a repeated `git commit -m` intends.
    """
    run: list[_Passage] = []
    singles: set[str] = set()
    for passage in _split_passages(paragraphs, settled):
        keys = _collect_keys(passage.entries) if passage else set()
        if passage is None or passage.follows_prose or keys & singles or not merge:
            yield from _accept_record(run)
            run, singles = [], set()
        if passage and keys and not _reads_as_prose(passage, opens=not run):
            run.append(passage)
            singles |= keys & SINGLE_KEYS
    yield from _accept_record(run)


def unescape(rows: list[Row]) -> list[Row]:
    """Break lines at a typed newline before a known key. The pieces keep their line's number."""
    return [(number, piece) for number, line in rows for piece in _split_at_typed_newlines(line)]


def _split_passages(paragraphs: list[Paragraph], settled: Collection[int]) -> list[_Passage | None]:
    """Split a message into passages, with None for whatever keeps two of them apart."""
    found: list[_Passage | None] = []
    for paragraph in paragraphs:
        if paragraph[0][0] in settled:
            found.append(None)
            continue
        is_clean = bool(parse_paragraph(paragraph))
        for item in _split_at_bullets(paragraph):
            found.append(_read_passage(item, is_clean))
    for passage in reversed(found):
        if passage is None:
            break
        passage.in_tail = True
    return found


def _split_at_bullets(paragraph: Paragraph) -> list[Paragraph]:
    items: list[Paragraph] = []
    for row in paragraph:
        if not items or row[1].startswith("* "):
            items.append([])
        items[-1].append(row)
    return items


def _read_passage(rows: Paragraph, is_clean: bool) -> _Passage | None:
    found: list[tuple[int, str, list[str]]] = []
    folds: list[str] | None = None
    lead_in = ""
    for number, line in rows:
        pair = split_trailer(line) or dialects.split_contextual(line)
        if pair and pair[1].startswith("//") and not is_clean:
            pair = None  # A URL that was wrapped onto a line of its own.
        if pair and (found or not lead_in or dialects.protocol_key(pair[0])):
            folds = [pair[1]]
            found.append((number, pair[0], folds))
        elif line[0] not in SPACE and _stands_apart(line):
            folds = None
        elif folds is not None:
            folds.append(line.lstrip(SPACE))
        elif not found:
            lead_in = line
    entries = [TrailerLine(number, key, unfold(parts)) for number, key, parts in found]
    if not entries or (lead_in and not is_clean and _continues_sentence(lead_in, entries)):
        return None
    return _Passage(entries, follows_prose=bool(lead_in), is_clean=is_clean)


def _stands_apart(line: str) -> bool:
    return line.startswith(_NEVER_A_VALUE) or re.match(_ISSUE_LINK, line) is not None


def _continues_sentence(lead_in: str, entries: list[TrailerLine]) -> bool:
    """Return whether wrapping merely brought a key in a sentence to the start of a line."""
    ended = lead_in.rstrip(SPACE).endswith((".", "!", "?")) or lead_in.startswith(("* ", "- "))
    return not ended and sum(bool(dialects.protocol_key(entry.key)) for entry in entries) < 2


def _reads_as_prose(passage: _Passage, *, opens: bool) -> bool:
    """Return whether a paragraph merely starts with a word such as `Evidence:` or `Verified:`."""
    if _count_known_keys(passage.entries) > 1 or any(map(_is_strong, passage.entries)):
        return False
    if passage.is_clean and passage.in_tail and not opens:
        return False
    cites_nothing = any(e.key == "Evidence" and " " in e.value for e in passage.entries)
    return opens and (cites_nothing or not passage.is_clean)


def _accept_record(run: list[_Passage]) -> Iterator[list[TrailerLine]]:
    entries = [entry for passage in run for entry in passage.entries]
    closing = (
        e for passage in run if passage.is_clean and passage.in_tail for e in passage.entries
    )
    if (
        any(map(_is_strong, entries))
        or _count_known_keys(entries) > 1
        or any(is_ours(entry.key) for entry in closing)
    ):
        yield entries


def _collect_keys(entries: list[TrailerLine]) -> set[str]:
    return {key for entry in entries if (key := dialects.protocol_key(entry.key))}


def _count_known_keys(entries: list[TrailerLine]) -> int:
    return sum(makes_record(key, "") for key in _collect_keys(entries))


def _is_strong(entry: TrailerLine) -> bool:
    """Return whether this line alone shows that its author was writing a record."""
    key, value = dialects.translate(entry.key, entry.value) or ("", "")
    if not value:
        return False
    if key in _ID_KEYS:
        # `Related` often names a commit, whose short id looks like Lore's.
        return entry.key.lower() != "related" and dialects.is_record_id(value)
    if entry.key.endswith(")"):
        return True
    if entry.key in _DECISION_KEYS or entry.key in dialects.LORE_KEYS:
        return key in _DECISION_KEYS
    # In another case these words are also settings (`limit: 10`) and log levels (`WARN: ...`).
    return key in _DECISION_KEYS and entry.key.lower() != "warn" and len(value.split()) > 2


def _split_at_typed_newlines(line: str) -> Iterator[str]:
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
