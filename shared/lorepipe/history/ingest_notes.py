"""Keeping the index's notes equal to the notes refs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git import notes
from lorepipe.git.commits import Commit, read_blobs, read_commits
from lorepipe.git.notes import Versions
from lorepipe.git.process import GitError
from lorepipe.git.repository import Repository
from lorepipe.history import gaps
from lorepipe.history.facts import add_declarations, message_declarations, remove_note
from lorepipe.history.ingest import BATCH_SIZE, paths_of
from lorepipe.history.store import Row, Store
from lorepipe.protocol.block import Block
from lorepipe.protocol.declaration import Declaration, Writer, declare, extend_nameless
from lorepipe.protocol.messages import read_note, subject_of
from lorepipe.protocol.note_merge import merge_blocks
from lorepipe.wire import Gap


def ingest_notes(store: Store, repo: Repository) -> None:
    tips = notes.notes_tips(repo)
    known = (store.get("notes") or "").split()
    with store.transaction(write=True):
        if tips != known:
            _follow_refs(store, repo, tips, known)
            store.set("notes", " ".join(tips))
        _read_pending(store, repo)
        store.set("settled", "yes")


def _follow_refs(store: Store, repo: Repository, tips: list[str], known: list[str]) -> None:
    try:
        versions = notes.note_versions(repo, tips)
        edited = _update_writers(store, repo, tips, [] if store.get("notes lacking") else known)
    except GitError:
        if not repo.is_partial:
            raise
        _update_listing(store, {}, set())
        store.set("notes lacking", "yes")
    else:
        _update_listing(store, versions, edited)
        store.set("notes lacking", "")


def _update_writers(
    store: Store, repo: Repository, tips: Sequence[str], known: Sequence[str]
) -> set[bytes]:
    """Record who edited which note since `known`. Returns the notes whose writers changed."""
    edited = set()
    if not known or not _only_grew(repo, tips, known):
        edited = {sha for (sha,) in store.run("SELECT sha FROM note_writers")}
        store.run("DELETE FROM note_writers")
        known = ()
    edits = notes.edits(repo, tips, known)
    rows = [(bytes.fromhex(sha), edit.time, edit.sha, edit.author) for sha, edit in edits]
    store.run_many("INSERT OR IGNORE INTO note_writers VALUES (?, ?, ?, ?)", rows)
    return edited | {row[0] for row in rows}


def _only_grew(repo: Repository, tips: Sequence[str], known: Sequence[str]) -> bool:
    try:
        return not repo.run("rev-list", "--max-count=1", *known, "--not", *tips, "--")
    except GitError:
        return False  # An earlier tip has been pruned.


def _update_listing(store: Store, versions: dict[str, Versions], edited: set[bytes]) -> None:
    before = dict(store.run("SELECT sha, versions FROM notes"))
    after = {bytes.fromhex(sha): msgspec.msgpack.encode(note) for sha, note in versions.items()}
    changed = {sha for sha, _ in before.items() ^ after.items()} | edited
    for sha in changed & before.keys():
        remove_note(store, sha)
    store.run_many("DELETE FROM notes WHERE sha = ?", ((sha,) for sha in changed))
    rows = ((sha, after[sha]) for sha in changed & after.keys())
    store.run_many("INSERT INTO notes VALUES (?, ?, TRUE)", rows)


def _read_pending(store: Store, repo: Repository) -> None:
    query = "SELECT sha, number, versions FROM notes CROSS JOIN commits USING (sha) WHERE pending"
    # In the order of history, git finds most of the trees that it compares in its cache.
    pending = iter(store.run(f"{query} ORDER BY number").fetchall())
    while rows := list(islice(pending, BATCH_SIZE)):
        _read_notes(store, repo, rows)


def _read_notes(store: Store, repo: Repository, rows: Sequence[Row]) -> None:
    commits = read_commits(repo, [sha.hex() for sha, _, _ in rows])
    versions = [msgspec.msgpack.decode(encoded, type=Versions) for _, _, encoded in rows]
    blobs = _available_blobs(repo, {blob for note in versions for blob in _blobs_of(note)})
    paths = paths_of(repo, commits)
    declared: list[tuple[int, Declaration]] = []
    for (_, number, _), commit, note in zip(rows, commits, versions, strict=True):
        if gap := _unreadable(commit.sha, note, blobs):
            store.run("INSERT INTO gaps VALUES (?, 'note', ?, ?)", number, gap.reason, gap.detail)
        else:
            found = _declarations(store, commit, _blocks(note, blobs), paths.get(commit.sha, ()))
            declared += ((number, declaration) for declaration in found)
    add_declarations(store, declared)
    store.run_many("UPDATE notes SET pending = FALSE WHERE sha = ?", (row[:1] for row in rows))


def _blobs_of(note: Versions) -> list[str]:
    return [blob for pair in ([note.ours], *note.incoming) for blob in pair if blob]


def _available_blobs(repo: Repository, wanted: set[str]) -> dict[str, bytes]:
    if wanted and repo.is_partial:
        # Asking for an object that the clone lacks would be fatal, so ask which those are.
        tips = notes.notes_tips(repo)
        listing = repo.text("rev-list", "--objects", "--missing=print", *tips, "--").split()
        wanted = wanted - {name[1:] for name in listing if name.startswith("?")}
    return read_blobs(repo, list(wanted))


def _unreadable(sha: str, note: Versions, blobs: dict[str, bytes]) -> Gap | None:
    if any(blob not in blobs for blob in _blobs_of(note)):
        return gaps.PARTIAL
    if any(len(blobs[blob]) > MESSAGE_LIMIT.size for blob in _blobs_of(note)):
        return gaps.oversized(sha, "note")
    return None


def _blocks(note: Versions, blobs: dict[str, bytes]) -> list[Block]:
    def read(blob: str | None) -> list[Block]:
        return read_note(decode_document(blobs[blob])) if blob else []

    blocks = read(note.ours)
    for base, theirs in note.incoming:
        blocks = merge_blocks(read(base), blocks, read(theirs))
    return blocks


def _declarations(
    store: Store, commit: Commit, blocks: Iterable[Block], paths: Sequence[str]
) -> Iterator[Declaration]:
    query = "SELECT author, edit FROM note_writers WHERE sha = ? ORDER BY time, edit"
    sha = bytes.fromhex(commit.sha)
    writers = [Writer(*row) for row in store.run(query, sha)]
    in_message = message_declarations(store, sha)
    for block in blocks:
        declaration = declare(
            block,
            sha=commit.sha,
            author=writers[-1].author if writers else None,
            time=commit.time,
            subject=subject_of(decode_document(commit.message)),
            source="note",
            paths=paths,
            writers=writers,
        )
        extend_nameless(declaration, in_message)
        yield declaration
