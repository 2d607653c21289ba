"""What a repository remembers: the records that some tips reach, as every route reads them.

`Memory` keeps a `View` of the index current, repairs the index under it, and screens its answers.
"""

import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from lorepipe.cache import FAULTS
from lorepipe.errors import LorepipeError
from lorepipe.files import State
from lorepipe.git.note_refs import check_notes_fetched
from lorepipe.git.repository import Repository
from lorepipe.history import index
from lorepipe.history.index import Index, Progress
from lorepipe.history.view import View
from lorepipe.protocol.fold import (
    only_retires,
)
from lorepipe.protocol.records import Declaration, RuledOut
from lorepipe.protocol.screen import screen_all
from lorepipe.protocol.values import ROOT
from lorepipe.wire import Gap, Record

if TYPE_CHECKING:
    from lorepipe.mining.catalog import Catalog

Answer = TypeVar("Answer")

Identity = tuple[str, str | None]


_ATTEMPTS = 6


_MINED_REF = r"r-[0-9a-f]{12}"


class Memory:
    """The records that some tips reach. Lists are newest first, and hold every lifecycle.

    Records come out screened. Declarations and rulings do not, and are never for showing.
    """

    def __init__(
        self,
        index: Index,
        tips: Sequence[str],
        at: float | None = None,
        catalog: "Catalog | None" = None,
    ) -> None:
        self.index = index
        self.repo = index.repo
        self.tips = list(tips)
        self.at = at
        self.catalog = catalog
        """What was mined from history, or None where mining is off."""
        self._view: View | None = None
        self._is_whole = True

    @classmethod
    def open(
        cls,
        repo: Repository,
        *,
        tips: Sequence[str] | None = None,
        at: float | None = None,
        use_index: bool = True,
        progress: Progress | None = None,
        budget: float | None = None,
        mine: bool | None = None,
        mining_progress: Callable[[int, int], None] | None = None,
    ) -> "Memory":
        """Bring the index up to `tips` (default: HEAD), within `budget` seconds if one is given.

        `mine` adds the records that history implies, and defaults to `commitlore.mine`. With a
        budget, only those that were mined before are used.
        """
        if tips is None:
            tips = [repo.head] if repo.head else []
        memory = cls(Index(repo, shared=use_index, progress=progress, budget=budget), tips, at)
        if repo.config.flag("commitlore.mine") if mine is None else mine:
            memory.catalog = memory._mine_while_indexing(mining_progress)
        memory.ask(lambda view: None)
        return memory

    def close(self) -> None:
        """Close the index, as a process that lives on must."""
        self.index.close()

    def seen_from(self, tips: Sequence[str]) -> "Memory":
        """Return the memory of other tips, on the same index."""
        return Memory(self.index, tips, self.at, self.catalog)

    @cached_property
    def gaps(self) -> list[Gap]:
        """What this clone or this run could not see."""
        found = self.ask(View.gaps)
        if not self._is_whole:
            found.append(index.UNFINISHED)
        if self.repo.is_shallow:
            found.append(index.SHALLOW)
        if (gap := check_notes_fetched(self.repo)) and self.ask(View.uses_protocol):
            found.append(gap)
        reasons = {gap.reason for gap in found}
        return (
            found + [g for g in self.catalog.gaps if g.reason not in reasons]
            if self.catalog
            else found
        )

    @property
    def cache_folder(self) -> str | None:
        """Where other caches belong, or None if even the index is not stored."""
        return self.index.folder if self.index.store.path else None

    @property
    def commit_count(self) -> int:
        return self.ask(lambda view: len(view.reach))

    def records(self) -> list[Record]:
        """Return every record, except those that only retire others."""
        return self.for_paths([ROOT])

    def mined(self) -> list[Record]:
        """Return the records that were mined from history."""
        return self._screened(View.mined)

    def for_paths(self, paths: Sequence[str]) -> list[Record]:
        """Return the records declared for files or folders, under any name they have had.

        Routes call `query.records_for_paths`, which adds the records of code that moved in.
        """
        return screen_all([r for r in self._fold_paths(paths) if not only_retires(r.trailers)])

    def retirements(self, paths: Sequence[str] = (ROOT,)) -> list[Record]:
        """Return the records that only retire others, and so are not listed as decisions."""
        if not self.refs_with("retires"):
            return []
        return screen_all([r for r in self._fold_paths(paths) if only_retires(r.trailers)])

    def unsettled(self) -> list[Record]:
        """Return the records that are retired or flagged, or have a dangling reference."""
        return self._screened(View.unsettled)

    def count_records(self) -> int:
        return self.ask(View.count_records)

    def refs(self) -> set[str]:
        return self.ask(View.refs)

    def refs_among(self, refs: Iterable[str]) -> set[str]:
        """Return those of `refs` that name a record."""
        wanted = set(refs)
        return self.ask(lambda view: view.refs_among(wanted))

    def find_mined_refs(self, refs: Iterable[str]) -> set[str]:
        """Return those of `refs` that were ever mined, even if mining is off for this run."""
        if not (wanted := {ref for ref in refs if re.fullmatch(_MINED_REF, ref)}):
            return set()
        # A hook starts no mining in a clone that never asked for any.
        is_unused = not os.path.isdir(State.MINED.under(self.repo.common_dir))
        if self.catalog is None and self.index.is_hurried and is_unused:
            return set()
        catalog = self.catalog or self._read_catalog()
        return wanted.intersection([*catalog.former, *(mined.ref for mined in catalog.records)])

    def refs_with(self, key: str) -> set[str]:
        """Return the refs of the records with a key, which must be one that the index looks up."""
        return self.ask(lambda view: view.refs_with(key))

    def rulings(self) -> list[RuledOut]:
        """Return every ruling that was ever declared, in force or not, in no order."""
        return self.ask(lambda view: view.concordance.rulings())

    def by_refs(self, refs: Iterable[str]) -> list[Record]:
        wanted = set(refs)
        return self._screened(lambda view: view.by_refs(wanted))

    def of_commits(self, shas: Iterable[str]) -> list[Record]:
        """Return the records that these commits, or their notes, declare."""
        wanted = set(shas)
        return self._screened(lambda view: view.of_commits(wanted))

    def declarations(self, refs: Iterable[str]) -> list[Declaration]:
        wanted = set(refs)
        return self.ask(lambda view: view.declarations(wanted))

    def declared_by(self, shas: Iterable[str]) -> list[Declaration]:
        wanted = set(shas)
        return self.ask(lambda view: view.declared_by(wanted))

    def held(self, shas: Iterable[str]) -> set[str]:
        """Return those of `shas` that the tips reach."""
        wanted = [sha for sha in shas if len(sha) in (40, 64)]
        return self.ask(lambda view: view.held(wanted))

    def precedes(self, older: str, newer: str) -> bool:
        return self.ask(lambda view: view.precedes(older, newer))

    def ever_held(self, path: str) -> bool:
        names = self.spellings(path)
        return not path or self.ask(lambda view: any(map(view.renames.ever_held, names)))

    def successors(self, path: str) -> list[str]:
        """Return today's names of a path that has been moved away."""
        return sorted(self.ask(lambda view: view.renames.successors(path)))

    def spellings(self, path: str) -> list[str]:
        """Return `path` as history spells it, which may differ where disks ignore case."""
        if not path or not self.repo.config.flag("core.ignorecase"):
            return [path]
        if self.ask(lambda view: view.renames.ever_held(path)):
            return [path]
        return sorted(self.ask(lambda view: view.renames.spelled_as(path))) or [path]

    def ask(self, question: Callable[[View], Answer]) -> Answer:
        """Answer from one consistent state of the index, repairing it if need be."""
        for _ in range(_ATTEMPTS):
            try:
                view = self._view = self._view or self._look()
                if view and view.store is self.index.store:
                    with view.store.transaction():
                        if view.store.get("build") == view.build:
                            return question(view)
            except FAULTS as fault:
                self.index.recover(fault)
            self._view = None
        raise LorepipeError("the index keeps changing or failing; try --no-index")

    def _mine_while_indexing(self, progress: Callable[[int, int], None] | None) -> "Catalog":
        """Read the catalog in a thread while the index is refreshed. Both mostly wait for git."""
        mined: list[Catalog] = []
        is_indexed = False

        def report(done: int, total: int) -> None:
            if progress and is_indexed:  # One bar at a time.
                progress(done, total)

        def mine() -> None:
            with suppress(Exception):  # The second try below raises it where the caller sees it.
                mined.append(self._read_catalog(report))

        miner = threading.Thread(target=mine, daemon=True)
        miner.start()
        self.ask(lambda view: None)
        is_indexed = True
        miner.join()
        self._view = None  # It was made without the mined records.
        return mined[0] if mined else self._read_catalog(progress)

    def _read_catalog(self, progress: Callable[[int, int], None] | None = None) -> "Catalog":
        from lorepipe.git.revisions import rewind
        from lorepipe.mining.catalog import Catalog, mine, peek

        if self.index.is_hurried:
            return peek(self.repo)
        tips = ([tip for tip in self.tips if tip == self.repo.head] or self.tips)[:1]
        if self.at is not None:
            tips = rewind(self.repo, tips, self.at)
        use_cache = bool(self.index.path)
        return (
            mine(self.repo, tips[0], use_cache=use_cache, progress=progress) if tips else Catalog()
        )

    def _fold_paths(self, paths: Sequence[str]) -> list[Record]:
        names = [name for path in paths for name in self.spellings(path)]
        return self.ask(lambda view: view.for_paths(names, is_hurried=self.index.is_hurried))

    def _screened(self, question: Callable[[View], list[Record]]) -> list[Record]:
        return screen_all(self.ask(question))

    def _look(self) -> View | None:
        reached = self.index.refresh(self.tips)
        self._is_whole = reached == self.tips
        with self.index.store.transaction():
            view = View(
                self.repo,
                self.index.store,
                reached,
                self.at,
                self.catalog.records if self.catalog else (),
            )
            # A rebuild from another branch may have landed since the refresh.
            return view if view.held(reached) == set(reached) else None


def identity(of: Record | Declaration) -> Identity:
    """Return what tells records apart: an id, or else the words and the commit together."""
    return of.ref, None if of.id else of.sha
