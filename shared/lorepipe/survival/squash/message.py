"""Writing inherited records into the message of a squash that is not yet a commit."""

from collections.abc import Collection, Iterator, Sequence

from lorepipe.decoding import as_utf8
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.config import Config
from lorepipe.git.message_file import insert_trailers, stored_message
from lorepipe.git.repository import Repository
from lorepipe.protocol import dialects
from lorepipe.protocol.block import Block, is_inherited, substance
from lorepipe.protocol.canonical import MESSAGE_WIDTH, format_block
from lorepipe.protocol.escapes import NEWLINE
from lorepipe.protocol.grammar import Entry, paragraphs, parse_paragraph, readable_rows
from lorepipe.protocol.messages import read_message
from lorepipe.protocol.spelling import intended_key
from lorepipe.protocol.vocabulary import is_ours
from lorepipe.survival.inheritance.heirs import Heir, Inheritance
from lorepipe.survival.inheritance.standing import forgotten_reverts, with_reverted
from lorepipe.survival.squash.preserving import Preserved
from lorepipe.survival.squash.text import with_lines, without_lines
from lorepipe.wire import Notice, Trailer


def preserve_in_message(
    repo: Repository, found: Inheritance, content: bytes
) -> tuple[bytes, Preserved]:
    """The message file with each record once. Its prose, footers and comments stay."""
    encoding = repo.config.get("i18n.commitencoding") or "utf-8"
    text = b"".join(as_utf8([content])).decode(encoding, "surrogateescape")
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    heirs, notices = with_reverted(found, ())
    notices += forgotten_reverts(found.sources, text)
    if heirs and not _stored(text, repo.config)[0].strip():
        detail = "write a subject on the first line, or git takes the first record for one"
        notices.append(Notice("no-subject", detail))
    result = Preserved(heirs, asides=[*found.asides, *notices])
    unquoted = _without_quotations(text, [*found.heirs, *found.reverted], repo.config)
    result.removed = unquoted != text
    text, stated = _with_marks(unquoted, result, repo.config)
    if lacking := [heir for heir in heirs if heir.ref not in stated]:
        text = _with_records(text, lacking, repo.config)
        result.written += lacking
    MESSAGE_LIMIT.check(len(_stored(text, repo.config)[0].encode()), "the message")
    return text.replace("\n", newline).encode(encoding, "surrogateescape"), result


def as_paragraphs(heirs: Sequence[Heir], *, ends_message: bool = True) -> list[str]:
    """Only a message's last paragraph may lack an id, so the others declare their derived one."""
    blocks = []
    for heir in heirs:
        may_be_nameless = ends_message and heir is heirs[-1]
        named = [] if heir.latest.id or may_be_nameless else [Trailer("Record-Id", heir.ref)]
        blocks.append(format_block([*heir.trailers, *named], width=MESSAGE_WIDTH))
    return blocks


def _stored(text: str, config: Config) -> tuple[str, list[int]]:
    stored = stored_message(text, config)
    return stored.text.encode(errors="replace").decode(), stored.lines


def _blocks(text: str, config: Config) -> list[Block]:
    """The message's records, with lines numbered as in the file."""
    message, lines = _stored(text, config)
    blocks = read_message(message)
    return [Block(b.trailers, [lines[n - 1] for n in b.lines], b.recovered) for b in blocks]


def _without_quotations(text: str, heirs: Sequence[Heir], config: Config) -> str:
    """Drop the sources' own words where they would compete with the copy that replaces them."""
    originals = {substance(d.trailers) for heir in heirs for d in heir.declarations}
    rows = text.split("\n")
    quoted: list[int] = []
    for block in _blocks(text, config):
        is_copy = not block.recovered and any(map(is_inherited, block.trailers))
        # With a typed \n, the record shares its line with prose.
        shares_line = block.recovered and any(NEWLINE in rows[line - 1] for line in block.lines)
        if not is_copy and not shares_line and substance(block.trailers) in originals:
            quoted += _own_lines(block, rows)
    return without_lines(text, quoted)


def _own_lines(block: Block, rows: Sequence[str]) -> Iterator[int]:
    """The lines of our trailers. In a recovered record, a value may wrap without an indent."""
    for line, trailer in zip(block.lines, block.trailers, strict=True):
        if is_ours(trailer.key):
            yield line
            for number in range(line + 1, len(rows) + 1):
                words = rows[number - 1].strip()
                if not words or number in block.lines or words not in trailer.value:
                    break
                yield number


def _with_marks(text: str, result: Preserved, config: Config) -> tuple[str, Collection[str]]:
    """A record that the message words otherwise keeps those words, and gains paths and origin."""
    heirs = {heir.ref: heir for heir in result.heirs}
    stated = [b for b in _blocks(text, config) if not b.recovered and b.ref in heirs]
    replaced: dict[int, str] = {}
    above = {}
    for block in stated:
        heir = heirs[block.ref]
        said = {t for t in block.trailers if t.key != "Record-Id"}
        if substance(said) != substance(t for t in heir.said if t.key != "Record-Id"):
            detail = f"the message has another text for {heir.name}, and that one stands"
            result.asides.append(Notice("restated", detail))
        if not set(heir.marks) <= said:
            pairs = zip(block.lines, block.trailers, strict=True)
            replaced |= {line: "" for line, trailer in pairs if trailer.key == "Provenance"}
            marks = (t for t in heir.marks if t.key == "Provenance" or t not in said)
            above[block.lines[0]] = format_block(marks)
            result.written.append(heir)
    return with_lines(text, replaced, above), {block.ref for block in stated}


def _with_records(text: str, heirs: Sequence[Heir], config: Config) -> str:
    """Footers count only in the last paragraph, so they stay there."""
    message, lines = _stored(text, config)
    found = paragraphs(readable_rows(message), has_subject=True)
    footers = parse_paragraph(found[-1]) if found else []
    if not footers:
        return insert_trailers(text, "\n".join(as_paragraphs(heirs)), config)
    joins = not any(map(_would_alter_record, footers))
    added = "\n".join(as_paragraphs(heirs, ends_message=joins)) + ("" if joins else "\n")
    return with_lines(text, {}, {lines[found[-1][0][0] - 1]: added})


def _would_alter_record(footer: Entry) -> bool:
    key = footer.key
    return bool(is_ours(key) or dialects.protocol_key(key) or intended_key(key))
