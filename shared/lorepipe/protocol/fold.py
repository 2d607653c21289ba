"""Folds declarations into records, working out each one's lifecycle, flags and trust.

An id that was declared more than once becomes one record. Screening may block it afterwards.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cmp_to_key, reduce
from itertools import accumulate, combinations, pairwise, product
from operator import or_
from typing import TypeVar

from msgspec import Struct, field

from lorepipe.protocol.keys import REFERENCE_KEYS, SINGLE_KEYS, is_ours, values
from lorepipe.protocol.records import Declaration, RecordAuthor, extend_nameless, mirrors, substance
from lorepipe.protocol.screen import screen_all
from lorepipe.protocol.values import end_of_day, format_instant
from lorepipe.wire import Record, Trailer, Trust

Relation = Callable[[str, str], bool]

Lineage = dict[str | None, tuple[int, int]]
"""For each of some commits, a bit of its own, and the bits of those of them that precede it."""

_CAPS_AT_CLAIM = frozenset({"recovered", "reverted"})

_NO_DECISION = frozenset(
    {"Supersedes", "Record-Id", "Provenance", "CommitLore-Version"}
    | {"X-Scope", "X-Because", "X-Decided-By"}
)

CommitName = TypeVar("CommitName")


def _never(one: str, other: str) -> bool:
    return False


class Ancestry(Struct):
    """What is known of how commits relate. By default, nothing."""

    precedes: Relation = _never
    """The first is a proper ancestor of the second."""
    related: Relation = _never
    """They share an ancestor."""
    trace: Callable[[Collection[str]], Lineage] | None = None
    """Gives a lineage at once, where asking `precedes` about every pair can be spared."""

    def find_lineage(self, declarations: Iterable[Declaration]) -> Lineage:
        """Work out which of the declarations' commits precede which."""
        shas = list(dict.fromkeys(d.sha for d in declarations if d.sha))
        lineage = self.trace(shas) if self.trace and len(shas) > 1 else self._compare(shas)
        return lineage | {None: (0, 0)}

    def concurrent(self, one: Declaration, other: Declaration) -> bool:
        """Return whether either could be the later one, given that neither precedes the other."""
        if not one.sha or not other.sha or one.sha == other.sha:
            return False
        return one.time == other.time or self.related(one.sha, other.sha)

    def _compare(self, shas: list[str]) -> Lineage:
        def order(one: str, other: str) -> int:
            return -self.precedes(one, other)

        shas.sort(key=cmp_to_key(order))
        bits = {sha: 1 << place for place, sha in enumerate(shas)}
        # Most often they lie on one line of history, which spares asking about every pair.
        if all(self.precedes(*pair) for pair in pairwise(shas)):
            return {sha: (bit, bit - 1) for sha, bit in bits.items()}
        return {
            sha: (bit, sum(bits[other] for other in shas if self.precedes(other, sha)))
            for sha, bit in bits.items()
        }


class TrustPolicy(Struct):
    """Whose records may be directives."""

    authors: Collection[str] = ()
    """Names, addresses or `Name <address>`, each matched whole."""
    is_signed: Callable[[str], bool] | None = None
    """Whether a trusted key signed this commit. None where signatures are not required."""

    def vouches_for(self, declaration: Declaration) -> bool:
        """Whether everyone who wrote a declaration into git is trusted."""
        return bool(declaration.writers) and all(map(self.trusts, declaration.writers))

    def trusts(self, writer: RecordAuthor) -> bool:
        name, _, address = writer.author.rpartition(" <")
        address = address.removesuffix(">")
        # A stranger may put a trusted address in the name field.
        spellings = (writer.author, address) if "@" in name else (writer.author, address, name)
        if not any(spelling and spelling in self.authors for spelling in spellings):
            return False
        return self.is_signed is None or self.is_signed(writer.sha)


