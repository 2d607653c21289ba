"""Writing the records of squashed commits into the squash's note, or into its message file."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.git.message_file import clean_message, insert_trailers
from lorepipe.git.notes import edit_notes
from lorepipe.git.repository import Config, Repository
from lorepipe.history.read import CommitSet, find_paths
from lorepipe.history.view import read_trust_policy
from lorepipe.protocol import dialects
from lorepipe.protocol.dialects import intended_key
from lorepipe.protocol.fold import collide
from lorepipe.protocol.keys import is_ours, values
from lorepipe.protocol.parse import read_message, read_note
from lorepipe.protocol.records import Block, Declaration, is_inherited, mirrors, substance
from lorepipe.protocol.recovery import NEWLINE
from lorepipe.protocol.screen import screen_text
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.trailers import (
    MESSAGE_WIDTH,
    TrailerLine,
    format_block,
    paragraphs,
    parse_paragraph,
    readable_rows,
)
from lorepipe.rewrites.inherit import (
    CarriedRecord,
    Inheritance,
    find_unstated_reverts,
    inherit,
    is_carried,
    make_successor,
    select_for_writing,
)
from lorepipe.rewrites.scopes import RenameTrail
from lorepipe.rewrites.stranded import forget_verdicts
from lorepipe.text import as_utf8, decode_document
from lorepipe.wire import Gap, Notice, Trailer


class Preserved(Struct):
    """What a squash was given."""

    records: list[CarriedRecord]
    """Every record that the squash should hold."""
    written: list[CarriedRecord] = []
    """The records that it lacked, or held without their own paths and origin."""
    notices: list[Notice | Gap] = []
    left_out: set[str] = set()
    """The refs of the records that it should not hold, each of which has a notice."""
    removed: bool = False
    """A message lost its quotation of a record."""


def preserve(
    repo: Repository,
    shas: Sequence[str],
    target: str,
    *,
    exclude: Collection[str] = (),
    only: Collection[str] | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Preserved:
    """Add the records of `shas` to the note of commit `target`. A repeat changes nothing.

    `force` replaces what the note says under the same ids. All else in it always stays.
    """
    squash = CommitSet(repo, [target])
    commit = squash.commits[0]
    others = [sha for sha in shas if sha != commit.sha]
    found = inherit(repo, others, onto=next(iter(commit.parents), None), exclude=exclude, only=only)
    held: dict[str, list[Declaration]] = {}
    for declaration in squash.declarations:
        held.setdefault(declaration.ref, []).append(declaration)
    records, notices = select_for_writing(found, held)
    notices += find_unstated_reverts(found.sources, decode_document(commit.message))
    result = Preserved(records, notices=[*found.notices, *squash.gaps, *notices])
    expired = {record.ref for record in found.reverted if record.latest.id}
    for record in records:
        stated = list(filter(_is_stated, held.get(record.ref, ())))
        if stated and record.ref in expired:
            record = make_successor(record, [t for t in record.content if t.key == "Expires"])
        elif collide(stated):
            named = f"the squash's message says two things under the id of {record.name}"
            record = make_successor(record, [t for t in record.content if t.key != "Record-Id"])
            result.notices.append(Notice("renamed", f"{named}, so {record.ref} takes its place"))
        record.decided_by = None if stated else _find_other_author(record, commit.author)
        if copy := _choose_copy(repo, record, held.get(record.ref, []), result.notices, force):
            result.written.append(copy)
    result.left_out = {d.ref for d in found.sources.declarations} - {r.ref for r in records}
    if result.written and not dry_run:
        add_to_note(repo, commit.sha, result.written, force=force)
    return result


def add_to_note(
    repo: Repository, sha: str, records: Sequence[CarriedRecord], *, force: bool = False
) -> None:
    """Append copies of records to a commit's note. `force` drops those with the same refs."""

    def edit(sha: str, note: bytes | None) -> bytes | None:
        return _extend_note(note or b"", records, force)

    edit_notes(repo, [sha], edit, "Preserve the records of a squash")
    forget_verdicts(repo, [record.ref for record in records])


def is_unrelated(repo: Repository, shas: Sequence[str], target: str) -> bool:
    """Whether `target` changes none of the files of commits that have records to give it.

    Git's list of squashed commits outlives a squash that was undone with `git restore`.
    """
    squash = CommitSet(repo, [target])
    changed = set(squash.paths.get(target, ()))
    # Nearly always the last commit settles it, and the others need not be read twice.
    last = find_paths(repo, read_commits(repo, shas[-1:])).get(shas[-1], ())
    if not changed or not changed.isdisjoint(last):
        return False
    sources = CommitSet(repo, shas)
    if not sources.declarations:
        return False
    trail = RenameTrail.through(sources, next(iter(squash.commits[0].parents), None))
    theirs = {trail.follow(path, sha) for sha, paths in sources.paths.items() for path in paths}
    return changed.isdisjoint(theirs)


