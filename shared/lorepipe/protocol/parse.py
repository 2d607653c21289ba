"""The records of a commit message or a note. Every reader comes through here.

Finding the records that git's parser loses, without making any out of prose.

Undoing the `\\n` that is typed inside `git commit -m "..."`, where no shell expands it.

Merging two versions of a note by whole records, never by lines.
"""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import dropwhile, islice, takewhile

from msgspec import Struct

from lorepipe.protocol import dialects
from lorepipe.protocol.dialects import protocol_key, split_contextual
from lorepipe.protocol.keys import REFERENCE_KEYS, SINGLE_KEYS, is_ours
from lorepipe.protocol.records import Block
from lorepipe.protocol.trailers import (
    FENCE,
    SPACE,
    Entry,
    Paragraph,
    Row,
    as_block,
    is_blank,
    paragraphs,
    parse_paragraph,
    readable_rows,
    split_trailer,
    unfold,
)
from lorepipe.wire import Trailer

_DECISION_KEYS = ("Limit", "Ruled-out", "Warn")
_ID_KEYS = ("Record-Id", *REFERENCE_KEYS)
_NEVER_A_VALUE = (FENCE, "~~~", ">", "#", "---", "(cherry picked from ", "\N{ROBOT FACE}")
_ISSUE_LINK = (
    r"(?i)(?:refs?|references|see|close[sd]?|fix(?:e[sd])?|resolve[sd]?|part of|relate[sd] to)"
    r" ++(?:[\w./-]*+#\d|https?://|[A-Z]++-\d)"
)


class _Passage(Struct):
    """Trailer lines that stand together within a paragraph."""

    entries: list[Entry]
    follows_prose: bool = False
    is_clean: bool = False
    """Git would read it, were it the last paragraph."""
    in_tail: bool = False
    """No prose comes after it."""


def recover(
    paragraphs: list[Paragraph], settled: Collection[int], *, merge: bool
) -> Iterator[list[Entry]]:
    """The trailers of each record, as written.

    `settled` holds the first lines of paragraphs to leave alone. With `merge`, neighbouring
    paragraphs make one record, as a repeated `git commit -m` intends.
    """
    run: list[_Passage] = []
    singles: set[str] = set()
    for passage in _passages(paragraphs, settled):
        keys = _keys(passage.entries) if passage else set()
        if passage is None or passage.follows_prose or keys & singles or not merge:
            yield from _record(run)
            run, singles = [], set()
        if passage and keys and not _reads_as_prose(passage, opens=not run):
            run.append(passage)
            singles |= keys & SINGLE_KEYS
    yield from _record(run)


def _passages(paragraphs: list[Paragraph], settled: Collection[int]) -> list[_Passage | None]:
    """The message as passages, with None for whatever keeps two of them apart."""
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
    entries = [Entry(number, key, unfold(parts)) for number, key, parts in found]
    if not entries or (lead_in and not is_clean and _continues_sentence(lead_in, entries)):
        return None
    return _Passage(entries, follows_prose=bool(lead_in), is_clean=is_clean)


def _stands_apart(line: str) -> bool:
    return line.startswith(_NEVER_A_VALUE) or re.match(_ISSUE_LINK, line) is not None


def _continues_sentence(lead_in: str, entries: list[Entry]) -> bool:
    """Wrapping can bring a key that a sentence mentions to the start of a line."""
    ended = lead_in.rstrip(SPACE).endswith((".", "!", "?")) or lead_in.startswith(("* ", "- "))
    return not ended and sum(bool(dialects.protocol_key(entry.key)) for entry in entries) < 2


def _reads_as_prose(passage: _Passage, *, opens: bool) -> bool:
    """A paragraph that merely starts with a word such as `Evidence:` or `Verified:`."""
    if len(_keys(passage.entries)) > 1 or any(map(_is_strong, passage.entries)):
        return False
    if passage.is_clean and passage.in_tail and not opens:
        return False
    cites_nothing = any(e.key == "Evidence" and " " in e.value for e in passage.entries)
    return opens and (cites_nothing or not passage.is_clean)


def _record(run: list[_Passage]) -> Iterator[list[Entry]]:
    entries = [entry for passage in run for entry in passage.entries]
    closing = (
        e for passage in run if passage.is_clean and passage.in_tail for e in passage.entries
    )
    if (
        any(map(_is_strong, entries))
        or len(_keys(entries)) > 1
        or any(is_ours(entry.key) for entry in closing)
    ):
        yield entries


def _keys(entries: list[Entry]) -> set[str]:
    return {key for entry in entries if (key := dialects.protocol_key(entry.key))}


def _is_strong(entry: Entry) -> bool:
    """Whether this line alone shows that its author was writing a record."""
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


NEWLINE = "\\n"
_ATTRIBUTIONS = ("co-authored-by", "signed-off-by")


def unescape(rows: list[Row]) -> list[Row]:
    """Break lines at a typed newline before a known key. The pieces keep their line's number."""
    return [(number, piece) for number, line in rows for piece in _pieces(line)]


def _pieces(line: str) -> Iterator[str]:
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


_SQUASH_HEADING = "Squashed commit of the following:"
_SQUASH_INDENT = "    "
_DEEPEST_SQUASH = 8
_NAMING_KEYS = ("Supersedes", "Record-Id")


