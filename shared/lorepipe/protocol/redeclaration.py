"""Making one record of an id that was declared more than once."""

from collections.abc import Callable, Sequence
from functools import cmp_to_key
from itertools import combinations, pairwise

from msgspec import Struct

from lorepipe.protocol.block import mirrors, substance
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.vocabulary import SINGLE_KEYS
from lorepipe.wire import Trailer

Relation = Callable[[str, str], bool]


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
        """Given that neither precedes the other: could either be the later word?"""
        if not one.sha or not other.sha or one.sha == other.sha:
            return False
        return one.time == other.time or self.related(one.sha, other.sha)


def in_order(declarations: Sequence[Declaration], ancestry: Ancestry) -> list[Declaration]:
    """Oldest first: by ancestry, and by committer time where ancestry has no answer."""

    commits: dict[str | None, list[Declaration]] = {}
    for declaration in declarations:
        commits.setdefault(declaration.sha, []).append(declaration)
    past = _pasts(list(commits.values()), ancestry)

    def position(declaration: Declaration) -> tuple[int, int, str, bool]:
        time, count = past[declaration.sha]
        time = max(time, declaration.time or 0)
        return time, count, declaration.sha or "", declaration.source == "commit"

    return sorted(declarations, key=position)


def _pasts(
    commits: list[list[Declaration]], ancestry: Ancestry
) -> dict[str | None, tuple[int, int]]:
    """For each commit, the latest time and the number of the declarations that precede it."""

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


def resolve(declarations: Sequence[Declaration]) -> list[Trailer]:
    """Single keys take the later value, and repeated keys accumulate."""
    slots: dict[str | Trailer, Trailer] = {}
    for declaration in declarations:
        for trailer in declaration.trailers:
            slots[trailer.key if trailer.key in SINGLE_KEYS else trailer] = trailer
    return list(slots.values())


def covered_paths(declarations: Sequence[Declaration]) -> list[str]:
    """Paths accumulate, but on one commit an `X-Scope` replaces what the commit changed."""
    scoped = {d.sha for d in declarations if d.scoped}
    counted = (d for d in declarations if d.scoped or d.sha not in scoped)
    return sorted({path for d in counted for path in d.paths})


def collide(declarations: Sequence[Declaration]) -> bool:
    """Whether one commit, with its note, says two different things under the id."""
    first: dict[str | None, Declaration] = {}
    return any(
        d.id and not mirrors(first.setdefault(d.sha, d).trailers, d.trailers) for d in declarations
    )


def contested_keys(declarations: Sequence[Declaration], ancestry: Ancestry) -> set[str]:
    """The keys on which concurrent declarations disagree, and no descendant has spoken since."""
    stated: dict[str, dict[str | None, tuple[Declaration, set[frozenset[str]]]]] = {}
    for declaration in declarations:
        for key, said in _values_by_key(declaration).items():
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


def _disagree(ours: set[frozenset[str]], theirs: set[frozenset[str]]) -> bool:
    return any(not (one <= other or other <= one) for one in ours for other in theirs)


def _values_by_key(declaration: Declaration) -> dict[str, set[str]]:
    by_key: dict[str, set[str]] = {}
    for trailer in substance(declaration.trailers):
        by_key.setdefault(trailer.key, set()).add(trailer.value)
    return by_key