def preserve_in_message(
    repo: Repository, found: Inheritance, content: bytes
) -> tuple[bytes, Preserved]:
    """Return the message file with each record once. Prose, footers and comments stay."""
    encoding = repo.config.get("i18n.commitencoding") or "utf-8"
    text = b"".join(as_utf8([content])).decode(encoding, "surrogateescape")
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    records, notices = select_for_writing(found, ())
    notices += find_unstated_reverts(found.sources, text)
    if records and not _stored(text, repo.config)[0].strip():
        detail = "write a subject on the first line, or git takes the first record for one"
        notices.append(Notice("no-subject", detail))
    result = Preserved(records, notices=[*found.notices, *notices])
    unquoted = _drop_quotations(text, [*found.records, *found.reverted], repo.config)
    result.removed = unquoted != text
    text, stated = _add_marks(unquoted, result, repo.config)
    if lacking := [record for record in records if record.ref not in stated]:
        text = _add_records(text, lacking, repo.config)
        result.written += lacking
    MESSAGE_LIMIT.check(len(_stored(text, repo.config)[0].encode()), "the message")
    return text.replace("\n", newline).encode(encoding, "surrogateescape"), result


def format_paragraphs(records: Sequence[CarriedRecord], *, ends_message: bool = True) -> list[str]:
    """Format each record as a paragraph of a message.

    Only a message's last paragraph may lack an id, so the others declare their derived one.
    """
    blocks = []
    for record in records:
        may_be_nameless = ends_message and record is records[-1]
        named = [] if record.latest.id or may_be_nameless else [Trailer("Record-Id", record.ref)]
        blocks.append(format_block([*record.trailers, *named], width=MESSAGE_WIDTH))
    return blocks


def _drop_lines(text: str, starts: Iterable[int]) -> str:
    """Remove the trailers that start on these lines, counted from 1."""
    return _edit_lines(text, dict.fromkeys(starts, ""), {})


def _edit_lines(text: str, replaced: Mapping[int, str], above: Mapping[int, str]) -> str:
    """Replace trailers, folded lines and all, and put text above lines. Texts end in a newline."""
    pieces: list[str] = []
    depth = None
    for number, line in enumerate(text.split("\n"), 1):
        indent = len(line) - len(line.lstrip(" \t"))
        if depth is not None and line.strip() and indent > depth and number not in replaced:
            continue
        depth = indent if number in replaced else None
        pieces += above.get(number, ""), replaced.get(number, f"{line}\n")
    return "".join(pieces).removesuffix("\n")


def _choose_copy(
    repo: Repository,
    record: CarriedRecord,
    held: list[Declaration],
    notices: list[Notice | Gap],
    force: bool,
) -> CarriedRecord | None:
    """Return the copy that the note needs, if any. Two texts under one id withhold both."""
    stated = list(filter(_is_stated, held))
    noted = [d for d in held if d.source == "note"]
    if stated and record.latest.id and not mirrors(stated[0].trailers, record.trailers):
        detail = f"the squash's message has another text for {record.name}, which is kept"
        notices.append(Notice("restated", detail))
        record = replace(record, content=list(filter(is_carried, stated[0].trailers)))
    if stated and find_secrets(format_block(record.content)):
        notices.append(Gap("secret", f"{record.name} was not copied: it holds a secret; revoke it"))
        return None
    if not noted:
        return None if stated and _needs_no_note(repo, record, stated[0]) else record
    if all(_content(d.trailers) == _content(record.trailers) for d in noted):
        return None
    if force:
        return record
    if all(mirrors(d.trailers, record.trailers) for d in noted):
        return None if record.paths <= {p for d in noted if d.scoped for p in d.paths} else record
    detail = f"the squash's note has another text for {record.name}, which is kept"
    notices.append(Notice("restated", f"{detail}; --force replaces it"))
    return None


def _find_other_author(record: CarriedRecord, author: str) -> str | None:
    """Return whose decision a record is, if readers would otherwise credit it to `author`."""
    original = record.latest.author
    if original in (None, author) or values(record.content, "X-Decided-By"):
        return None
    return original if original and screen_text(original) == original else None


def _is_stated(declaration: Declaration) -> bool:
    """Whether the declaration is in a commit message, in a form that git reads."""
    return declaration.source == "commit" and not declaration.recovered


def _needs_no_note(repo: Repository, record: CarriedRecord, stated: Declaration) -> bool:
    """Whether the message has the right paths, and lends the record no new trust."""
    if record.scopes and record.paths != set(stated.paths):
        return False
    if not mirrors(stated.trailers, record.trailers):
        return False
    if values(stated.trailers, "Provenance") != ["authored"]:
        return True
    is_signed = read_trust_policy(repo).is_signed
    return all(
        _is_stated(d)
        and d.author == stated.author
        and values(d.trailers, "Provenance") == ["authored"]
        and (is_signed is None or is_signed(d.sha or ""))
        for d in record.declarations
    )