class Fold(Struct, kw_only=True):
    """Folds declarations, given the time, the graph, the reverts and the trust policy."""

    now: float
    ancestry: Ancestry = field(default_factory=Ancestry)
    reverted: Collection[str | None] = frozenset()
    policy: TrustPolicy = field(default_factory=TrustPolicy)

    def records(
        self, declarations: Sequence[Declaration], superseding: Iterable[Declaration]
    ) -> list[Record]:
        """Fold declarations into records. An id needs all of its declarations, or none."""
        successors: dict[str, list[Declaration]] = {}
        for declaration in superseding:
            for target in values(declaration.trailers, "Supersedes"):
                if target != declaration.ref and declaration.sha not in self.reverted:
                    successors.setdefault(target, []).append(declaration)
        # Only an id joins commits: equal words on two commits are two records with one ref.
        # Declaring that ref as an id joins them too.
        ids = {declaration.id for declaration in declarations}
        groups: dict[tuple[str, str | None], list[Declaration]] = {}
        for declaration in declarations:
            key = declaration.ref, None if declaration.ref in ids else declaration.sha or ""
            groups.setdefault(key, []).append(declaration)
        return [
            self._fold_group(group, successors.get(ref, ())) for (ref, _), group in groups.items()
        ]

    def _fold_group(self, group: list[Declaration], successors: Sequence[Declaration]) -> Record:
        record_id, lineage = group[0].id, None
        if len(group) > 1:
            record_id = next(filter(None, (declaration.id for declaration in group)), None)
            group = self._keep_effective(group)
            lineage = self.ancestry.find_lineage(group)
            group = _in_order(group, lineage)
        latest = group[-1]
        record = Record(
            id=record_id,
            ref=latest.ref,
            sha=latest.sha,
            author=latest.author,
            committed_at=None if latest.time is None else format_instant(latest.time),
            subject=latest.subject,
            source=latest.source,
            trailers=latest.trailers,
            paths=latest.paths,
            decided_by=latest.decided_by,
        )
        if latest.recovered:
            record.flags.append("recovered")
        if latest.sha in self.reverted:
            record.flags.append("reverted")
        contested = self._merge(record, group, lineage) if lineage and len(group) > 1 else set()
        self._expire(record, contested)
        record.trust = _grade(record, group, self.policy)
        if able := [d for d in successors if latest.recovered or not d.recovered]:
            self._supersede(record, able)
        if record.trust == "blocked":
            record.trailers = [Trailer("Record-Id", record.id)] if record.id else []
        return record

    def _supersede(self, record: Record, successors: list[Declaration]) -> None:
        record.lifecycle = "superseded"
        record.superseded_by = _in_order(successors, self.ancestry.find_lineage(successors))[0].ref
        if record.trust == "directive":
            record.trust = "claim"
            record.retired_by_claim = not any(map(self._is_directive, successors))

    def _is_directive(self, declaration: Declaration) -> bool:
        is_authored = set(values(declaration.trailers, "Provenance")) == {"authored"}
        return is_authored and not declaration.recovered and self.policy.vouches_for(declaration)

    def _keep_effective(self, group: list[Declaration]) -> list[Declaration]:
        """Drop reverted and recovered declarations, unless there is nothing better."""
        unreverted = [d for d in group if d.sha not in self.reverted] or group
        if all(d.recovered for d in unreverted):
            return unreverted
        # One with no id is no damaged copy, but the record that a later id took over.
        is_taken_over = any(d.id for d in unreverted)
        return [d for d in unreverted if not d.recovered or (is_taken_over and not d.id)]

    def _merge(self, record: Record, group: list[Declaration], lineage: Lineage) -> set[str]:
        record.trailers = resolve(group)
        record.paths = _merge_paths(group)
        if collide(group):
            record.flags.append("collision")
        return _find_contested_keys(group, lineage, self.ancestry)

    def _expire(self, record: Record, contested: set[str]) -> None:
        needs_review = bool(contested)
        if (expiry := record.values("Expires")) and "Expires" not in contested:
            last_second = end_of_day(expiry[-1])
            if last_second is None:
                needs_review = True
            elif self.now >= last_second + 1:
                record.lifecycle = "expired"
        if needs_review:
            record.flags.append("review")


