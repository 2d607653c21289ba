"""Reading new commits into the index, oldest first, in batches that each stand alone."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from msgspec import Struct

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git import trees
from lorepipe.git.commits import Commit, walk
from lorepipe.git.process import GitError
from lorepipe.git.ranges import shallow_edge
from lorepipe.git.repository import Repository
from lorepipe.git.trees import Changes
from lorepipe.history import gaps
from lorepipe.history.events import Event, find_events
from lorepipe.history.facts import add_declarations
from lorepipe.history.graph import Graph
from lorepipe.history.moved_reverts import moved_target
from lorepipe.history.store import Store
from lorepipe.protocol.block import Block
from lorepipe.protocol.declaration import Declaration, Writer, declare
from lorepipe.protocol.messages import may_hold_record, read_message, subject_of
from lorepipe.protocol.reverts import may_revert, reverted_commits
from lorepipe.wire import Gap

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
        for commits, changes in diffed:
            batch = _read(repo, commits, changes)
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
            batch.gaps[commit.sha] = gaps.oversized(commit.sha, "commit")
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
    batch.gaps = dict.fromkeys(unsure, gaps.PARTIAL) | batch.gaps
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
