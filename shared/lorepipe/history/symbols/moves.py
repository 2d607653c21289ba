"""Brings a file the records of the functions that moved into it from other files.

Every path query comes through here, so both steps are cached: finding the files that a file's
code came from, and finding which of their records came along. The code that parses and follows
symbols is imported only on a miss.
"""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from lorepipe.git.objects import Blobs
from lorepipe.git.repository import GitError
from lorepipe.history.memory import Memory, View, identity
from lorepipe.history.symbols.facts import Facts, checksum_records, name_tip
from lorepipe.wire import Notice, Record

UNFOLLOWED = Notice(
    "moves-unfollowed",
    "records of functions that moved in from other files may be missing, for lack of time or of old"
    " versions in a partial clone; run it again, or use --symbols to wait",
)

Labels = tuple[list[str], list[str]]
"""A record's symbols as `path#name`, and the files that have them today."""


class _Origins(NamedTuple):
    """The files that a file's code came from, as far as history was searched."""

    tip: str
    files: list[str]


def moved_in(
    memory: Memory,
    paths: Collection[str],
    own: Sequence[Record],
    *,
    budget: float | None = None,
    report: Callable[[Notice], None] = lambda notice: None,
) -> list[Record]:
    """Return the records, other than `own`, whose symbols are in these files today.

    After `budget` seconds it answers with what it has, and a later call goes on.
    """
    if not (any(paths) and (start := memory.ask(_find_first_declaring_commit))):
        return []
    with closing(_MoveFinder(memory, start, budget)) as finder:
        files = {file for path in filter(None, paths) for file in finder.find_origins(path)}
        known = set(map(identity, own))
        theirs = memory.for_paths(sorted(files)) if files else []
        others = [record for record in theirs if identity(record) not in known]
        moved = finder.select_moved(others, sorted(paths)) if others else []
    if not finder.is_complete:
        report(UNFOLLOWED)
    return moved


def attach_labels(record: Record, symbols: list[str], files: list[str]) -> Record:
    """Set a record's symbols and add their `files`. One whose code lives on is no orphan."""
    flags = [flag for flag in record.flags if not (files and flag == "orphaned")]
    return replace(record, symbols=symbols, paths=sorted({*record.paths, *files}), flags=flags)


class _MoveFinder:
    """Answers from the cache where it can. No move before the commit `start` carries a record."""

    def __init__(self, memory: Memory, start: str, budget: float | None) -> None:
        self.is_complete = True
        self._memory = memory
        self._start = start
        self._deadline = time.monotonic() + (float("inf") if budget is None else budget)
        self._tip, self._tip_name = name_tip(memory)
        self._facts = Facts(memory.cache_folder)
        self._blobs = Blobs(memory.repo)

    def close(self) -> None:
        self._blobs.close()
        self._facts.close()

    def find_origins(self, path: str) -> list[str]:
        """Find the files that this one's code came from, searching only new commits."""
        key = f"origins {self._tip_name.removeprefix(self._tip)} {self._start} {path!a}"
        known = self._facts.get(key, _Origins)
        if known and known.tip == self._tip:
            return known.files
        # Code that has just arrived may have moved before, so then all of history is searched.
        is_behind = known and self._memory.precedes(known.tip, self._tip)
        if known and is_behind and not self._search(path, known.tip):
            files = known.files
        else:
            files = self._search(path, self._start)
        if self._tip and self.is_complete:
            self._facts.put(key, _Origins(self._tip, files))
        return files

    def select_moved(self, records: Sequence[Record], paths: Sequence[str]) -> list[Record]:
        """Keep the records that have a symbol in one of `paths`, with their symbols attached."""
        key = f"moved {self._tip_name} {checksum_records(self._memory, records)} {paths!a}"
        if (labels := self._facts.get(key, dict[int, Labels])) is None:
            from lorepipe.history.symbols.query import label_moved

            labels, is_complete = label_moved(self._memory, records, paths, budget=self._seconds)
            self.is_complete &= is_complete
            if is_complete:
                self._facts.put(key, labels, tip=self._tip_name)
        return [attach_labels(records[position], *label) for position, label in labels.items()]

    def _search(self, path: str, since: str) -> list[str]:
        if not (self._tip and self._has_changed(path, since)):
            return []
        from lorepipe.history.symbols.query import find_origins

        files, is_complete = find_origins(self._memory, path, since, budget=self._seconds)
        self.is_complete &= is_complete
        return sorted(files)

    def _has_changed(self, path: str, since: str) -> bool:
        """Return whether the tip has a file at `path` that differs from that of `since`."""
        try:
            blob = self._blobs.find(self._tip, path)
            return blob is not None and blob != self._blobs.find(since, path)
        except GitError:
            self.is_complete = False
            return False

    @property
    def _seconds(self) -> float:
        return self._deadline - time.monotonic()


def _find_first_declaring_commit(view: View) -> str | None:
    number = view.first_declared()
    return view.graph.sha(number) if number else None