def fold_text(
    declarations: Iterable[Declaration],
    *,
    now: float,
    precedes: Relation | None = None,
    reverted: Collection[str] = frozenset(),
) -> list[Record]:
    """Fold what was read from text alone. Text proves no author, so nothing is a directive."""
    declarations = list(declarations)
    in_message: dict[str | None, list[Declaration]] = {}
    for declaration in declarations:
        if declaration.source == "commit":
            in_message.setdefault(declaration.sha, []).append(declaration)
    for declaration in declarations:
        if declaration.source == "note":
            extend_nameless(declaration, in_message.get(declaration.sha, ()))
    ancestry = Ancestry(precedes) if precedes else Ancestry()
    fold = Fold(now=now, ancestry=ancestry, reverted=reverted)
    records = fold.records(declarations, declarations)
    inherit_paths(records, lambda refs: [d for d in declarations if d.ref in refs])
    return screen_all(records)


def inherit_paths(
    records: Iterable[Record], look_up: Callable[[set[str]], Iterable[Declaration]]
) -> None:
    """Give each record that has no paths those of the records that it supersedes.

    Those may have inherited theirs in turn. `look_up` returns the declarations of some refs.
    """
    pathless = [record for record in records if not record.paths and record.values("Supersedes")]
    wanted = {ref for record in pathless for ref in record.values("Supersedes")}
    paths: dict[str, set[str]] = {}
    successors: dict[str, set[str]] = {}
    while wanted:
        groups: dict[str, list[Declaration]] = {ref: [] for ref in wanted}
        for declaration in look_up(wanted):
            groups[declaration.ref].append(declaration)
        paths |= {ref: set(_merge_paths(group)) for ref, group in groups.items()}
        wanted = set()
        for declaration in (d for ref, group in groups.items() if not paths[ref] for d in group):
            for target in values(declaration.trailers, "Supersedes"):
                successors.setdefault(target, set()).add(declaration.ref)
                wanted |= {target} - paths.keys()
    sources = [ref for ref in paths if paths[ref]]
    for ref in sources:
        for successor in successors.get(ref, ()):
            if not paths[ref] <= paths[successor]:
                paths[successor] |= paths[ref]
                sources.append(successor)
    for record in pathless:
        record.paths = sorted({path for ref in record.values("Supersedes") for path in paths[ref]})


def only_retires(trailers: Iterable[Trailer]) -> bool:
    """Return whether trailers supersede a record and decide nothing of their own."""
    keys = {trailer.key for trailer in trailers}
    return "Supersedes" in keys and not any(map(is_ours, keys - _NO_DECISION))


def resolve(declarations: Sequence[Declaration]) -> list[Trailer]:
    """Merge trailers: single keys take the later value, and repeated keys accumulate."""
    slots: dict[str | Trailer, Trailer] = {}
    for declaration in declarations:
        for trailer in declaration.trailers:
            slots[trailer.key if trailer.key in SINGLE_KEYS else trailer] = trailer
    return list(slots.values())


def collide(declarations: Sequence[Declaration]) -> bool:
    """Return whether one commit, with its note, says two different things under the id."""
    first: dict[str | None, Declaration] = {}
    return any(
        d.id and not mirrors(first.setdefault(d.sha, d).trailers, d.trailers) for d in declarations
    )


def undone(reverts: Mapping[CommitName, Iterable[CommitName]]) -> set[CommitName]:
    """Return the commits that stay reverted, given the commits that revert each."""
    verdicts: dict[CommitName, bool] = {}
    for start in reverts:
        stack = [start]
        while stack:
            verdicts.setdefault(sha := stack[-1], False)  # Forged text may hold a cycle.
            reverters = list(reverts.get(sha, ()))
            if unjudged := [other for other in reverters if other not in verdicts]:
                stack += unjudged
            else:
                verdicts[stack.pop()] = not all(verdicts[other] for other in reverters)
    return {sha for sha, is_undone in verdicts.items() if is_undone}


