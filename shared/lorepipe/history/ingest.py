"""Reading new commits into the index, oldest first, in batches that each stand alone.

Keeping the index's notes equal to the notes refs.

Finding what a revert undoes, when a rebase or a pick has given that commit another id.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import msgspec
from msgspec import Struct

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git import changes as trees
from lorepipe.git import notes
from lorepipe.git.changes import Changes, changes
from lorepipe.git.commits import (
    Commit,
    existing_commits,
    read_blobs,
    read_commits,
    shallow_edge,
    walk,
)
from lorepipe.git.notes import Versions
from lorepipe.git.repository import Git, GitError, Repository
from lorepipe.history import index
from lorepipe.history.graph import Graph
from lorepipe.history.renames import Event, find_events
from lorepipe.history.rulings import add_declarations, message_declarations, remove_note
from lorepipe.history.store import Row, Store
from lorepipe.protocol.parse import (
    may_hold_record,
    merge_blocks,
    read_message,
    read_note,
    subject_of,
)
from lorepipe.protocol.records import Block, Declaration, Writer, declare, extend_nameless
from lorepipe.protocol.values import may_revert, reverted_commits, reverted_subject
from lorepipe.text import decode_document
from lorepipe.wire import Gap

_SEARCHED = 250


def current_name(git: Git, revert: Commit, name: str) -> str:
    """What `revert` calls `name`, as its own history knows that commit."""
    unreached = ("rev-list", "--max-count=1", name, f"^{revert.sha}", "--")
    is_ancestor = existing_commits(git, [name]) and not git.run(*unreached)
    return name if is_ancestor else moved_target(git, revert) or name


def moved_target(git: Git, revert: Commit) -> str | None:
    """The one recent ancestor with the quoted subject, if the revert changes only its files."""
    subject = reverted_subject(subject_of(decode_document(revert.message)))
    if not subject or not revert.parents:
        return None
    listing = ("rev-list", f"--max-count={_SEARCHED}", "--no-merges", "--format=%H %s")
    rows = (row.partition(" ") for row in git.text(*listing, *revert.parents, "--").split("\n"))
    namesakes = [sha for sha, _, said in rows if said == subject and sha != "commit"]
    if len(namesakes) != 1:
        return None
    try:
        both = changes(git, [*namesakes, revert.sha])
    except GitError:
        return None  # A partial clone may lack the trees.
    done, undone = ({change.path for change in both.of(sha)} for sha in (*namesakes, revert.sha))
    return namesakes[0] if undone <= done else None


BATCH_SIZE = 4000
_LARGEST_BATCH = 20_000
_TIPS_KEPT = 32
_MAX_WORKERS = 4

Answer = TypeVar("Answer")
_Diffed = tuple[list[Commit], Changes | None]
"""None where a partial clone lacks the trees."""


class _Batch(Struct):
    commits: Sequence[Commit]
    declarations: list[Declaration] = []
    events: dict[str, list[Event]] = {}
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
                store.set("settled", "no")  # Notes may be waiting for these commits.
                store.set("tips", " ".join([batch.commits[-1].sha, *known[:_TIPS_KEPT]]))
            yield batch.commits


def paths_of(
    repo: Repository, commits: Sequence[Commit], changes: Changes | None = None
) -> dict[str, list[str]]:
    """What each commit's records cover, where this clone can tell."""
    # At the edge of a shallow clone, every file looks new.
    edge = shallow_edge(repo)
    inner = [commit for commit in commits if commit.sha not in edge]
    return _if_held(repo, lambda: trees.covered_paths(repo, inner, changes)) or {}


