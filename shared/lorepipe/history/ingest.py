"""Filling the index: new commits, oldest first and in batches, and then the notes."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from lorepipe.cache import Row, Store
from lorepipe.git import notes
from lorepipe.git.changes import Changes, list_changes, start_changes
from lorepipe.git.commits import (
    Commit,
    read_commits,
    walk,
)
from lorepipe.git.note_refs import list_notes_tips
from lorepipe.git.notes import Versions
from lorepipe.git.repository import GitError, Repository
from lorepipe.git.revisions import list_commits
from lorepipe.history import index
from lorepipe.history.events import PathEvent, find_events
from lorepipe.history.graph import Graph
from lorepipe.history.index import read_declaration
from lorepipe.history.read import (
    declare_message,
    declare_note,
    find_paths,
    find_reverted_copy,
    merge_versions,
    parse_message,
    parse_note,
)
from lorepipe.history.rulings import COLUMNS, toggle
from lorepipe.protocol.fold import only_retires
from lorepipe.protocol.keys import values
from lorepipe.protocol.records import Block, Declaration, RecordAuthor, list_rulings
from lorepipe.protocol.values import may_revert, reverted_commits
from lorepipe.text import decode_document
from lorepipe.wire import Gap

BATCH_SIZE = 4000
_LARGEST_BATCH = 20_000
_TIPS_KEPT = 32
_MAX_WORKERS = 4

_HANDLE_KEYS = frozenset({"Supersedes", "Follows", "Expires", "X-Forbid", "X-Allow"})
_MENTIONING = "SELECT number, body FROM declarations WHERE source = 'commit' AND instr(body, ?)"
_WRITERS = "SELECT author, edit FROM note_writers WHERE sha = ? ORDER BY time, edit"
_ADD_NOTE_GAP = "INSERT INTO gaps VALUES (?, 'note', ?, ?)"
_RULINGS = f"SELECT {COLUMNS} FROM rulings"
_ADD_RULING = """INSERT OR IGNORE INTO rulings VALUES (
    NULL, ?, ?, ?, ?, ?, ?, ?, ?, EXISTS (SELECT 1 FROM rulings WHERE (ref, alternative) = (?4, ?5))
)"""


_Diffed = tuple[list[Commit], Changes | None]
"""None where a partial clone lacks the trees."""


class _Batch(Struct):
    commits: Sequence[Commit]
    declarations: list[Declaration] = []
    events: dict[str, list[PathEvent]] = {}
    gaps: dict[str, Gap] = {}


def ingest(store: Store, repo: Repository, tips: Sequence[str]) -> Iterator[Sequence[Commit]]:
    """Index what `tips` reach, yielding each batch once it is stored. Stopping loses nothing."""
    known = (store.get("tips") or "").split()
    batches = _batched(walk(repo, tips, known))
    if known:
        batches = _without_indexed(Graph(store), batches)
    with closing(_diffed(repo, batches)) as diffed:
        for commits, changed in diffed:
            batch = _read(repo, commits, changed)
            with store.transaction(write=True):
                _save(store, repo, batch)
                store.set("notes read", "no")  # Notes may be waiting for these commits.
                store.set("tips", " ".join([batch.commits[-1].sha, *known[:_TIPS_KEPT]]))
            yield batch.commits


def ingest_notes(store: Store, repo: Repository) -> None:
    """Make the index's notes equal to what the notes refs hold."""
    tips = list_notes_tips(repo)
    known = (store.get("notes") or "").split()
    with store.transaction(write=True):
        if tips != known:
            _follow_refs(store, repo, tips, known)
            store.set("notes", " ".join(tips))
        _read_pending(store, repo)
        store.set("notes read", "yes")


