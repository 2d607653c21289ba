"""One state of the index as some tips see it, with its declarations folded into records."""

import functools
import time
import zlib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import msgspec

from lorepipe.cache import Row, Store
from lorepipe.errors import LINE_LIMIT
from lorepipe.git.repository import Repository
from lorepipe.history.graph import Graph, NumberSpan, Reach, find_trunk_commits
from lorepipe.history.index import PARTIAL, read_declaration
from lorepipe.history.renames import Orphans, Renames, inside
from lorepipe.protocol.fold import (
    Ancestry,
    Fold,
    Lineage,
    TrustPolicy,
    inherit_paths,
    referred_to,
    undone,
)
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.values import ROOT, overlapping, with_folders
from lorepipe.wire import Gap, Record

if TYPE_CHECKING:
    from lorepipe.history.rulings import Concordance
    from lorepipe.mining.records import Mined

_MANY_PATHS, _SOME_PATHS = 1000, 256
_MANY_COMMITS = 5000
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
        if refs and not self._earlier:
            self.orphans.expect(wanted)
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
                today = {new for path in left for new in follow(path, number)}
                declared.paths = sorted(today.union(set(declared.paths) - left))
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


def sort_newest_first(records: Iterable[Record]) -> list[Record]:
    """Sort records by their commits' dates. One commit's stay in the order that it gives them."""
    return sorted(records, key=_recency, reverse=True)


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