def _batched(commits: Iterator[Commit]) -> Iterator[list[Commit]]:
    """Each batch rewrites pages all over the index, so batches grow as the index does."""
    listed = 0
    while some := list(islice(commits, min(max(BATCH_SIZE, listed // 25), _LARGEST_BATCH))):
        listed += len(some)
        yield some


def _without_indexed(graph: Graph, batches: Iterator[list[Commit]]) -> Iterator[list[Commit]]:
    """Only the latest tips are remembered, so git may list commits that we have."""
    for some in batches:
        indexed = graph.numbers(commit.sha for commit in some)
        if new := [commit for commit in some if commit.sha not in indexed]:
            yield new


def _diffed(repo: Repository, batches: Iterator[list[Commit]]) -> Generator[_Diffed, None, None]:
    """Diffing is most of the work, so when there is much of it several gits run ahead of us."""
    first = next(batches, [])
    if len(first) < BATCH_SIZE:
        for commits in filter(None, chain([first], batches)):
            yield commits, _if_held(repo, partial(trees.changes, repo, _ids(commits)))
        return
    started = ((some, trees.start_changes(repo, _ids(some))) for some in chain([first], batches))
    running = deque(islice(started, min(os.cpu_count() or 1, _MAX_WORKERS)))
    try:
        while running:
            commits, git = running[0]
            listing = _if_held(repo, git.output)
            running.popleft()
            running.extend(islice(started, 1))
            yield commits, None if listing is None else Changes(listing)
    finally:
        for _, git in running:
            git.stop()


def _ids(commits: Sequence[Commit]) -> list[str]:
    return [commit.sha for commit in commits]


def _if_held(repo: Repository, ask: Callable[[], Answer]) -> Answer | None:
    """None where a partial clone lacks what git needs."""
    try:
        return ask()
    except GitError:
        if not repo.is_partial:
            raise
        return None


def _read(repo: Repository, commits: Sequence[Commit], changes: Changes | None) -> _Batch:
    batch = _Batch(commits)
    found: list[tuple[Commit, str, list[Block]]] = []
    for commit in commits:
        if len(commit.message) > MESSAGE_LIMIT.size:
            batch.gaps[commit.sha] = index.oversized(commit.sha, "commit")
        elif may_hold_record(commit.message):
            message = decode_document(commit.message)
            if blocks := read_message(message):
                found.append((commit, subject_of(message), blocks))
    paths = paths_of(repo, [commit for commit, _, _ in found], changes)
    batch.declarations = [
        declare(
            block,
            sha=commit.sha,
            author=commit.author,
            time=commit.time,
            subject=subject,
            paths=paths.get(commit.sha, ()),
            writers=[Writer(commit.author, commit.sha)],
        )
        for commit, subject, blocks in found
        for block in blocks
    ]
    if changes is None:
        unsure = _ids(commits)
    else:
        batch.events, unsure = find_events(repo, commits, changes)
    batch.gaps = dict.fromkeys(unsure, index.PARTIAL) | batch.gaps
    return batch


def _save(store: Store, repo: Repository, batch: _Batch) -> None:
    graph = Graph(store)
    numbers = graph.add(batch.commits)
    add_declarations(store, ((numbers[d.sha], d) for d in batch.declarations if d.sha))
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
            targets = _reverted_by(repo, graph, commit, number)
            rows = [(target, number, commit.time) for target in targets]
            store.run_many("INSERT OR IGNORE INTO reverts VALUES (?, ?, ?)", rows)


def _reverted_by(repo: Repository, graph: Graph, commit: Commit, number: int) -> Iterable[int]:
    """Reverting a merge undoes every commit that the merge brought in."""
    for name, kept_parent in reverted_commits(decode_document(commit.message)):
        if target := graph.ancestor_named(name, number):
            kept = kept_parent and graph.ancestor_named(kept_parent, target)
            yield from graph.ancestors(target).without(graph.ancestors(kept)) if kept else [target]
        elif not kept_parent and (moved := moved_target(repo, commit)):
            yield from graph.numbers([moved]).values()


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
        return index.PARTIAL
    if any(len(blobs[blob]) > MESSAGE_LIMIT.size for blob in _blobs_of(note)):
        return index.oversized(sha, "note")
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
