"""What a repository remembers: the index as some tips see it, folded into records.

`View` answers from one state of the index. `Memory` keeps a view current, repairs the index under
it, and screens what comes out.
"""

import functools
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeVar

from lorepipe.cache import FAULTS, Row, Store
from lorepipe.errors import LorepipeError
from lorepipe.git.note_refs import check_notes_fetched
from lorepipe.git.repository import Repository
from lorepipe.history import index
from lorepipe.history.graph import Graph, NumberSpan, Reach, find_trunk_commits
from lorepipe.history.index import PARTIAL, Index, Progress, read_declaration
from lorepipe.history.renames import Orphans, Renames, inside
from lorepipe.protocol.fold import Ancestry, Fold, TrustPolicy, referred_to, undone
from lorepipe.protocol.records import Declaration, RuledOut
from lorepipe.protocol.screen import screen_all
from lorepipe.protocol.values import ROOT, overlapping, with_folders
from lorepipe.wire import Gap, Record

if TYPE_CHECKING:
    from lorepipe.history.rulings import Concordance

Answer = TypeVar("Answer")

Identity = tuple[str, str | None]


_ATTEMPTS = 6

_BODIES = "SELECT id, number, time, body FROM declarations"
_REFS = "SELECT number, time, ref FROM declarations"
_OF_COMMITS = "WHERE sha IN ({})"
_BY_HANDLE = "WHERE id IN (SELECT declaration FROM handles WHERE kind = ? AND {})"
# A union, since with OR every declaration would be read.
_UNSETTLED = f"""{_REFS} WHERE id IN (
    SELECT declaration FROM handles WHERE kind IN ('Supersedes', 'Follows', 'Expires')
    UNION SELECT id FROM declarations WHERE ref IN (
        SELECT name FROM handles WHERE kind = 'Supersedes'
        UNION SELECT ref FROM declarations GROUP BY ref HAVING count(*) > 1
    )
    UNION SELECT id FROM reverts CROSS JOIN commits ON commits.number = target
        CROSS JOIN declarations USING (sha)
)"""
_NAMED = _BY_HANDLE.format("name IN ({})")
_NAMED_BETWEEN = _BY_HANDLE.format("name >= ? AND name < ?")


