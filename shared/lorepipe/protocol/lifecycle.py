"""The one fold: declarations in, records with their lifecycle, flags and trust out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct, field

from lorepipe.protocol import redeclaration
from lorepipe.protocol.declaration import Declaration, extend_nameless
from lorepipe.protocol.redeclaration import Ancestry, Relation
from lorepipe.protocol.screening import screen_all
from lorepipe.protocol.times import end_of_day, format_instant
from lorepipe.protocol.trust import TrustPolicy, grade
from lorepipe.protocol.vocabulary import REFERENCE_KEYS, values
from lorepipe.wire import Record, Trailer

CommitName = TypeVar("CommitName")


class Fold(Struct, kw_only=True):
    """The circumstances under which declarations are read."""

    now: float
    ancestry: Ancestry = field(default_factory=Ancestry)
    reverted: Collection[str | None] = frozenset()
    policy: TrustPolicy = field(default_factory=TrustPolicy)

    def records(
        self, declarations: Iterable[Declaration], superseding: Iterable[Declaration]
    ) -> list[Record]:
        """`declarations` must hold every declaration of each id that it holds at all."""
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
        return [self._record(group, successors.get(ref, ())) for (ref, _), group in groups.items()]

    def _record(self, group: list[Declaration], successors: Sequence[Declaration]) -> Record:
        if len(group) > 1:
            group = redeclaration.in_order(self._effective(group), self.ancestry)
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
            record.superseded_by = redeclaration.in_order(able, self.ancestry)[0].ref
        record.trust = grade(record, group, self.policy)
        if record.trust == "blocked":
            record.trailers = [Trailer("Record-Id", record.id)] if record.id else []
        return record

    def _effective(self, group: list[Declaration]) -> list[Declaration]:
        """Reverted and recovered declarations count only where there is nothing better."""
        standing = [d for d in group if d.sha not in self.reverted] or group
        return [d for d in standing if not d.recovered] or standing

    def _merge(self, record: Record, group: list[Declaration]) -> set[str]:
        record.trailers = redeclaration.resolve(group)
        record.paths = redeclaration.covered_paths(group)
        if redeclaration.collide(group):
            record.flags.append("collision")
        return redeclaration.contested_keys(group, self.ancestry)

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
    """The commits that stay reverted, given the commits that revert each."""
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
    return record.lifecycle == "active" and "reverted" not in record.flags
