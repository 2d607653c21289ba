"""What a repository remembers: the index as some tips see it, folded into records.

`View` answers from one state of the index. `Memory` keeps a view current, repairs the index under
it, and screens what comes out.
"""

import functools
import os
import re
import time
import zlib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from lorepipe.cache import FAULTS, Row, Store
from lorepipe.errors import LINE_LIMIT, LorepipeError
from lorepipe.files import State
from lorepipe.git.note_refs import check_notes_fetched
from lorepipe.git.repository import Repository
from lorepipe.history import index
from lorepipe.history.graph import Graph, NumberSpan, Reach, find_trunk_commits
from lorepipe.history.index import PARTIAL, Index, Progress, read_declaration
from lorepipe.history.renames import Orphans, Renames, inside
from lorepipe.protocol.fold import (
    Ancestry,
    Fold,
    Lineage,
    TrustPolicy,
    inherit_paths,
    only_retires,
    referred_to,
    undone,
)
from lorepipe.protocol.records import Declaration, RuledOut
from lorepipe.protocol.screen import screen_all
from lorepipe.protocol.values import ROOT, overlapping, with_folders
from lorepipe.wire import Gap, Record

if TYPE_CHECKING:
    from lorepipe.history.rulings import Concordance
    from lorepipe.mining.catalog import Catalog
    from lorepipe.mining.records import Mined

Answer = TypeVar("Answer")

Identity = tuple[str, str | None]


_ATTEMPTS = 6

_MANY_COMMITS = 5000

_MANY_PATHS, _SOME_PATHS = 1000, 256
_MINED_REF = r"r-[0-9a-f]{12}"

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

_DECISIONS = """SELECT number, ref, named FROM declarations WHERE number >= ? AND number < ?
    AND id NOT IN (SELECT declaration FROM handles WHERE kind = 'retires')"""


