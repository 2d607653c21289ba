"""The index as seen from some tips at some moment: what they reach, folded into records."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal

from lorepipe.git.repository import Repository
from lorepipe.history.concordance import Concordance
from lorepipe.history.facts import read_declaration
from lorepipe.history.gaps import PARTIAL
from lorepipe.history.graph import Graph, Reach
from lorepipe.history.orphans import Orphans
from lorepipe.history.policy import trust_policy
from lorepipe.history.renames import Renames, inside
from lorepipe.history.store import Row, Store
from lorepipe.history.tiers import settled
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.lifecycle import Fold, referred_to, undone
from lorepipe.protocol.redeclaration import Ancestry
from lorepipe.protocol.scope import ROOT, overlapping, with_folders
from lorepipe.wire import Gap, Record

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
    """Commit numbers differ between builds of the index, so no answer may depend on them."""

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
        self._policy = trust_policy(repo)
        self._at = at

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
    def concordance(self) -> Concordance:
        return Concordance(self.store, self.reach, self._at)

    def unsettled(self) -> list[Record]:
        """The records that are retired or flagged, or refer to nothing. Few need folding."""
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
        """Only an id declared on both sides of trunk needs folding to tell its tier."""
        tiers: dict[tuple[str, int | None], set[str | None]] = {}
        for n, ref, named in self.store.run("SELECT number, ref, named FROM declarations"):
            if n in self.reach:
                tiers.setdefault((ref, None if named else n), set()).add(self._tier(n))
        mixed = self.by_refs({ref for (ref, _), found in tiers.items() if len(found) > 1})
        plain = Counter(tier for found in tiers.values() if len(found) == 1 for tier in found)
        return plain + Counter(record.tier for record in mixed if record.id)

    def by_refs(self, refs: Collection[str], asked: Collection[str] = ()) -> list[Record]:
        """`asked` are the paths that led to these refs, if any did."""
        superseding = self._decode(self.store.among(f"{_BODIES} {_NAMED}", refs, "Supersedes"))
        return self._fold(self.declarations(refs), superseding, asked)

    def declarations(self, refs: Collection[str]) -> list[Declaration]:
        return self._decode(self.store.among(f"{_BODIES} WHERE ref IN ({{}})", refs))

    def declared_by(self, shas: Iterable[str]) -> list[Declaration]:
        return self._decode(self.store.among(f"{_BODIES} {_OF_COMMITS}", map(bytes.fromhex, shas)))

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
        """Dialects have no notes, so records recovered from them are no sign of any."""
        rows = self.store.run("SELECT number, body FROM declarations ORDER BY id DESC")
        return any(n in self.reach and not read_declaration(body).recovered for n, body in rows)

    def sees(self, number: int, committed: int) -> bool:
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
        last = ("rev-list", "-1", "--first-parent", f"--min-age={max(int(self._at), 0)}")
        tips = [sha for tip in self._tips for sha in self._repo.text(*last, tip, "--").split()]
        return None if tips == self._tips else View(self._repo, self.store, tips)

    def _tier(self, number: int) -> Literal["branch", "trunk"] | None:
        if self._trunk is None:
            return None
        return "trunk" if number in self._trunk else "branch"

    @cached_property
    def _trunk(self) -> Reach | None:
        return settled(self._repo, self.graph, self._tips)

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


def _recency(record: Record) -> tuple[str, str, bool]:
    return record.committed_at or "", record.sha or "", record.source == "commit"
