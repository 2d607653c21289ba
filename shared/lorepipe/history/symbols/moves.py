"""Brings a file the records of the functions that moved into it from other files.

Every path query comes through here, so both steps are cached: finding the files that a file's
code came from, and finding which of their records came along. The code that parses and follows
symbols is imported only on a miss. A search that runs out of time is paused for a while, so that
a file with decades of records does not slow every query until it is done.
"""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from lorepipe.git.objects import Blobs
from lorepipe.git.repository import GitError
from lorepipe.history.memory import Memory, identity
from lorepipe.history.symbols.facts import Facts, checksum_records, name_tip
from lorepipe.history.view import View
from lorepipe.wire import Notice, Record

_PAUSE = 20  # How many times as long as it ran an unfinished search then rests.

Found = TypeVar("Found")

UNFOLLOWED = Notice(
    "moves-unfollowed",
    "records of functions that moved in from other files may be missing, for lack of time or of old"
    " versions in a partial clone; later queries go on, and --symbols waits",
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
        self._budget = float("inf") if budget is None else round(budget, 1)
        self._deadline = time.monotonic() + (self._budget if budget is None else budget)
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

        def label() -> tuple[dict[int, Labels], bool]:
            from lorepipe.history.symbols.query import label_moved

            return label_moved(self._memory, records, paths, budget=self._seconds)

        key = f"moved {self._tip_name} {checksum_records(self._memory, records)} {paths!a}"
        if (labels := self._facts.get(key, dict[int, Labels])) is None:
            labels = self._attempt(key, dict[int, Labels], label)
            if self.is_complete:
                self._facts.put(key, labels, tip=self._tip_name)
        return [attach_labels(records[position], *its) for position, its in labels.items()]

    def _search(self, path: str, since: str) -> list[str]:
        def search() -> tuple[list[str], bool]:
            if not (self._tip and self._has_changed(path, since)):
                return [], True
            from lorepipe.history.symbols.query import find_origins

            files, is_complete = find_origins(self._memory, path, since, budget=self._seconds)
            return sorted(files), is_complete

        return self._attempt(f"origins {since} {path!a}", list[str], search)

    def _attempt(
        self, key: str, kind: type[Found], work: Callable[[], tuple[Found, bool]]
    ) -> Found:
        """Return what `work` finds, or what it found last time if it is paused.

        A caller with a larger budget than that of the last attempt does not wait for the pause.
        """
        until, budget = self._facts.get(f"paused {key}", tuple[float, float]) or (0, 0)
        started = time.time()
        is_paused = started < until and self._budget <= budget
        if is_paused and (earlier := self._facts.get(f"partial {key}", kind)) is not None:
            self.is_complete = False
            return earlier
        found, is_complete = work()
        if not is_complete:
            self.is_complete = False
            pause = time.time() + _PAUSE * (time.time() - started), self._budget
            self._facts.put(f"paused {key}", pause, tip=self._tip_name)
            self._facts.put(f"partial {key}", found, tip=self._tip_name)
        return found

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