def _content(trailers: Sequence[Trailer]) -> frozenset[Trailer]:
    return substance(trailers) | {t for t in trailers if t.key in ("X-Scope", "Provenance")}


def _extend_note(note: bytes, records: Sequence[CarriedRecord], force: bool) -> bytes:
    blocks = read_note(decode_document(note)) if note else []
    if force:
        refs = {record.ref for record in records}
        if replaced := [line for block in blocks if block.ref in refs for line in block.lines]:
            note = _drop_lines(decode_document(note), replaced).encode()
    else:
        # Another run may have written these since we looked.
        present = {_content(block.trailers) for block in blocks}
        records = [record for record in records if _content(record.trailers) not in present]
    kept = [note.strip(b"\n") + b"\n"] if note.strip() else []
    text = b"\n".join(kept + [format_block(record.trailers).encode() for record in records])
    MESSAGE_LIMIT.check(len(text), "the note that these records need")
    return text


def _stored(text: str, config: Config) -> tuple[str, list[int]]:
    """Return the message as git will store it, and each line's number in the file."""
    stored = clean_message(text, config)
    return stored.text.encode(errors="replace").decode(), stored.lines


def _read_blocks(text: str, config: Config) -> list[Block]:
    """Read the message's records, with lines numbered as in the file."""
    message, lines = _stored(text, config)
    blocks = read_message(message)
    return [Block(b.trailers, [lines[n - 1] for n in b.lines], b.recovered) for b in blocks]


def _drop_quotations(text: str, records: Sequence[CarriedRecord], config: Config) -> str:
    """Drop the sources' own words where they would compete with the copy that replaces them."""
    originals = {substance(d.trailers) for record in records for d in record.declarations}
    rows = text.split("\n")
    quoted: list[int] = []
    for block in _read_blocks(text, config):
        is_copy = not block.recovered and any(map(is_inherited, block.trailers))
        # With a typed \n, the record shares its line with prose.
        shares_line = block.recovered and any(NEWLINE in rows[line - 1] for line in block.lines)
        if not is_copy and not shares_line and substance(block.trailers) in originals:
            quoted += _own_lines(block, rows)
    return _drop_lines(text, quoted)


def _own_lines(block: Block, rows: Sequence[str]) -> Iterator[int]:
    """Yield the lines of a block's own trailers, whose values may wrap without an indent."""
    for line, trailer in zip(block.lines, block.trailers, strict=True):
        if is_ours(trailer.key):
            yield line
            for number in range(line + 1, len(rows) + 1):
                words = rows[number - 1].strip()
                if not words or number in block.lines or words not in trailer.value:
                    break
                yield number


def _add_marks(text: str, result: Preserved, config: Config) -> tuple[str, Collection[str]]:
    """Add paths and origin to the records that the message states, and return their refs."""
    records = {record.ref: record for record in result.records}
    stated = [b for b in _read_blocks(text, config) if not b.recovered and b.ref in records]
    replaced: dict[int, str] = {}
    above = {}
    for block in stated:
        record = records[block.ref]
        content = {t for t in block.trailers if t.key != "Record-Id"}
        if substance(content) != substance(t for t in record.content if t.key != "Record-Id"):
            detail = f"the message has another text for {record.name}, which is kept"
            result.notices.append(Notice("restated", detail))
        if not set(record.marks) <= content:
            pairs = zip(block.lines, block.trailers, strict=True)
            replaced |= {line: "" for line, trailer in pairs if trailer.key == "Provenance"}
            marks = (t for t in record.marks if t.key == "Provenance" or t not in content)
            above[block.lines[0]] = format_block(marks)
            result.written.append(record)
    return _edit_lines(text, replaced, above), {block.ref for block in stated}


def _add_records(text: str, records: Sequence[CarriedRecord], config: Config) -> str:
    """Add records to the message, keeping its footers in the last paragraph."""
    message, lines = _stored(text, config)
    found = paragraphs(readable_rows(message), has_subject=True)
    footers = parse_paragraph(found[-1]) if found else []
    if not footers:
        return insert_trailers(text, "\n".join(format_paragraphs(records)), config)
    joins = not any(map(_would_alter_record, footers))
    added = "\n".join(format_paragraphs(records, ends_message=joins)) + ("" if joins else "\n")
    return _edit_lines(text, {}, {lines[found[-1][0][0] - 1]: added})


def _would_alter_record(footer: TrailerLine) -> bool:
    key = footer.key
    return bool(is_ours(key) or dialects.protocol_key(key) or intended_key(key))
