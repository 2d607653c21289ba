"""Giving a squash commit the records of the commits that it replaces, as a note.

Writing inherited records into the message of a squash that is not yet a commit.

Editing the trailers of a message or note, and no other line of it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.git.message_file import insert_trailers, stored_message
from lorepipe.git.notes import edit_notes
from lorepipe.git.repository import Config, Repository
from lorepipe.history.ingest import paths_of
from lorepipe.history.memory import trust_policy
from lorepipe.history.read import Sources
from lorepipe.protocol import dialects
from lorepipe.protocol.dialects import intended_key
from lorepipe.protocol.fold import collide
from lorepipe.protocol.keys import is_ours, values
from lorepipe.protocol.parse import NEWLINE, read_message, read_note
from lorepipe.protocol.records import Block, Declaration, is_inherited, mirrors, substance
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.trailers import (
    MESSAGE_WIDTH,
    Entry,
    format_block,
    paragraphs,
    parse_paragraph,
    readable_rows,
)
from lorepipe.rewrites.inherit import (
    Heir,
    Inheritance,
    Trail,
    forgotten_reverts,
    inherit,
    is_carried,
    successor,
    with_reverted,
)
from lorepipe.text import as_utf8, decode_document
from lorepipe.wire import Gap, Notice, Trailer


def without_lines(text: str, starts: Iterable[int]) -> str:
    """Drop the trailers that start on these lines, counted from 1."""
    return with_lines(text, dict.fromkeys(starts, ""), {})


def with_lines(text: str, replaced: Mapping[int, str], above: Mapping[int, str]) -> str:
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


class Preserved(Struct):
    heirs: list[Heir]
    """Every record that the squash should hold."""
    written: list[Heir] = []
    """Those that it lacked, or held without their own paths and origin."""
    asides: list[Notice | Gap] = []
    removed: bool = False
    """A message lost its quotation of a record."""


def preserve(
    repo: Repository,
    shas: Sequence[str],
    target: str,
    *,
    exclude: Collection[str] = (),
    force: bool = False,
) -> Preserved:
    """Add to the note of commit `target`. Doing so again changes nothing.

    `force` replaces what the note says under the same ids. All else in it always stays.
    """
    squash = Sources(repo, [target])
    commit = squash.commits[0]
    others = [sha for sha in shas if sha != commit.sha]
    found = inherit(repo, others, onto=next(iter(commit.parents), None), exclude=exclude)
    held: dict[str, list[Declaration]] = {}
    for declaration in squash.declarations:
        held.setdefault(declaration.ref, []).append(declaration)
    heirs, notices = with_reverted(found, held)
    notices += forgotten_reverts(found.sources, decode_document(commit.message))
    result = Preserved(heirs, asides=[*found.asides, *squash.gaps, *notices])
    expired = {heir.ref for heir in found.reverted if heir.latest.id}
    for heir in heirs:
        stated = list(filter(_is_stated, held.get(heir.ref, ())))
        if stated and heir.ref in expired:
            heir = successor(heir, [t for t in heir.said if t.key == "Expires"])
        elif collide(stated):
            named = f"the squash's message says two things under the id of {heir.name}"
            heir = successor(heir, [t for t in heir.said if t.key != "Record-Id"])
            result.asides.append(Notice("renamed", f"{named}, so {heir.ref} takes its place"))
        if copy := _copy_for(repo, heir, held.get(heir.ref, []), result.asides, force):
            result.written.append(copy)

    def edited(sha: str, note: bytes | None) -> bytes | None:
        return _with_heirs(note or b"", result.written, force)

    if result.written:
        edit_notes(repo, [commit.sha], edited, "Preserve the records of a squash")
    return result


def is_unrelated(repo: Repository, shas: Sequence[str], target: str) -> bool:
    """Whether `target` changes none of the files of commits that have records to give it.

    Git's list of squashed commits outlives a squash that was undone with `git restore`.
    """
    squash = Sources(repo, [target])
    changed = set(squash.paths.get(target, ()))
    # Nearly always the last commit settles it, and the others need not be read twice.
    last = paths_of(repo, read_commits(repo, shas[-1:])).get(shas[-1], ())
    if not changed or not changed.isdisjoint(last):
        return False
    sources = Sources(repo, shas)
    if not sources.declarations:
        return False
    trail = Trail(sources, next(iter(squash.commits[0].parents), None))
    theirs = {trail.follow(path, sha) for sha, paths in sources.paths.items() for path in paths}
    return changed.isdisjoint(theirs)


def _copy_for(
    repo: Repository, heir: Heir, held: list[Declaration], asides: list[Notice | Gap], force: bool
) -> Heir | None:
    """What the note lacks of this record. A second text under one id would withhold both."""
    stated = list(filter(_is_stated, held))
    noted = [d for d in held if d.source == "note"]
    if stated and heir.latest.id and not mirrors(stated[0].trailers, heir.trailers):
        detail = f"the squash's message has another text for {heir.name}, and that one stands"
        asides.append(Notice("restated", detail))
        heir = replace(heir, said=list(filter(is_carried, stated[0].trailers)))
    if stated and find_secrets(format_block(heir.said)):
        asides.append(Gap("secret", f"{heir.name} was not copied: it holds a secret; revoke it"))
        return None
    if not noted:
        return None if stated and _needs_no_note(repo, heir, stated[0]) else heir
    if all(_content(d.trailers) == _content(heir.trailers) for d in noted):
        return None
    if force:
        return heir
    if all(mirrors(d.trailers, heir.trailers) for d in noted):
        return None if heir.paths <= {p for d in noted if d.scoped for p in d.paths} else heir
    detail = f"the squash's note has another text for {heir.name}, and that one stands"
    asides.append(Notice("restated", f"{detail}; --force replaces it"))
    return None


def _is_stated(declaration: Declaration) -> bool:
    return declaration.source == "commit" and not declaration.recovered


def _needs_no_note(repo: Repository, heir: Heir, stated: Declaration) -> bool:
    """The message has the right paths, and lends the record no trust that it lacked."""
    if heir.scopes and heir.paths != set(stated.paths):
        return False
    if not mirrors(stated.trailers, heir.trailers):
        return False
    if values(stated.trailers, "Provenance") != ["authored"]:
        return True
    is_signed = trust_policy(repo).is_signed
    return all(
        _is_stated(d)
        and d.author == stated.author
        and values(d.trailers, "Provenance") == ["authored"]
        and (is_signed is None or is_signed(d.sha or ""))
        for d in heir.declarations
    )


def _content(trailers: Sequence[Trailer]) -> frozenset[Trailer]:
    return substance(trailers) | {t for t in trailers if t.key in ("X-Scope", "Provenance")}


def _with_heirs(note: bytes, heirs: Sequence[Heir], force: bool) -> bytes:
    blocks = read_note(decode_document(note)) if note else []
    if force:
        refs = {heir.ref for heir in heirs}
        if replaced := [line for block in blocks if block.ref in refs for line in block.lines]:
            note = without_lines(decode_document(note), replaced).encode()
    else:
        # Another run may have written these since we looked.
        present = {_content(block.trailers) for block in blocks}
        heirs = [heir for heir in heirs if _content(heir.trailers) not in present]
    kept = [note.strip(b"\n") + b"\n"] if note.strip() else []
    text = b"\n".join(kept + [format_block(heir.trailers).encode() for heir in heirs])
    MESSAGE_LIMIT.check(len(text), "the note that these records need")
    return text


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
