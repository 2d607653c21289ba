"""Reads the records of a commit message or a note. Every reader comes through here.

Git's grammar reads first. What it loses, as in a damaged or foreign block, is then recovered.
"""

import functools
import re
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile

from lorepipe.protocol import dialects
from lorepipe.protocol.keys import SINGLE_KEYS, is_ours, makes_record
from lorepipe.protocol.records import Block
from lorepipe.protocol.recovery import NEWLINE, recover, unescape
from lorepipe.protocol.trailers import (
    SPACE,
    Row,
    TrailerLine,
    is_blank,
    make_block,
    paragraphs,
    parse_paragraph,
    readable_rows,
    split_trailer,
)

_SQUASH_HEADING = "Squashed commit of the following:"
_SQUASH_INDENT = "    "
_DEEPEST_SQUASH = 8
_NAMING_KEYS = ("Supersedes", "Record-Id")


def read_message(text: str, *, strict: bool = False, any_extension: bool = False) -> list[Block]:
    """Return a commit message's records, in order. `strict` reads by the grammar alone.

    The protocol lets any `X-` trailer make a record. In a history most are other projects' own,
    so such a block counts only with `any_extension` or `strict`.
    """
    blocks = _read(text, strict=strict, is_note=False)
    if strict or any_extension:
        return blocks
    return [b for b in blocks if any(makes_record(t.key, t.value) for t in b.trailers)]


def read_note(text: str, *, strict: bool = False) -> list[Block]:
    """Return the records of a note, which has no subject and a blank line between its blocks."""
    return _read(text, strict=strict, is_note=True)


def may_hold_record(raw: bytes) -> bool:
    """Check cheaply for a record. False means that no reader would find one."""
    if b":" not in raw:
        return False
    return _compile_key_pattern().search(b"\n" + raw.replace(b"\\n", b"\n").lower()) is not None


def subject_of(text: str) -> str:
    """Return the first paragraph on one line, as git's `%s` gives it."""
    lines = dropwhile(is_blank, text.split("\n"))
    return " ".join(line.rstrip(SPACE) for line in takewhile(lambda x: not is_blank(x), lines))


def trailer_blocks(rows: list[Row], *, is_note: bool) -> dict[int, list[TrailerLine]]:
    """Return the blocks that the grammar reads, records or not, by their first line."""
    found = paragraphs(rows, has_subject=not is_note)
    blocks = {}
    for paragraph in found:
        entries = parse_paragraph(paragraph)
        counts = is_note or paragraph is found[-1] or any(e.key == "Record-Id" for e in entries)
        if entries and counts:
            blocks[paragraph[0][0]] = entries
    return blocks


@functools.cache
def _compile_key_pattern() -> re.Pattern[bytes]:
    keys = "|".join(sorted({*dialects.SPELLINGS, *dialects.CONTEXTUAL_KEYS}))
    return re.compile(rf"\n *+(?:x-|(?:{keys})[ \t]*+[:(])".encode())


def _read(text: str, *, strict: bool, is_note: bool, depth: int = 0) -> list[Block]:
    rows = readable_rows(text)
    grammatical = {
        start: entries
        for start, entries in trailer_blocks(rows, is_note=is_note).items()
        if any(is_ours(entry.key) or entry.key in dialects.LORE_KEYS for entry in entries)
    }
    if strict:
        return [make_block(entries) for entries in grammatical.values()]

    settled = {start: entries for start, entries in grammatical.items() if _is_settled(entries)}
    blocks = [make_block(_translate_extras(entries)) for entries in settled.values()]
    if settled and len(settled) == len(grammatical) and _only_prose_beside(text, settled):
        return blocks
    intact = {entries[0].line: entries for entries in grammatical.values()}
    repaired = _unescape_unsettled(text, rows, settled)
    found = paragraphs(repaired if is_note else _drop_subject(repaired), has_subject=False)
    for entries in recover(found, settled, merge=not is_note):
        translated = _translate(entries)
        if any(is_ours(entry.key) for entry in translated):
            blocks.append(
                make_block(translated, recovered=translated != intact.get(entries[0].line))
            )

    # Recovery may doubt a block that the grammar accepts. The grammar wins.
    read = {line for block in blocks for line in block.lines}
    for entries in grammatical.values():
        if any(is_ours(e.key) for e in entries) and read.isdisjoint(e.line for e in entries):
            blocks.append(make_block(entries))
    if _SQUASH_HEADING in text and depth < _DEEPEST_SQUASH:
        blocks += _read_squashed(rows, depth + 1)
    return sorted(blocks, key=lambda block: block.lines[0])