class View:
    """The index as some tips see it at some moment.

    Commit numbers differ between builds of the index, so no answer may depend on them.
    """

    def __init__(
        self,
        repo: Repository,
        store: Store,
        tips: Sequence[str],
        at: float | None = None,
        mined: Sequence["Mined"] = (),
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
        self._commits_asked = 0
        self._numbers |= self.graph.numbers({record.sha for record in mined})
        self._mined = {m.ref: m for m in mined if self.sees(self._numbers.get(m.sha, 0), m.time)}

    @property
    def notes(self) -> str:
        """Differs whenever the declarations of a commit may: by the notes, or by what was mined."""
        mined = zlib.crc32(msgspec.msgpack.encode(self._declare_mined(self._mined)))
        return f"{self.store.get('notes') or ''} {mined:x}"

    def records(self) -> list[Record]:
        declarations = self._decode(self.store.run(_BODIES)) + self._declare_mined(self._mined)
        return self._fold(declarations, declarations)

    def refs(self) -> set[str]:
        return self._refs(self.store.run(_REFS)) | self._mined.keys()

    def refs_among(self, refs: Collection[str]) -> set[str]:
        written = self._refs(self.store.among(f"{_REFS} WHERE ref IN ({{}})", refs))
        return written | (self._mined.keys() & refs)

    def mined(self) -> list[Record]:
        return self.by_refs(self._mined)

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
        refs = self._refs(self.store.run(_UNSETTLED)) | self._mined.keys()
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
        return len({key for key, _ in self._list_decisions()}) + len(self._mined)

    def count_tiers(self) -> Counter[str | None]:
        """Count written records by tier. Only an id on both sides of trunk needs folding."""
        tiers: dict[tuple[str, int | None], set[str | None]] = {}
        for key, number in self._list_decisions():
            tiers.setdefault(key, set()).add(self._tier(number))
        mixed = self.by_refs({ref for (ref, _), found in tiers.items() if len(found) > 1})
        plain = [tier for found in tiers.values() if len(found) == 1 for tier in found]
        return Counter([*plain, *(record.tier for record in mixed)])

    def by_refs(self, refs: Collection[str]) -> list[Record]:
        return self._fold(self.declarations(refs), self._find_superseding(refs))

    def declarations(self, refs: Collection[str]) -> list[Declaration]:
        written = self._decode(self.store.among(f"{_BODIES} WHERE ref IN ({{}})", refs))
        return written + self._declare_mined(ref for ref in self._mined if ref in refs)

    def declared_by(self, shas: Collection[str]) -> list[Declaration]:
        rows = self.store.among(f"{_BODIES} {_OF_COMMITS}", self._keep_declaring(shas))
        return self._decode(rows) + self._declare_mined(self._find_mined(shas))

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
            for mined in self._mined.values():
                yield self._numbers[mined.sha], mined.time, msgspec.msgpack.encode(mined.declare())
        for span in spans or ():
            yield from self.store.run(f"{query} WHERE number >= ? AND number < ?", *span)
        if after_id is not None:
            yield from self.store.run(f"{query} WHERE id > ?", after_id)

    def of_commits(self, shas: Collection[str]) -> list[Record]:
        rows = self.store.among(f"{_REFS} {_OF_COMMITS}", self._keep_declaring(shas))
        records = self.by_refs(self._refs(rows).union(self._find_mined(shas)))
        return [record for record in records if record.id or record.sha in shas]

    def for_paths(self, paths: Collection[str], *, is_hurried: bool = False) -> list[Record]:
        """Fold the records of some paths. If hurried, one of very many paths lists only some."""
        if ROOT in paths:
            return self.records()
        wanted = {name for path in paths for name in (path, *self.renames.successors(path))}
        names = self.renames.former_names(wanted)
        refs = self._find_covering(names)
        declarations = self.declarations(refs)
        for declared in declarations:
            if is_hurried and len(declared.paths) > _MANY_PATHS:
                declared.paths = _sample_paths(declared.paths, names)
        records = self._fold(declarations, self._find_superseding(refs), wanted)
        concerns = overlapping(wanted)
        return [record for record in records if any(map(concerns, record.paths))]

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

    def _find_covering(self, names: set[str]) -> set[str]:
        """Return the refs declared at, around or inside some names, and those that inherit."""
        rows = self.store.among(f"{_REFS} {_NAMED}", with_folders(names), "path")
        for name in names:
            rows += self.store.run(f"{_REFS} {_NAMED_BETWEEN}", "path", *inside(name))
        concerns = overlapping(names)
        refs = self._refs(rows)
        refs.update(ref for ref, mined in self._mined.items() if any(map(concerns, mined.paths)))
        found = refs
        while found := self.refs_naming("inherits", found) - refs:
            refs |= found
        return refs

    def _keep_declaring(self, shas: Collection[str]) -> Iterable[bytes]:
        """Encode ids for a query. Once a long log has been asked about, drop those with no rows."""
        self._commits_asked += len(shas)
        is_long = self._commits_asked > _MANY_COMMITS
        return map(bytes.fromhex, self._declaring.intersection(shas) if is_long else shas)

    @cached_property
    def _declaring(self) -> set[str]:
        return {sha.hex() for (sha,) in self.store.run("SELECT sha FROM declarations")}

    def _find_superseding(self, refs: Collection[str]) -> list[Declaration]:
        return self._decode(self.store.among(f"{_BODIES} {_NAMED}", refs, "Supersedes"))

    def _find_mined(self, shas: Collection[str]) -> set[str]:
        return {ref for ref, mined in self._mined.items() if mined.sha in shas}

    def _declare_mined(self, refs: Iterable[str]) -> list[Declaration]:
        return [self._mined[ref].declare() for ref in sorted(refs)]

    def _list_decisions(self) -> list[tuple[tuple[str, int | None], int]]:
        """Pair what tells each record apart with each commit that declares it, reading no body."""
        rows = [row for span in self.reach.spans for row in self.store.run(_DECISIONS, *span)]
        ids = {ref for _, ref, named in rows if named}
        return [((ref, None if ref in ids else number), number) for number, ref, _ in rows]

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
        """Fold declarations, newest first. `asked` are the paths that led to them, if any did."""
        former = self._follow_renames(declarations)
        fold = Fold(
            now=time.time() if self._at is None else self._at,
            ancestry=Ancestry(self.precedes, self._related, self._trace),
            reverted=self._reverted({d.sha or "" for d in (*declarations, *superseding)}),
            policy=self._policy,
        )
        records = fold.records(declarations, superseding)
        inherit_paths(records, self._look_up_renamed)
        for record in self._orphaned(records, former, asked):
            record.flags.append("orphaned")
        for record in records:
            record.tier = self._tier(self._numbers[record.sha or ""])
            if len(record.paths) > _MANY_PATHS:
                record.paths = _fit_in_a_line(record.paths)
            if mined := self._mined.get(record.ref):
                _label_mined(record, mined)
        return sort_newest_first(records)

    def _follow_renames(self, declarations: list[Declaration]) -> dict[str, set[str]]:
        """Give paths today's names. Returns, by ref, the declared names that were moved."""
        follow = self.renames.follow
        moved = self.renames.moved({path for declared in declarations for path in declared.paths})
        former: dict[str, set[str]] = {}
        for declared in declarations if moved else ():
            # A decision document is read at the tip, so its paths have today's names already.
            mined = None if declared.id else self._mined.get(declared.ref)
            if (left := moved.intersection(declared.paths)) and not (mined and mined.document):
                former.setdefault(declared.ref, set()).update(left)
                number = self._numbers[declared.sha or ""]
                declared.paths = sorted({new for p in declared.paths for new in follow(p, number)})
        return former

    def _look_up_renamed(self, refs: set[str]) -> list[Declaration]:
        declarations = self.declarations(refs)
        self._follow_renames(declarations)
        return declarations

    def _trace(self, shas: Collection[str]) -> Lineage:
        traced = self.graph.trace(self._numbers[sha] for sha in shas)
        return {sha: traced[self._numbers[sha]] for sha in shas}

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
            memory.catalog = memory._read_catalog(mining_progress)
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


def sort_newest_first(records: Iterable[Record]) -> list[Record]:
    """Sort records by their commits' dates. One commit's stay in the order that it gives them."""
    return sorted(records, key=_recency, reverse=True)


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


def _label_mined(record: Record, mined: "Mined") -> None:
    """Mining has judged whether the record holds, and a reverted change's files are often gone."""
    record.origin, record.document = mined.origin, mined.document
    record.flags = [flag for flag in record.flags if flag not in ("reverted", "orphaned")]
    if mined.is_retired and record.id is None:
        record.lifecycle = "superseded"


def _sample_paths(paths: list[str], names: set[str]) -> list[str]:
    """Cut a long, sorted list of paths to its first few and those that concern `names`."""
    kept = set(paths[:_SOME_PATHS])
    for name in with_folders(names):
        kept.update(paths[bisect_left(paths, name) : bisect_right(paths, name)])
    for name in names:
        start, stop = (bisect_left(paths, bound) for bound in inside(name))
        kept.update(paths[start : min(stop, start + _SOME_PATHS)])
    return sorted(kept)


def _fit_in_a_line(paths: list[str]) -> list[str]:
    """Replace the deepest paths with their folders until the next tool can read the record."""
    while len(msgspec.json.encode(paths)) > LINE_LIMIT.size * 3 // 4:
        depth = max(path.count("/") for path in paths)
        paths = sorted({"/".join(path.split("/")[:depth]) for path in paths})
    return paths


def _recency(record: Record) -> tuple[str, str, bool]:
    return record.committed_at or "", record.sha or "", record.source == "commit"