def referred_to(record: Record) -> list[str]:
    return [trailer.value for trailer in record.trailers if trailer.key in REFERENCE_KEYS]


def in_force(record: Record) -> bool:
    """Return whether a record is active and its commit is not reverted."""
    return record.lifecycle == "active" and "reverted" not in record.flags


def _in_order(declarations: Sequence[Declaration], lineage: Lineage) -> list[Declaration]:
    """Sort oldest first: by ancestry, and by committer time where ancestry has no answer."""
    if len(declarations) < 2:
        return list(declarations)
    newest_first = sorted(declarations, key=lambda declaration: -(declaration.time or 0))
    newest = list(accumulate((lineage[d.sha][0] for d in newest_first), or_))

    def position(declaration: Declaration) -> tuple[int, int, str, bool, bool]:
        """Return a sort key in which no commit is older than its newest ancestor."""
        own, ancestors = lineage[declaration.sha]
        first = bisect_left(newest, True, key=lambda bits: bool(bits & (own | ancestors)))
        time = (newest_first[first] if own else declaration).time or 0
        is_update, is_message = bool(declaration.id), declaration.source == "commit"
        return time, ancestors.bit_count(), declaration.sha or "", is_update, is_message

    return sorted(declarations, key=position)


def _merge_paths(declarations: Sequence[Declaration]) -> list[str]:
    """Merge paths. They accumulate, but an `X-Scope` replaces what its own commit changed."""
    scoped = {d.sha for d in declarations if d.scoped}
    counted = (d for d in declarations if d.scoped or d.sha not in scoped)
    return sorted({path for d in counted for path in d.paths})


def _grade(record: Record, declarations: Sequence[Declaration], policy: TrustPolicy) -> Trust:
    """Decide how far a reader may rely on a record."""
    if "collision" in record.flags:
        return "blocked"
    if not policy.authors or record.lifecycle != "active":
        return "claim"
    # A note and a message on one commit mirror each other, and the lower trust wins.
    latest = (t for d in declarations if d.sha == record.sha for t in d.trailers)
    provenances = {*record.values("Provenance"), *values(latest, "Provenance")}
    if provenances != {"authored"} or not _CAPS_AT_CLAIM.isdisjoint(record.flags):
        return "claim"
    return "directive" if all(map(policy.vouches_for, declarations)) else "claim"


def _find_contested_keys(
    declarations: Sequence[Declaration], lineage: Lineage, ancestry: Ancestry
) -> set[str]:
    """Find the keys on which concurrent declarations disagree and no descendant has decided."""
    stated: dict[str, list[tuple[Declaration, frozenset[str]]]] = {}
    for declaration in declarations:
        for key, its_values in _group_values(declaration).items():
            stated.setdefault(key, []).append((declaration, frozenset(its_values)))
    contested = set()
    for key, statements in stated.items():
        overruled = reduce(or_, (lineage[d.sha][1] for d, _ in statements))
        sides: dict[frozenset[str], list[Declaration]] = {}
        for declaration, said in statements:
            if not lineage[declaration.sha][0] & overruled:
                sides.setdefault(said, []).append(declaration)
        if any(
            ancestry.concurrent(one, other)
            for ours, theirs in combinations(sides, 2)
            if not (ours <= theirs or theirs <= ours)
            for one, other in product(sides[ours], sides[theirs])
        ):
            contested.add(key)
    return contested


def _group_values(declaration: Declaration) -> dict[str, set[str]]:
    by_key: dict[str, set[str]] = {}
    for trailer in substance(declaration.trailers):
        by_key.setdefault(trailer.key, set()).add(trailer.value)
    return by_key
