"""Mines a tip, going on from the nearest of its first parents that was mined before."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import chain

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from lorepipe.files import LockBusyError, locked
from lorepipe.git.commits import Commit
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_commits
from lorepipe.mining import decisions, manifests
from lorepipe.mining.catalog import Catalog, Progress, Shelf
from lorepipe.mining.code import Clue
from lorepipe.mining.decisions import Decisions
from lorepipe.mining.dependencies import Dependencies, ManifestReader
from lorepipe.mining.records import Mined
from lorepipe.mining.removals import find_removals, may_rule_out
from lorepipe.mining.reverts import Reverts, may_concern
from lorepipe.mining.span import CommitSpan, Files
from lorepipe.wire import Gap

_PATHS_OF_INTEREST = re.compile(manifests.PATH_HINT + b"|" + decisions.PATH_HINT)
_FARTHEST_BASE = 5000
_MISSING_KEPT = 3
_SHALLOW = Gap("shallow-clone", "older commits are not in this clone; run git fetch --unshallow")

_TREELESS = Gap(
    "missing-tree", "this clone lacks the trees that mining needs; clone without a filter"
)


class _State(Struct):
    """All that is known at a tip. It is the same whichever tips were mined on the way."""

    depth: int = 0
    reverts: Reverts = field(default_factory=Reverts)
    dependencies: Dependencies = field(default_factory=Dependencies)
    decisions: Decisions = field(default_factory=Decisions)
    removals: list[Clue] = []
    missing: set[str] = set()


def mine_tip(repo: Repository, tip: str, shelf: Shelf | None, progress: Progress | None) -> Catalog:
    """Mine a tip, and store the result if there is a shelf."""
    base, state = _find_base(repo, tip, shelf) if shelf else (None, _State())
    if shelf and base == tip and (catalog := shelf.read_catalog(tip)):
        return catalog
    span = CommitSpan(repo, tip, base, state.depth, _is_wanted)
    with closing(span.files):
        catalog = repo.if_held(lambda: _advance(state, span, progress))
    stored = msgspec.msgpack.encode(state) if catalog else b""
    # With no state stored, the next run tries again.
    catalog = catalog or Catalog(gaps=[_TREELESS], missing=[tip])
    if shelf:
        shelf.store(tip, catalog, stored)
    return catalog


def _find_base(repo: Repository, tip: str, shelf: Shelf) -> tuple[str | None, _State]:
    stored = set(shelf.list_tips())
    line = list_commits(repo, [tip], first_parent=True, limit=_FARTHEST_BASE) if stored else []
    for base in filter(stored.__contains__, line):
        with suppress(OSError, ValueError), closing(Files(repo, tip)) as files:
            state = msgspec.msgpack.decode(shelf.read_state(base), type=_State)
            if not any(map(files.has, sorted(state.missing)[:_MISSING_KEPT])):
                return base, state
    return None, _State()


def _is_wanted(commit: Commit) -> bool:
    return may_concern(commit) or may_rule_out(commit)


def _advance(state: _State, span: CommitSpan, progress: Progress | None) -> Catalog:
    # Git lists the changes of every step while we read the reverts.
    pool = ThreadPoolExecutor(1)
    try:
        batches = span.list_step_changes(_PATHS_OF_INTEREST, pool)
        report = progress or (lambda done, total: None)
        report(0, len(span.steps))
        state.reverts.advance(span)
        state.removals += find_removals(span)
        reader = ManifestReader(span.files)
        for done, (step, changed) in enumerate(chain.from_iterable(batches), 1):
            if files := [change for change in changed if not change.is_submodule]:
                state.dependencies.take(span, reader, step, files)
                state.decisions.take(span, step, files)
                report(done, len(span.steps))
        report(len(span.steps), len(span.steps))
    finally:
        pool.shutdown(cancel_futures=True)
    state.depth += len(span.steps)
    return _list_findings(state, span)


def _list_findings(state: _State, span: CommitSpan) -> Catalog:
    catalog, clues = Catalog(), list(state.removals)

    def add(record: Mined, clue: Clue, has_returned: bool) -> None:
        clues.append(clue)
        if has_returned:
            clue.returned = record
            catalog.former.append(record.ref)
        else:
            catalog.records.append(record)

    for revert, fingerprint, has_returned in state.reverts.judge(span.files):
        record = revert.record
        clue = Clue(record.ref, record.sha, fingerprint, relanded_by=revert.relanded_by)
        add(record, clue, has_returned)
    for drop, has_returned in state.dependencies.judge():
        later = (
            new for old in drop.record.paths for new in state.dependencies.list_successors(old)
        )
        record = replace(drop.record, paths=sorted({*drop.record.paths, *later}))
        clue = Clue(record.ref, record.sha, package=drop.key, is_deliberate=drop.is_named)
        add(record, clue, has_returned)
    for found in state.decisions.judge(span):
        if isinstance(found, Gap):
            catalog.gaps.append(found)
        elif found.trailers:
            catalog.records.append(found)
    catalog.former += state.decisions.former
    state.missing |= span.files.missing
    catalog.records.sort(key=lambda record: (-record.time, record.sha, record.ref))
    catalog.gaps += [*state.dependencies.list_gaps(), *_list_clone_gaps(span.repo, state.missing)]
    catalog.missing = sorted(state.missing)[:_MISSING_KEPT]
    catalog.clues = Raw(msgspec.msgpack.encode(sorted(clues, key=lambda c: (c.sha, c.ref))))
    return catalog


def _list_clone_gaps(repo: Repository, missing: set[str]) -> list[Gap]:
    gaps = [_SHALLOW] if repo.is_shallow else []
    if missing:
        detail = f"this clone lacks files that mining needs, such as the blob {min(missing)[:12]}"
        gaps.append(Gap("missing-blob", f"{detail}; fetch them, or clone without a filter"))
    return gaps


def _mine_in_background(directory: str) -> None:
    """Mine HEAD for a hook that could not wait, unless another process is doing so."""
    repo = Repository(directory, inherit_location=False)
    shelf = Shelf(repo)
    with suppress(LockBusyError), locked(shelf.lock, timeout=1):
        if hasattr(os, "nice"):
            os.nice(10)
        if repo.head:
            mine_tip(repo, repo.head, shelf, None)


if __name__ == "__main__":
    _mine_in_background(sys.argv[1])