def _drop_subject(rows: list[Row]) -> list[Row]:
    """Drop the subject's line alone, since the blank line after it may be missing.

    A message that opens with a trailer has no subject, and the protocol reads none of that block.
    """
    first = split_trailer(rows[0][1]) if rows else None
    if first and is_ours(first[0]):
        return list(dropwhile(lambda row: not is_blank(row[1]), rows))
    return rows[1:]


def _is_settled(entries: list[TrailerLine]) -> bool:
    """Return whether a block is one that others depend on, and so must be read as it is.

    Once recovered, it could retire or update nothing.
    """
    naming = {
        entry.key
        for entry in entries
        if entry.key in _NAMING_KEYS and entry.value[:2] == "r-" and NEWLINE not in entry.value
    }
    ours = (entry for entry in entries if dialects.protocol_key(entry.key))
    return "Supersedes" in naming or (bool(naming) and len(list(islice(ours, 2))) > 1)


def _only_prose_beside(text: str, settled: dict[int, list[TrailerLine]]) -> bool:
    """Return whether no line outside these blocks starts with a key, which spares recovery."""
    theirs = {entry.line for entries in settled.values() for entry in entries}
    others = (line for number, line in enumerate(text.split("\n"), 1) if number not in theirs)
    return not may_hold_record("\n".join(others).encode(errors="replace"))


def _unescape_unsettled(
    text: str, rows: list[Row], settled: dict[int, list[TrailerLine]]
) -> list[Row]:
    if NEWLINE not in text:
        return rows
    repaired: list[Row] = []
    is_settled = False
    for row in rows:
        is_settled = row[0] in settled or (is_settled and not is_blank(row[1]))
        repaired += [row] if is_settled else unescape([row])
    return repaired


def _translate(entries: list[TrailerLine]) -> list[TrailerLine]:
    pairs = ((entry.line, dialects.translate(entry.key, entry.value)) for entry in entries)
    return [TrailerLine(line, *pair) for line, pair in pairs if pair]


def _translate_extras(entries: list[TrailerLine]) -> list[TrailerLine]:
    """Map a settled block's dialect lines, but never over what its protocol keys say."""
    if all(is_ours(entry.key) for entry in entries):
        return entries
    taken = SINGLE_KEYS.intersection(entry.key for entry in entries)
    translated: list[TrailerLine] = []
    for entry in entries:
        stays = is_ours(entry.key) or dialects.protocol_key(entry.key) in taken
        translated += [entry] if stays else _translate([entry])
    return translated


def _read_squashed(rows: list[Row], depth: int) -> Iterator[Block]:
    """Yield the records of the messages that `git merge --squash` quotes."""
    quoted: list[list[Row]] = []
    is_open = False
    for number, line in dropwhile(lambda row: _SQUASH_HEADING not in row[1], rows):
        if re.match(r"commit [0-9a-f]{7}", line):
            quoted.append([])
            is_open = True
        elif is_open and (line.startswith(_SQUASH_INDENT) or (quoted[-1] and is_blank(line))):
            quoted[-1].append((number, line.removeprefix(_SQUASH_INDENT)))
        elif is_open and quoted[-1]:
            is_open = False
    for message in filter(None, quoted):
        text = "\n".join(line for _, line in message)
        for block in _read(text, strict=False, is_note=False, depth=depth):
            lines = [message[line - 1][0] for line in block.lines]
            yield Block(block.trailers, lines, recovered=True)