def read_message(text: str, *, strict: bool = False) -> list[Block]:
    """The records of a commit message, in order. `strict` reads by the grammar alone."""
    return _read(text, strict=strict, is_note=False)


def read_note(text: str, *, strict: bool = False) -> list[Block]:
    """The records of a note, which has no subject and a blank line between its blocks."""
    return _read(text, strict=strict, is_note=True)


def may_hold_record(raw: bytes) -> bool:
    """False only for a message or note in which no reader would find a record."""
    if b":" not in raw:
        return False
    return _key_at_line_start().search(b"\n" + raw.replace(b"\\n", b"\n").lower()) is not None


def subject_of(text: str) -> str:
    """The first paragraph on one line, as git's `%s` gives it."""
    lines = dropwhile(is_blank, text.split("\n"))
    return " ".join(line.rstrip(SPACE) for line in takewhile(lambda x: not is_blank(x), lines))


def trailer_blocks(rows: list[Row], *, is_note: bool) -> dict[int, list[Entry]]:
    """What the grammar reads, records or not, by the first line of each paragraph."""
    found = paragraphs(rows, has_subject=not is_note)
    blocks = {}
    for paragraph in found:
        entries = parse_paragraph(paragraph)
        counts = is_note or paragraph is found[-1] or any(e.key == "Record-Id" for e in entries)
        if entries and counts:
            blocks[paragraph[0][0]] = entries
    return blocks


@functools.cache
def _key_at_line_start() -> re.Pattern[bytes]:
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
        return [as_block(entries) for entries in grammatical.values()]

    settled = {start: entries for start, entries in grammatical.items() if _is_settled(entries)}
    blocks = [as_block(_translate_extras(entries)) for entries in settled.values()]
    if settled and len(settled) == len(grammatical) and _only_prose_beside(text, settled):
        return blocks
    intact = {entries[0].line: entries for entries in grammatical.values()}
    found = paragraphs(_mended(text, rows, settled), has_subject=not is_note)
    for entries in recover(found, settled, merge=not is_note):
        translated = _translate(entries)
        if any(is_ours(entry.key) for entry in translated):
            blocks.append(as_block(translated, recovered=translated != intact.get(entries[0].line)))

    # Recovery may doubt a block that the grammar accepts. The grammar wins.
    read = {line for block in blocks for line in block.lines}
    for entries in grammatical.values():
        if any(is_ours(e.key) for e in entries) and read.isdisjoint(e.line for e in entries):
            blocks.append(as_block(entries))
    if _SQUASH_HEADING in text and depth < _DEEPEST_SQUASH:
        blocks += _read_squashed(rows, depth + 1)
    return sorted(blocks, key=lambda block: block.lines[0])


def _is_settled(entries: list[Entry]) -> bool:
    """A whole record that others depend on. Recovered, it could retire or update nothing."""
    naming = {
        entry.key
        for entry in entries
        if entry.key in _NAMING_KEYS and entry.value[:2] == "r-" and NEWLINE not in entry.value
    }
    ours = (entry for entry in entries if dialects.protocol_key(entry.key))
    return "Supersedes" in naming or (bool(naming) and len(list(islice(ours, 2))) > 1)


def _only_prose_beside(text: str, settled: dict[int, list[Entry]]) -> bool:
    """The usual case, which spares recovery: no line outside these blocks starts with a key."""
    theirs = {entry.line for entries in settled.values() for entry in entries}
    others = (line for number, line in enumerate(text.split("\n"), 1) if number not in theirs)
    return not may_hold_record("\n".join(others).encode(errors="replace"))


def _mended(text: str, rows: list[Row], settled: dict[int, list[Entry]]) -> list[Row]:
    if NEWLINE not in text:
        return rows
    mended: list[Row] = []
    is_settled = False
    for row in rows:
        is_settled = row[0] in settled or (is_settled and not is_blank(row[1]))
        mended += [row] if is_settled else unescape([row])
    return mended


def _translate(entries: list[Entry]) -> list[Entry]:
    pairs = ((entry.line, dialects.translate(entry.key, entry.value)) for entry in entries)
    return [Entry(line, *pair) for line, pair in pairs if pair]


def _translate_extras(entries: list[Entry]) -> list[Entry]:
    """Map a settled block's dialect lines, but never over what its protocol keys say."""
    if all(is_ours(entry.key) for entry in entries):
        return entries
    taken = SINGLE_KEYS.intersection(entry.key for entry in entries)
    translated: list[Entry] = []
    for entry in entries:
        stays = is_ours(entry.key) or dialects.protocol_key(entry.key) in taken
        translated += [entry] if stays else _translate([entry])
    return translated


def _read_squashed(rows: list[Row], depth: int) -> Iterator[Block]:
    """The records of the messages that `git merge --squash` quotes."""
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


def merge_blocks(
    base: Sequence[Block], ours: Sequence[Block], theirs: Sequence[Block]
) -> list[Block]:
    """What either side added stays, and what either side removed goes.

    An id that both sides edited keeps both texts, which readers report as a collision.
    """
    before, mine, yours = _by_content(base), _by_content(ours), _by_content(theirs)
    return [
        block
        for content, block in (mine | yours).items()
        if content not in before or (content in mine and content in yours)
    ]


def _by_content(blocks: Sequence[Block]) -> dict[frozenset[Trailer], Block]:
    return {frozenset(block.trailers): block for block in blocks}
