"""The one query that every route uses: what a repository remembers."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history import gaps
from lorepipe.history.index import FAULTS, Index, Progress
from lorepipe.history.view import View
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.rulings import Ruling
from lorepipe.protocol.screening import screen_all
from lorepipe.wire import Gap, Record

Answer = TypeVar("Answer")

_ATTEMPTS = 6


class Memory:
    """The records that some tips reach. Lists are newest first, and hold every lifecycle.

    Records come out screened. Declarations and rulings do not, and are never for showing.
    """

    def __init__(self, index: Index, tips: Sequence[str], at: float | None = None) -> None:
        self.index = index
        self.repo = index.repo
        self.tips = list(tips)
        self.at = at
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
    ) -> "Memory":
        """Bring the index up to `tips` (default: HEAD), within `budget` seconds if one is given."""
        if tips is None:
            tips = [repo.head] if repo.head else []
        memory = cls(Index(repo, shared=use_index, progress=progress, budget=budget), tips, at)
        memory.ask(lambda view: None)
        return memory

    def close(self) -> None:
        """A process that lives on, such as the server, must close what it opens."""
        self.index.store.close()

    def seen_from(self, tips: Sequence[str]) -> "Memory":
        return Memory(self.index, tips, self.at)

    @cached_property
    def gaps(self) -> list[Gap]:
        found = self.ask(View.gaps)
        if not self._is_whole:
            found.append(gaps.UNFINISHED)
        if self.repo.is_shallow:
            found.append(gaps.SHALLOW)
        if (gap := gaps.unfetched_notes(self.repo)) and self.ask(View.uses_protocol):
            found.append(gap)
        return found

    @property
    def commit_count(self) -> int:
        return self.ask(lambda view: len(view.reach))

    def records(self) -> list[Record]:
        return self._screened(View.records)

    def for_paths(self, paths: Sequence[str]) -> list[Record]:
        """The records of files or folders, named from the root, under any name they have had."""
        names = [name for path in paths for name in self.spellings(path)]
        return self._screened(lambda view: view.for_paths(names))

    def unsettled(self) -> list[Record]:
        """Every record that is retired, is flagged, or refers to one that is not there."""
        return self._screened(View.unsettled)

    def count_records(self) -> int:
        return self.ask(View.count_records)

    def refs(self) -> set[str]:
        return self.ask(View.refs)

    def refs_among(self, refs: Iterable[str]) -> set[str]:
        """Those of `refs` that name a record."""
        wanted = set(refs)
        return self.ask(lambda view: view.refs_among(wanted))

    def refs_with(self, key: str) -> set[str]:
        """For the few keys that the index has handles for."""
        return self.ask(lambda view: view.refs_with(key))

    def rulings(self) -> list[Ruling]:
        """Every ruling that was ever declared, in no order, whether or not it is in force."""
        return self.ask(lambda view: view.concordance.rulings())

    def by_refs(self, refs: Iterable[str]) -> list[Record]:
        wanted = set(refs)
        return self._screened(lambda view: view.by_refs(wanted))

    def of_commits(self, shas: Iterable[str]) -> list[Record]:
        """The records that these commits, or their notes, declare."""
        wanted = set(shas)
        return self._screened(lambda view: view.of_commits(wanted))

    def declarations(self, refs: Iterable[str]) -> list[Declaration]:
        wanted = set(refs)
        return self.ask(lambda view: view.declarations(wanted))

    def declared_by(self, shas: Iterable[str]) -> list[Declaration]:
        wanted = set(shas)
        return self.ask(lambda view: view.declared_by(wanted))

    def held(self, shas: Iterable[str]) -> set[str]:
        """Those of `shas` that the tips reach."""
        wanted = [sha for sha in shas if len(sha) in (40, 64)]
        return self.ask(lambda view: view.held(wanted))

    def precedes(self, older: str, newer: str) -> bool:
        return self.ask(lambda view: view.precedes(older, newer))

    def ever_held(self, path: str) -> bool:
        names = self.spellings(path)
        return not path or self.ask(lambda view: any(map(view.renames.ever_held, names)))

    def successors(self, path: str) -> list[str]:
        """Today's names of a path that has been moved away."""
        return sorted(self.ask(lambda view: view.renames.successors(path)))

    def spellings(self, path: str) -> list[str]:
        """`path` as history spells it, which on a case-blind disk may differ."""
        if not path or not self.repo.config.flag("core.ignorecase"):
            return [path]
        if self.ask(lambda view: view.renames.ever_held(path)):
            return [path]
        return sorted(self.ask(lambda view: view.renames.spelled_as(path))) or [path]

    def ask(self, question: Callable[[View], Answer]) -> Answer:
        """Answer from one consistent state of the index, healing it if need be."""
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

    def _screened(self, question: Callable[[View], list[Record]]) -> list[Record]:
        return screen_all(self.ask(question))

    def _look(self) -> View | None:
        reached = self.index.refresh(self.tips)
        self._is_whole = reached == self.tips
        with self.index.store.transaction():
            view = View(self.repo, self.index.store, reached, self.at)
            # A rebuild from another branch may have landed since the refresh.
            return view if view.held(reached) == set(reached) else None
