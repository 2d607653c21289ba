"""Following a symbol through history, in either direction.

Listing a file's commits takes git seconds in a long history. So we bisect instead: a symbol that
has the same name and much the same body at both ends of a stretch stayed put in between.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.history.symbols.moves import counterparts
from lorepipe.history.symbols.routes import Routes
from lorepipe.history.symbols.sources import Definition, Sources


class Sighting(NamedTuple):
    """The last that a route saw of a symbol."""

    commit: int
    symbol: Definition


class Follower:
    def __init__(self, sources: Sources, routes: Routes) -> None:
        self.sources = sources
        self.routes = routes

    def forward(self, symbol: Definition, commits: Sequence[int]) -> list[Sighting]:
        """What became of a symbol of `commits[0]`, by way of the rest of them."""
        tip = self.routes.tip
        today = self._at(tip, symbol)
        if today and self.sources.resemble(symbol, today):
            return [Sighting(tip, today)]
        route = self.routes.back_to(commits[-1], tip) or [tip, commits[-1]]
        route += reversed(commits[:-1])
        return list(self._along(route, len(route) - 1, 0, symbol, set()))

    def former_homes(self, symbol: Definition) -> set[tuple[int, str]]:
        """The files that a symbol of the tip has been in, each with a commit that has it there."""
        seen: set[tuple[int, str, str]] = set()
        pending = [(self.routes.mainline, symbol)]
        while pending:
            line, start = pending.pop()
            for commit, earliest in self._along(line, 0, len(line) - 1, start, seen):
                # A merge may have brought it in, from a branch that holds the rest of its story.
                for side in self.routes.parents(commit)[1:]:
                    for found in self._across(earliest, commit, side):
                        pending.append((self.routes.first_parents(side), found))
        return {(commit, path) for commit, path, _ in seen}

    def _along(
        self,
        route: Sequence[int],
        start: int,
        end: int,
        symbol: Definition,
        seen: set[tuple[int, str, str]],
    ) -> Iterator[Sighting]:
        """Where the symbol at position `start` is last seen, on the way to position `end`.

        Routes run from new to old. Going that way, each change of the symbol is a sighting too.
        """
        pending = [(start, symbol)]
        while pending:
            at, symbol = pending.pop()
            if (visit := (route[at], symbol.file.path, symbol.name)) in seen:
                continue
            seen.add(visit)
            at, symbol = self._last_alike(route, at, end, symbol)
            if at == end:
                yield Sighting(route[at], symbol)
                continue
            is_backward = end > at
            onward = at + 1 if is_backward else at - 1
            found = [] if is_backward else self._through_branch(symbol, route[at], route[onward])
            found = found or self._across(symbol, route[at], route[onward])
            pending += ((onward, counterpart) for counterpart in found)
            if not found or is_backward:
                yield Sighting(route[at], symbol)

    def _through_branch(self, symbol: Definition, parent: int, merge: int) -> list[Definition]:
        """A merge shows at once what its branch did in steps, such as a rename and then an edit."""
        found: list[Definition] = []
        for side in self.routes.parents(merge):
            fork = None if side == parent else self.routes.fork(parent, side)
            if fork and (start := self._at(fork, symbol)):
                route = self.routes.back_to(fork, side)
                for commit, last in self._along(route, len(route) - 1, 0, start, set()):
                    if commit == side and last != start:
                        found += self._across(last, side, merge)
        return found

    def _last_alike(
        self, route: Sequence[int], at: int, end: int, symbol: Definition
    ) -> tuple[int, Definition]:
        """The end, or else a position whose next step loses the symbol or rewrites it."""
        goals = [end]
        while goals:
            there = self._at(route[goals[-1]], symbol)
            if there and self.sources.resemble(symbol, there):
                at, symbol = goals.pop(), there
            elif abs(goals[-1] - at) > 1:
                goals.append(_between(*sorted((at, goals[-1]))))
            else:
                break
        return at, symbol

    def _at(self, commit: int, symbol: Definition) -> Definition | None:
        file = self.sources.file(self.routes.sha(commit), symbol.file.path)
        return self.sources.definition(file, symbol.name)

    def _across(self, symbol: Definition, here: int, there: int) -> list[Definition]:
        return counterparts(self.sources, symbol, self.routes.sha(here), self.routes.sha(there))


def _between(low: int, high: int) -> int:
    """The roundest binary number between two, so that searches probe the same few commits."""
    shift = (low ^ (high - 1)).bit_length() - 1
    return (high - 1) >> shift << shift
