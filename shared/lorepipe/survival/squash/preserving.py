"""Giving a squash commit the records of the commits that it replaces, as a note."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.git.note_writer import edit_notes
from lorepipe.git.repository import Repository
from lorepipe.history.ingest import paths_of
from lorepipe.history.policy import trust_policy
from lorepipe.protocol.block import mirrors, substance
from lorepipe.protocol.canonical import format_block
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.messages import read_note
from lorepipe.protocol.redeclaration import collide
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.vocabulary import values
from lorepipe.survival.inheritance.blocks import inherit, is_carried
from lorepipe.survival.inheritance.heirs import Heir
from lorepipe.survival.inheritance.paths import Trail
from lorepipe.survival.inheritance.sources import Sources
from lorepipe.survival.inheritance.standing import forgotten_reverts, successor, with_reverted
from lorepipe.survival.squash.text import without_lines
from lorepipe.wire import Gap, Notice, Trailer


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