def _batched(commits: Iterator[Commit]) -> Iterator[list[Commit]]:
    """Yield batches that grow as the index does, since each rewrites pages all over it."""
    listed = 0
    while some := list(islice(commits, min(max(BATCH_SIZE, listed // 25), _LARGEST_BATCH))):
        listed += len(some)
        yield some


def _without_indexed(graph: Graph, batches: Iterator[list[Commit]]) -> Iterator[list[Commit]]:
    """Drop the commits that we have. Git may list some: only recent tips are kept."""
    for some in batches:
        indexed = graph.numbers(commit.sha for commit in some)
        if new := [commit for commit in some if commit.sha not in indexed]:
            yield new


def _diffed(repo: Repository, batches: Iterator[list[Commit]]) -> Generator[_Diffed, None, None]:
    """Pair each batch with its changes. For a long history, several gits run ahead of us."""
    first = next(batches, [])
    if len(first) < BATCH_SIZE:
        for commits in filter(None, chain([first], batches)):
            yield commits, repo.if_held(partial(list_changes, repo, _ids(commits)))
        return
    started = ((some, start_changes(repo, _ids(some))) for some in chain([first], batches))
    running = deque(islice(started, min(os.cpu_count() or 1, _MAX_WORKERS)))
    try:
        while running:
            commits, git = running[0]
            listing = repo.if_held(git.output)
            running.popleft()
            running.extend(islice(started, 1))
            yield commits, None if listing is None else Changes(listing)
    finally:
        for _, git in running:
            git.stop()


def _ids(commits: Sequence[Commit]) -> list[str]:
    return [commit.sha for commit in commits]


def _read(repo: Repository, commits: Sequence[Commit], changed: Changes | None) -> _Batch:
    batch = _Batch(commits)
    found: list[tuple[Commit, list[Block]]] = []
    for commit in commits:
        if isinstance(blocks := parse_message(commit), Gap):
            batch.gaps[commit.sha] = blocks
        elif blocks:
            found.append((commit, blocks))
    paths = find_paths(repo, [commit for commit, _ in found], changed)
    for commit, blocks in found:
        batch.declarations += declare_message(commit, blocks, paths.get(commit.sha, ()))
    if changed is None:
        unsure = _ids(commits)
    else:
        batch.events, unsure = find_events(repo, commits, changed)
    batch.gaps = dict.fromkeys(unsure, index.PARTIAL) | batch.gaps
    return batch


def _save(store: Store, repo: Repository, batch: _Batch) -> None:
    graph = Graph(store)
    numbers = graph.add(batch.commits)
    _add_declarations(store, ((numbers[d.sha], d) for d in batch.declarations if d.sha))
    events = (
        (event.path, numbers[sha], event.kind, event.target)
        for sha, listed in batch.events.items()
        for event in listed
    )
    store.run_many("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", events)
    unseen = ((numbers[sha], gap.reason, gap.detail) for sha, gap in batch.gaps.items())
    store.run_many("INSERT INTO gaps VALUES (?, 'commit', ?, ?)", unseen)
    for commit in batch.commits:
        if may_revert(commit.message):
            number = numbers[commit.sha]
            targets = _reverted_by(store, repo, graph, commit, number)
            rows = [(target, number, commit.time) for target in targets]
            store.run_many("INSERT OR IGNORE INTO reverts VALUES (?, ?, ?)", rows)


def _reverted_by(
    store: Store, repo: Repository, graph: Graph, commit: Commit, number: int
) -> Iterable[int]:
    """Yield the commits that a revert undoes: for a merge, all that it brought in."""

    def find_older(subject: str) -> list[str]:
        """List the ancestors with this subject that have records. No others matter."""
        rows = store.run(_MENTIONING, subject.encode(errors="replace"))
        older = (read_declaration(body) for n, body in rows if graph.precedes(n, number))
        return list({d.sha for d in older if d.sha and d.subject == subject})

    for name, kept_parent in reverted_commits(decode_document(commit.message)):
        if target := graph.ancestor_named(name, number):
            kept = kept_parent and graph.ancestor_named(kept_parent, target)
            yield from graph.ancestors(target).without(graph.ancestors(kept)) if kept else [target]
        elif not kept_parent and (moved := find_reverted_copy(repo, commit, find_older)):
            yield from graph.numbers([moved]).values()


def _follow_refs(store: Store, repo: Repository, tips: list[str], known: list[str]) -> None:
    try:
        versions = notes.list_note_versions(repo, tips)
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
    edits = notes.list_edits(repo, tips, known)
    rows = [(bytes.fromhex(sha), edit.time, edit.sha, edit.author) for sha, edit in edits]
    store.run_many("INSERT OR IGNORE INTO note_writers VALUES (?, ?, ?, ?)", rows)
    return edited | {row[0] for row in rows}


def _only_grew(repo: Repository, tips: Sequence[str], known: Sequence[str]) -> bool:
    try:
        return not list_commits(repo, known, tips, limit=1)
    except GitError:
        return False  # An earlier tip has been pruned.


def _update_listing(store: Store, versions: dict[str, Versions], edited: set[bytes]) -> None:
    before = dict(store.run("SELECT sha, versions FROM notes"))
    after = {bytes.fromhex(sha): msgspec.msgpack.encode(note) for sha, note in versions.items()}
    changed = {sha for sha, _ in before.items() ^ after.items()} | edited
    for sha in changed & before.keys():
        _remove_note(store, sha)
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
    versions = {sha.hex(): msgspec.msgpack.decode(note, type=Versions) for sha, _, note in rows}
    texts = merge_versions(repo, versions)
    paths = find_paths(repo, commits)
    declared: list[tuple[int, Declaration]] = []
    for (sha, number, _), commit in zip(rows, commits, strict=True):
        if isinstance(blocks := parse_note(commit.sha, texts[commit.sha]), Gap):
            store.run(_ADD_NOTE_GAP, number, blocks.reason, blocks.detail)
            continue
        writers = [RecordAuthor(*row) for row in store.run(_WRITERS, sha)]
        declarations = declare_note(
            commit,
            blocks,
            paths.get(commit.sha, ()),
            _message_declarations(store, sha),
            author=writers[-1].author if writers else None,
            writers=writers,
        )
        declared += ((number, declaration) for declaration in declarations)
    _add_declarations(store, declared)
    store.run_many("UPDATE notes SET pending = FALSE WHERE sha = ?", (row[:1] for row in rows))


def _add_declarations(store: Store, numbered: Iterable[tuple[int, Declaration]]) -> None:
    (last,) = store.run("SELECT coalesce(max(id), 0) FROM declarations").fetchone()
    rows, handles, rulings = [], [], []
    for row_id, (number, declared) in enumerate(numbered, last + 1):
        sha = bytes.fromhex(declared.sha or "")
        columns = sha, number, declared.time, declared.source, declared.ref, bool(declared.id)
        rows.append((row_id, *columns, msgspec.msgpack.encode(declared)))
        handles += [(kind, name, row_id) for kind, name in _handles(declared)]
        for ruling in list_rulings(declared.ref, declared.trailers):
            rulings.append((row_id, number, declared.time, *astuple(ruling)))
    store.run_many("INSERT INTO declarations VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    store.run_many("INSERT OR IGNORE INTO handles VALUES (?, ?, ?)", handles)
    _add_rulings(store, rulings)


def _remove_note(store: Store, sha: bytes) -> None:
    where = "WHERE sha = ? AND source = 'note'"
    notes = store.run(f"SELECT id, number, body FROM declarations {where}", sha).fetchall()
    for row_id, commit, body in notes:
        handles = ((*handle, row_id) for handle in _handles(read_declaration(body)))
        store.run_many("DELETE FROM handles WHERE (kind, name, declaration) = (?, ?, ?)", handles)
        own = "WHERE number = ? AND declaration = ?"
        toggle(store, store.run(f"{_RULINGS} {own}", commit, row_id))
        store.run(f"DELETE FROM rulings {own}", commit, row_id)
    store.run(f"DELETE FROM declarations {where}", sha)
    number = "(SELECT number FROM commits WHERE sha = ?)"
    store.run(f"DELETE FROM gaps WHERE source = 'note' AND number = {number}", sha)


def _message_declarations(store: Store, sha: bytes) -> list[Declaration]:
    query = "SELECT body FROM declarations WHERE sha = ? AND source = 'commit' ORDER BY id"
    return [read_declaration(body) for (body,) in store.run(query, sha)]


def _add_rulings(store: Store, rows: list[Row]) -> None:
    (last,) = store.run("SELECT coalesce(max(id), 0) FROM rulings").fetchone()
    store.run_many(_ADD_RULING, rows)
    toggle(store, store.run(f"{_RULINGS} WHERE id > ?", last))


def _handles(declaration: Declaration) -> Iterator[tuple[str, str]]:
    yield from (("path", path) for path in declaration.paths)
    yield from ((t.key, t.value) for t in declaration.trailers if t.key in _HANDLE_KEYS)
    if superseded := values(declaration.trailers, "Supersedes"):
        if not declaration.paths:
            yield from (("inherits", ref) for ref in superseded)
        if only_retires(declaration.trailers):
            yield "retires", ""
