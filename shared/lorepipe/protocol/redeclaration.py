"""Making one record of an id that was declared more than once."""

from collections.abc import Callable, Sequence
from itertools import combinations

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

    def position(declaration: Declaration) -> tuple[int, int, str, bool]:
        earlier = [d.time or 0 for d in declarations if ancestry.before(d, declaration)]
        time = max([declaration.time or 0, *earlier])
        return time, len(earlier), declaration.sha or "", declaration.source == "commit"

    return sorted(declarations, key=position)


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
    stated: dict[str, list[tuple[Declaration, set[str]]]] = {}
    for declaration in declarations:
        for key, said in _values_by_key(declaration).items():
            open_ = [p for p in stated.get(key, ()) if not ancestry.before(p[0], declaration)]
            stated[key] = [*open_, (declaration, said)]
    return {
        key
        for key, statements in stated.items()
        for (one, ours), (other, theirs) in combinations(statements, 2)
        if not (ours <= theirs or theirs <= ours) and ancestry.concurrent(one, other)
    }


def _values_by_key(declaration: Declaration) -> dict[str, set[str]]:
    by_key: dict[str, set[str]] = {}
    for trailer in substance(declaration.trailers):
        by_key.setdefault(trailer.key, set()).add(trailer.value)
    return by_key
