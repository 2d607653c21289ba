"""Folds declarations into records, working out each one's lifecycle, flags and trust.

An id that was declared more than once becomes one record. Screening may block it afterwards.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cmp_to_key
from itertools import combinations, pairwise
from typing import TypeVar

from msgspec import Struct, field

from lorepipe.protocol.keys import REFERENCE_KEYS, SINGLE_KEYS, values
from lorepipe.protocol.records import Declaration, RecordAuthor, extend_nameless, mirrors, substance
from lorepipe.protocol.screen import screen_all
from lorepipe.protocol.values import end_of_day, format_instant
from lorepipe.wire import Record, Trailer, Trust

Relation = Callable[[str, str], bool]

_CAPS_AT_CLAIM = frozenset({"recovered", "reverted"})

CommitName = TypeVar("CommitName")


def _never(one: str, other: str) -> bool:
    return False


class Ancestry(Struct):
    """What is known of how commits relate. By default, nothing."""

    precedes: Relation = _never
    """The first is a proper ancestor of the second."""
    related: Relation = _never
    """They share an ancestor."""

    def before(self, one: Declaration, other: Declaration) -> bool:
        return bool(one.sha and other.sha and self.precedes(one.sha, other.sha))

    def concurrent(self, one: Declaration, other: Declaration) -> bool:
        """Return whether either could be the later one, given that neither precedes the other."""
        if not one.sha or not other.sha or one.sha == other.sha:
            return False
        return one.time == other.time or self.related(one.sha, other.sha)


class TrustPolicy(Struct):
    """Whose records may be directives."""

    authors: Collection[str] = ()
    """Names, addresses or `Name <address>`, each matched whole."""
    is_signed: Callable[[str], bool] | None = None
    """Whether a trusted key signed this commit. None where signatures are not required."""

    def trusts(self, writer: RecordAuthor) -> bool:
        name, _, address = writer.author.rpartition(" <")
        address = address.removesuffix(">")
        # A stranger may put a trusted address in the name field.
        spellings = (writer.author, address) if "@" in name else (writer.author, address, name)
        if not any(spelling and spelling in self.authors for spelling in spellings):
            return False
        return self.is_signed is None or self.is_signed(writer.sha)


def in_order(declarations: Sequence[Declaration], ancestry: Ancestry) -> list[Declaration]:
    """Sort oldest first: by ancestry, and by committer time where ancestry has no answer."""

    commits: dict[str | None, list[Declaration]] = {}
    for declaration in declarations:
        commits.setdefault(declaration.sha, []).append(declaration)
    past = _measure_pasts(list(commits.values()), ancestry)

    def position(declaration: Declaration) -> tuple[int, int, str, bool]:
        time, count = past[declaration.sha]
        time = max(time, declaration.time or 0)
        return time, count, declaration.sha or "", declaration.source == "commit"

    return sorted(declarations, key=position)


def resolve(declarations: Sequence[Declaration]) -> list[Trailer]:
    """Merge trailers: single keys take the later value, and repeated keys accumulate."""
    slots: dict[str | Trailer, Trailer] = {}
    for declaration in declarations:
        for trailer in declaration.trailers:
            slots[trailer.key if trailer.key in SINGLE_KEYS else trailer] = trailer
    return list(slots.values())


def covered_paths(declarations: Sequence[Declaration]) -> list[str]:
    """Merge paths. They accumulate, but an `X-Scope` replaces what its own commit changed."""
    scoped = {d.sha for d in declarations if d.scoped}
    counted = (d for d in declarations if d.scoped or d.sha not in scoped)
    return sorted({path for d in counted for path in d.paths})


def collide(declarations: Sequence[Declaration]) -> bool:
    """Return whether one commit, with its note, says two different things under the id."""
    first: dict[str | None, Declaration] = {}
    return any(
        d.id and not mirrors(first.setdefault(d.sha, d).trailers, d.trailers) for d in declarations
    )


def contested_keys(declarations: Sequence[Declaration], ancestry: Ancestry) -> set[str]:
    """Find the keys on which concurrent declarations disagree and no descendant has decided."""
    stated: dict[str, dict[str | None, tuple[Declaration, set[frozenset[str]]]]] = {}
    for declaration in declarations:
        for key, said in _group_values(declaration).items():
            open_ = stated.setdefault(key, {})
            for sha in [sha for sha, (d, _) in open_.items() if ancestry.before(d, declaration)]:
                del open_[sha]
            open_.setdefault(declaration.sha, (declaration, set()))[1].add(frozenset(said))
    return {
        key
        for key, by_commit in stated.items()
        if any(
            _disagree(ours, theirs) and ancestry.concurrent(one, other)
            for (one, ours), (other, theirs) in combinations(by_commit.values(), 2)
        )
    }


def grade(record: Record, declarations: Sequence[Declaration], policy: TrustPolicy) -> Trust:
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
    vouched = all(d.writers and all(map(policy.trusts, d.writers)) for d in declarations)
    return "directive" if vouched else "claim"


class Fold(Struct, kw_only=True):
    """Folds declarations, given the time, the graph, the reverts and the trust policy."""

    now: float
    ancestry: Ancestry = field(default_factory=Ancestry)
    reverted: Collection[str | None] = frozenset()
    policy: TrustPolicy = field(default_factory=TrustPolicy)

    def records(
        self, declarations: Iterable[Declaration], superseding: Iterable[Declaration]
    ) -> list[Record]:
        """Fold declarations into records. An id needs all of its declarations, or none."""
        successors: dict[str, list[Declaration]] = {}
        for declaration in superseding:
            for target in values(declaration.trailers, "Supersedes"):
                if target != declaration.ref and declaration.sha not in self.reverted:
                    successors.setdefault(target, []).append(declaration)
        # Only an id joins commits: equal words on two commits are two records with one ref.
        groups: dict[tuple[str, str | None], list[Declaration]] = {}
        for declaration in declarations:
            key = declaration.ref, None if declaration.id else declaration.sha or ""
            groups.setdefault(key, []).append(declaration)
        return [
            self._fold_group(group, successors.get(ref, ())) for (ref, _), group in groups.items()
        ]

    def _fold_group(self, group: list[Declaration], successors: Sequence[Declaration]) -> Record:
        if len(group) > 1:
            group = in_order(self._keep_effective(group), self.ancestry)
        latest = group[-1]
        record = Record(
            id=latest.id,
            ref=latest.ref,
            sha=latest.sha,
            author=latest.author,
            committed_at=None if latest.time is None else format_instant(latest.time),
            subject=latest.subject,
            source=latest.source,
            trailers=latest.trailers,
            paths=latest.paths,
        )
        if latest.recovered:
            record.flags.append("recovered")
        if latest.sha in self.reverted:
            record.flags.append("reverted")
        contested = self._merge(record, group) if len(group) > 1 else set()
        self._expire(record, contested)
        if able := [d for d in successors if latest.recovered or not d.recovered]:
            record.lifecycle = "superseded"
            record.superseded_by = in_order(able, self.ancestry)[0].ref
        record.trust = grade(record, group, self.policy)
        if record.trust == "blocked":
            record.trailers = [Trailer("Record-Id", record.id)] if record.id else []
        return record

    def _keep_effective(self, group: list[Declaration]) -> list[Declaration]:
        """Drop reverted and recovered declarations, unless there is nothing better."""
        unreverted = [d for d in group if d.sha not in self.reverted] or group
        return [d for d in unreverted if not d.recovered] or unreverted

    def _merge(self, record: Record, group: list[Declaration]) -> set[str]:
        record.trailers = resolve(group)
        record.paths = covered_paths(group)
        if collide(group):
            record.flags.append("collision")
        return contested_keys(group, self.ancestry)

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
    return screen_all(fold.records(declarations, declarations))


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


def _measure_pasts(
    commits: list[list[Declaration]], ancestry: Ancestry
) -> dict[str | None, tuple[int, int]]:
    """Map each commit to the latest time and the number of the declarations before it."""

    def order(one: list[Declaration], other: list[Declaration]) -> int:
        return -ancestry.before(one[0], other[0])

    commits = sorted(commits, key=cmp_to_key(order))
    weighed = [(own[0], max(d.time or 0 for d in own), len(own)) for own in commits]
    pasts, latest, total = {}, 0, 0
    # Most often they lie on one line of history, which spares asking about every pair.
    if all(ancestry.before(one[0], other[0]) for one, other in pairwise(weighed)):
        for declaration, time, count in weighed:
            pasts[declaration.sha] = latest, total
            latest, total = max(latest, time), total + count
        return pasts
    for declaration, _, _ in weighed:
        earlier = [commit for commit in weighed if ancestry.before(commit[0], declaration)]
        latest = max((time for _, time, _ in earlier), default=0)
        pasts[declaration.sha] = latest, sum(count for _, _, count in earlier)
    return pasts


def _disagree(ours: set[frozenset[str]], theirs: set[frozenset[str]]) -> bool:
    return any(not (one <= other or other <= one) for one in ours for other in theirs)


def _group_values(declaration: Declaration) -> dict[str, set[str]]:
    by_key: dict[str, set[str]] = {}
    for trailer in substance(declaration.trailers):
        by_key.setdefault(trailer.key, set()).add(trailer.value)
    return by_key