class View:
    """The index as some tips see it at some moment.

    Commit numbers differ between builds of the index, so no answer may depend on them.
    """

    def __init__(
        self, repo: Repository, store: Store, tips: Sequence[str], at: float | None = None
    ) -> None:
        self._repo = repo
        self.store = store
        self.build = store.get("build")
        self.graph = Graph(store)
        self._numbers = self.graph.numbers(tips)
        self.reach = self.graph.reach(self._numbers.values())
        self.renames = Renames(store, self.graph, self.reach)
        self._tips = self.graph.heads(self._numbers)
        self.orphans = Orphans(repo, self._tips, store, self.reach, self.renames)
        self._policy = read_trust_policy(repo)
        self._at = at

    @property
    def notes(self) -> str:
        """The tips of the notes refs that were read. It differs whenever a note may."""
        return self.store.get("notes") or ""

    def records(self) -> list[Record]:
        declarations = self._decode(self.store.run(_BODIES))
        return self._fold(declarations, declarations)

    def refs(self) -> set[str]:
        return self._refs(self.store.run(_REFS))

    def refs_among(self, refs: Iterable[str]) -> set[str]:
        return self._refs(self.store.among(f"{_REFS} WHERE ref IN ({{}})", refs))

    def refs_with(self, key: str) -> set[str]:
        return self._refs(self.store.run(f"{_REFS} {_BY_HANDLE.format('TRUE')}", key))

    def refs_naming(self, key: str, names: Iterable[str]) -> set[str]:
        return self._refs(self.store.among(f"{_REFS} {_NAMED}", names, key))

    @cached_property
    def concordance(self) -> "Concordance":
        from lorepipe.history.rulings import Concordance

        return Concordance(self.store, self.reach, self._at)

    def unsettled(self) -> list[Record]:
        """Return the records that are retired or flagged, or have a dangling reference."""
        refs = self._refs(self.store.run(_UNSETTLED))
        records = self.by_refs(refs | (self._earlier or self).orphans.candidates())
        wanted = {ref for record in records for ref in referred_to(record)}
        missing = wanted - self.refs_among(wanted - refs) - refs
        return [
            record
            for record in records
            if record.lifecycle != "active"
            or record.flags
            or not missing.isdisjoint(referred_to(record))
        ]

    def count_records(self) -> int:
        rows = self.store.run("SELECT number, ref, named FROM declarations")
        return len({(ref, None if named else n) for n, ref, named in rows if n in self.reach})

    def count_tiers(self) -> Counter[str | None]:
        """Count records by tier. Only an id declared on both sides of trunk needs folding."""
        tiers: dict[tuple[str, int | None], set[str | None]] = {}
        for n, ref, named in self.store.run("SELECT number, ref, named FROM declarations"):
            if n in self.reach:
                tiers.setdefault((ref, None if named else n), set()).add(self._tier(n))
        mixed = self.by_refs({ref for (ref, _), found in tiers.items() if len(found) > 1})
        plain = Counter(tier for found in tiers.values() if len(found) == 1 for tier in found)
        return plain + Counter(record.tier for record in mixed if record.id)

    def by_refs(self, refs: Collection[str], asked: Collection[str] = ()) -> list[Record]:
        """Fold the records with these refs. `asked` are the paths that led to them, if any."""
        superseding = self._decode(self.store.among(f"{_BODIES} {_NAMED}", refs, "Supersedes"))
        return self._fold(self.declarations(refs), superseding, asked)

    def declarations(self, refs: Collection[str]) -> list[Declaration]:
        return self._decode(self.store.among(f"{_BODIES} WHERE ref IN ({{}})", refs))

    def declared_by(self, shas: Iterable[str]) -> list[Declaration]:
        return self._decode(self.store.among(f"{_BODIES} {_OF_COMMITS}", map(bytes.fromhex, shas)))

    def first_declared(self) -> int | None:
        """Return the number of the earliest commit that declares anything."""
        rows = self.store.run("SELECT number FROM declarations ORDER BY number")
        return next((number for (number,) in rows if number in self.reach), None)

    def last_declaration_id(self) -> int:
        """Return the id of the latest row. It only grows while `build` and `notes` are the same."""
        return int(self.store.run("SELECT coalesce(max(id), 0) FROM declarations").fetchone()[0])

    def encoded_declarations(
        self, spans: Iterable[NumberSpan] | None = None, after_id: int | None = None
    ) -> Iterator[Row]:
        """Yield the number, time and body of declarations, whether or not this view `sees` them.

        With no arguments, all of them. Otherwise those of these commits, and those added since.
        """
        query = "SELECT number, time, body FROM declarations"
        if spans is None and after_id is None:
            yield from self.store.run(query)
        for span in spans or ():
            yield from self.store.run(f"{query} WHERE number >= ? AND number < ?", *span)
        if after_id is not None:
            yield from self.store.run(f"{query} WHERE id > ?", after_id)

    def of_commits(self, shas: Collection[str]) -> list[Record]:
        refs = self._refs(self.store.among(f"{_REFS} {_OF_COMMITS}", map(bytes.fromhex, shas)))
        return [record for record in self.by_refs(refs) if record.id or record.sha in shas]

    def for_paths(self, paths: Collection[str]) -> list[Record]:
        if ROOT in paths:
            return self.records()
        wanted = {name for path in paths for name in (path, *self.renames.successors(path))}
        names = self.renames.former_names(wanted)
        rows = self.store.among(f"{_REFS} {_NAMED}", with_folders(names), "path")
        for name in names:
            rows += self.store.run(f"{_REFS} {_NAMED_BETWEEN}", "path", *inside(name))
        concerns = overlapping(wanted)
        return [r for r in self.by_refs(self._refs(rows), wanted) if any(map(concerns, r.paths))]

    def held(self, shas: Iterable[str]) -> set[str]:
        return {sha for sha, number in self.graph.numbers(shas).items() if number in self.reach}

    def precedes(self, older: str, newer: str) -> bool:
        if older not in self._numbers or newer not in self._numbers:
            self._numbers |= self.graph.numbers([older, newer])
        first, second = self._numbers.get(older), self._numbers.get(newer)
        return bool(first and second and self.graph.precedes(first, second))

    def gaps(self) -> list[Gap]:
        rows = self.store.run("SELECT number, reason, detail FROM gaps")
        seen = {(reason, detail) for number, reason, detail in rows if number in self.reach}
        if self.store.get("notes lacking"):
            seen.add((PARTIAL.reason, PARTIAL.detail))
        return [Gap(*gap) for gap in sorted(seen)]

    def uses_protocol(self) -> bool:
        """Whether any record is in the protocol's own form. Dialects have no notes."""
        rows = self.store.run("SELECT number, body FROM declarations ORDER BY id DESC")
        return any(n in self.reach and not read_declaration(body).recovered for n, body in rows)

    def sees(self, number: int, committed: int) -> bool:
        """Whether this view includes a commit with this number and time."""
        return number in self.reach and (self._at is None or committed <= self._at)

    def _refs(self, rows: Iterable[Row]) -> set[str]:
        return {ref for number, committed, ref in rows if self.sees(number, committed)}

    def _decode(self, rows: Iterable[Row]) -> list[Declaration]:
        declarations = []
        for _, number, committed, body in sorted(set(rows)):
            if self.sees(number, committed):
                declaration = read_declaration(body)
                self._numbers[declaration.sha or ""] = number
                declarations.append(declaration)
        return declarations

    def _fold(
        self,
        declarations: list[Declaration],
        superseding: list[Declaration],
        asked: Collection[str] = (),
    ) -> list[Record]:
        follow = self.renames.follow
        moved = self.renames.moved({path for declared in declarations for path in declared.paths})
        former: dict[str, set[str]] = {}
        for declared in declarations:
            if left := moved.intersection(declared.paths):
                former.setdefault(declared.ref, set()).update(left)
                number = self._numbers[declared.sha or ""]
                declared.paths = sorted({new for p in declared.paths for new in follow(p, number)})
        fold = Fold(
            now=time.time() if self._at is None else self._at,
            ancestry=Ancestry(self.precedes, self._related),
            reverted=self._reverted({d.sha or "" for d in (*declarations, *superseding)}),
            policy=self._policy,
        )
        records = fold.records(declarations, superseding)
        for record in self._orphaned(records, former, asked):
            record.flags.append("orphaned")
        for record in records:
            record.tier = self._tier(self._numbers[record.sha or ""])
        # Stable, so one commit's records stay in the order in which it states them.
        return sorted(records, key=_recency, reverse=True)

    def _orphaned(
        self, records: list[Record], former: dict[str, set[str]], asked: Collection[str]
    ) -> list[Record]:
        if not self._earlier:
            return self.orphans.among(records, former, asked)
        then = self._earlier.by_refs({record.ref for record in records})
        orphans = {(record.ref, record.sha) for record in then if "orphaned" in record.flags}
        return [record for record in records if (record.ref, record.sha) in orphans]

    @cached_property
    def _earlier(self) -> "View | None":
        """The view from where the tips stood at our moment, with files under their names then."""
        if self._at is None:
            return None
        from lorepipe.git.revisions import rewind

        tips = rewind(self._repo, self._tips, self._at)
        return None if tips == self._tips else View(self._repo, self.store, tips)

    def _tier(self, number: int) -> Literal["branch", "trunk"] | None:
        if self._trunk is None:
            return None
        return "trunk" if number in self._trunk else "branch"

    @cached_property
    def _trunk(self) -> Reach | None:
        return find_trunk_commits(self._repo, self.graph, self._tips)

    def _related(self, one: str, other: str) -> bool:
        ancestors = self.graph.ancestors
        return ancestors(self._numbers[one]).meets(ancestors(self._numbers[other]))

    def _reverted(self, shas: set[str]) -> set[str]:
        query = "SELECT target, number, time FROM reverts WHERE target IN ({})"
        reverts: dict[int, set[int]] = {}
        pending = {self._numbers[sha] for sha in shas}
        while pending:
            rows = [row for row in self.store.among(query, pending) if self.sees(*row[1:])]
            for target, number, _ in rows:
                reverts.setdefault(target, set()).add(number)
            pending = {number for _, number, _ in rows} - reverts.keys()
        numbers = undone(reverts)
        return {sha for sha in shas if self._numbers[sha] in numbers}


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
        """Close the index, as a process that lives on must."""
        self.index.close()

    def seen_from(self, tips: Sequence[str]) -> "Memory":
        """Return the memory of other tips, on the same index."""
        return Memory(self.index, tips, self.at)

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
        return found

    @property
    def cache_folder(self) -> str | None:
        """Where other caches belong, or None if even the index is not stored."""
        return self.index.folder if self.index.store.path else None

    @property
    def commit_count(self) -> int:
        return self.ask(lambda view: len(view.reach))

    def records(self) -> list[Record]:
        return self._screened(View.records)

    def for_paths(self, paths: Sequence[str]) -> list[Record]:
        """Return the records declared for files or folders, under any name they have had.

        Routes call `query.records_for_paths`, which adds the records of code that moved in.
        """
        names = [name for path in paths for name in self.spellings(path)]
        return self._screened(lambda view: view.for_paths(names))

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

    def _screened(self, question: Callable[[View], list[Record]]) -> list[Record]:
        return screen_all(self.ask(question))

    def _look(self) -> View | None:
        reached = self.index.refresh(self.tips)
        self._is_whole = reached == self.tips
        with self.index.store.transaction():
            view = View(self.repo, self.index.store, reached, self.at)
            # A rebuild from another branch may have landed since the refresh.
            return view if view.held(reached) == set(reached) else None


def identity(of: Record | Declaration) -> Identity:
    """Return what tells records apart: an id, or else the words and the commit together."""
    return of.ref, None if of.id else of.sha


def read_trust_policy(repo: Repository) -> TrustPolicy:
    """Read whom a repository trusts from its git config."""
    authors = frozenset(repo.config.all("commitlore.trustedauthor"))
    if not repo.config.flag("commitlore.requiresigneddirective"):
        return TrustPolicy(authors)
    from lorepipe.git.commits import list_signers

    signers = set(filter(None, repo.config.all("commitlore.trustedsigner")))

    # Never cached in the index: keys expire and are revoked.
    @functools.cache
    def is_signed(sha: str) -> bool:
        return bool(signers) and not signers.isdisjoint(list_signers(repo, sha))

    return TrustPolicy(authors, is_signed)


def _recency(record: Record) -> tuple[str, str, bool]:
    return record.committed_at or "", record.sha or "", record.source == "commit"
