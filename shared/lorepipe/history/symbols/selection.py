"""From a name or some lines of a file, to its symbols and the places that concern them."""

from collections.abc import Collection, Iterable, Sequence

from lorepipe.history.symbols.names import is_within
from lorepipe.history.symbols.places import Place
from lorepipe.history.symbols.target import LineRange
from lorepipe.symbols.outline import Symbol


class Selection:
    """Some symbols of a file, by the names that the tip has for them."""

    def __init__(self, path: str, names: Iterable[str]) -> None:
        self.path = path
        self.names = set(names)

    def concerns(self, places: Sequence[Place]) -> bool:
        """A record about a class concerns its methods, unless it says which ones."""
        own = {place.name for place in places if place.name and place.path == self.path}
        if own & self.names:
            return True
        around = (outer for outer in own if any(is_within(name, outer) for name in self.names))
        return any(not with_members([outer], own) - {outer} for outer in around)


def with_members(outers: Collection[str], names: Iterable[str]) -> set[str]:
    return {*outers, *(name for name in names if any(is_within(name, o) for o in outers))}


def names_at(symbols: Sequence[Symbol], ranges: Iterable[LineRange]) -> set[str]:
    """The innermost symbol of each of these lines."""
    names = set()
    for first, last in ranges:
        met = [symbol for symbol in symbols if symbol.start <= last and first <= symbol.end]
        holders = [symbol for symbol in met if symbol.start <= first and last <= symbol.end]
        around = {
            outer.name
            for outer in holders
            if any(inner.name.startswith(f"{outer.name}.") for inner in holders)
        }
        names |= {symbol.name for symbol in met} - around
    return names


def as_committed(
    names: Collection[str], current: Sequence[Symbol], committed: Sequence[Symbol]
) -> set[str]:
    """`names`, and the tip's names for any that the work tree has renamed."""
    new = set(names) - {symbol.name for symbol in committed}
    bodies = {symbol.body_hash for symbol in current if symbol.name in new}
    kept = {symbol.name for symbol in current}
    return {*names, *(s.name for s in committed if s.body_hash in bodies and s.name not in kept)}
