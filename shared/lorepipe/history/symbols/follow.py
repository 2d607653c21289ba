"""Follows a symbol through history, forward or backward, across renames and moves.

Listing a file's commits takes git seconds in a long history. So we bisect instead: a symbol that
has the same name and much the same body at both ends of a stretch stayed put in between.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from heapq import nlargest
from typing import NamedTuple

from lorepipe.history.graph import Reach
from lorepipe.history.symbols.target import bare
from lorepipe.history.symbols.versions import FileReader, FileVersion, SymbolVersion
from lorepipe.history.view import View
from lorepipe.symbols.outline import has_grammar

_LINES_SOUGHT = 12


class LastSeen(NamedTuple):
    """The last commit of a route that has a symbol, and the symbol there."""

    commit: int
    symbol: SymbolVersion


def find_counterparts(
    reader: FileReader, symbol: SymbolVersion, here: str, there: str
) -> list[SymbolVersion]:
    """Find what `symbol`, of commit `here`, is in its child or parent `there`.

    Only a name that is new there, or that has a new body, can be it. So a copy that was made
    earlier is no move, and neither is one that leaves the original in place.
    """
    path = symbol.file.path
    file = reader.file(there, path)
    if not file.blob:
        renamed = (change for change in reader.changes(here, there) if path in change.sources)
        file = next((FileVersion(change.path, change.after) for change in renamed), file)
    namesake = reader.find_namesake(file, symbol)
    if namesake and reader.resemble(symbol, namesake):
        return [namesake]
    may_be_near = reader.may_hold(file, symbol) or not reader.distinctive_lines(symbol)
    renamed_here = list(_list_new_symbols(reader, symbol.file, file)) if may_be_near else []
    nearby = _pick_best(reader, symbol, renamed_here)
    # A name that stays, as a wrapper's does, keeps its records even if the body has left.
    kept = [namesake] if namesake else []
    if nearby or (namesake and len(reader.distinctive_lines(symbol)) < 2):
        return kept + nearby
    elsewhere = [
        arrival
        for old, new in _list_other_files(reader, symbol, here, there)
        if new != file
        for arrival in _list_new_symbols(reader, old, new)
    ]
    return kept + _pick_best(reader, symbol, elsewhere)


class Routes:
    """Builds routes to bisect along: lists of commit numbers, each a parent of the one before."""

    def __init__(self, view: View, tip: str) -> None:
        self.view = view
        self.tip = self.number(tip)
        self.sha = cache(view.graph.sha)
        self.parents = view.graph.parents

    def number(self, sha: str) -> int:
        return self.view.graph.numbers([sha]).get(sha, 0)

    def branch(self, top: int) -> list[int]:
        """List `top` and its first parents, as far as the first that is on the mainline."""
        line = [top]
        while line[-1] not in self.positions and (parents := self.parents(line[-1])):
            line.append(parents[0])
        return line

    def first_parents(self, top: int) -> list[int]:
        *own, last = self.branch(top)
        return own + (self.mainline[self.positions[last] :] if last in self.positions else [last])

    def back_to(self, old: int, top: int) -> list[int]:
        """List a route from `top` to its ancestor `old`, keeping to first parents where it can."""

        def lacks_it(number: int) -> bool:
            return old not in self.view.graph.ancestors(number)

        route: list[int] = []
        line = self.first_parents(top)
        while reaching := bisect_left(line, True, key=lacks_it):
            route += line[:reaching]
            if route[-1] == old:
                break
            side = next(parent for parent in self.parents(route[-1]) if not lacks_it(parent))
            line = self.first_parents(side)
        return route

    def fork(self, one: int, other: int) -> int | None:
        """Find where the first parents of `one` join the ancestors of `other`."""
        line, ancestors = self.first_parents(one), self.view.graph.ancestors(other)
        joined = bisect_left(line, True, key=ancestors.__contains__)
        return line[joined] if joined < len(line) else None

    @cached_property
    def mainline(self) -> list[int]:
        return self.view.graph.first_parents(self.tip)

    @cached_property
    def positions(self) -> dict[int, int]:
        """Where each commit of the mainline is in it."""
        return {number: position for position, number in enumerate(self.mainline)}


class Follower:
    """Traces symbols along routes."""

    def __init__(self, reader: FileReader, routes: Routes) -> None:
        self.reader = reader
        self.routes = routes

    def forward(self, symbol: SymbolVersion, commits: Sequence[int]) -> list[LastSeen]:
        """Find what became of a symbol of `commits[0]`, going by way of the other `commits`."""
        tip = self.routes.tip
        today = self._at(tip, symbol)
        if today and self.reader.resemble(symbol, today):
            return [LastSeen(tip, today)]
        route = self.routes.back_to(commits[-1], tip) or [tip, commits[-1]]
        route += reversed(commits[:-1])
        return list(self._along(route, len(route) - 1, 0, symbol, set()))

    def find_former_files(self, symbol: SymbolVersion, searched: Reach) -> set[tuple[int, str]]:
        """Find the files that a symbol of the tip has been in, stopping at `searched` commits.

        Each comes with a commit that has the symbol there.
        """
        seen: set[tuple[int, str, str]] = set()
        routes = self.routes
        pending = [(routes.tip, symbol)]
        while pending:
            top, start = pending.pop()
            # Searches along the one mainline probe the same versions, and so parse them once.
            line = routes.mainline if top in routes.positions else routes.branch(top)
            first = routes.positions.get(top, 0)
            end = min(bisect_left(line, True, first, key=searched.__contains__), len(line) - 1)
            for commit, earliest in self._along(line, first, end, start, seen):
                if commit in searched:
                    continue
                if line is not routes.mainline and commit in routes.positions:
                    pending.append((commit, earliest))
                # A merge may have brought it in, from a branch that holds the rest of its history.
                for side in routes.parents(commit)[1:]:
                    pending += ((side, found) for found in self._across(earliest, commit, side))
        return {(commit, path) for commit, path, _ in seen}

    def _along(
        self,
        route: Sequence[int],
        start: int,
        end: int,
        symbol: SymbolVersion,
        seen: set[tuple[int, str, str]],
    ) -> Iterator[LastSeen]:
        """Yield where the symbol at position `start` is last seen on the way to position `end`.

        Routes run from new to old. Going that way, each change of the symbol is yielded too.
        """
        pending = [(start, symbol)]
        while pending:
            at, symbol = pending.pop()
            if (visit := (route[at], symbol.file.path, symbol.name)) in seen:
                continue
            seen.add(visit)
            at, symbol = self._last_alike(route, at, end, symbol)
            if at == end:
                yield LastSeen(route[at], symbol)
                continue
            is_backward = end > at
            onward = at + 1 if is_backward else at - 1
            found = [] if is_backward else self._through_branch(symbol, route[at], route[onward])
            found = found or self._across(symbol, route[at], route[onward])
            pending += ((onward, counterpart) for counterpart in found)
            if not found or is_backward:
                yield LastSeen(route[at], symbol)

    def _through_branch(
        self, symbol: SymbolVersion, parent: int, merge: int
    ) -> list[SymbolVersion]:
        """Follow a symbol through a merged branch step by step, as for a rename and an edit."""
        found: list[SymbolVersion] = []
        for side in self.routes.parents(merge):
            fork = None if side == parent else self.routes.fork(parent, side)
            if fork and (start := self._at(fork, symbol)):
                route = self.routes.back_to(fork, side)
                for commit, last in self._along(route, len(route) - 1, 0, start, set()):
                    if commit == side and last != start:
                        found += self._across(last, side, merge)
        return found

    def _last_alike(
        self, route: Sequence[int], at: int, end: int, symbol: SymbolVersion
    ) -> tuple[int, SymbolVersion]:
        """Bisect for the last position, up to `end`, that still has much the same symbol."""
        goals = [end]
        if (guess := self._guess_last(route, at, end, symbol)) != end:
            goals += guess + (1 if end > at else -1), guess
        while goals:
            there = self._at(route[goals[-1]], symbol)
            if there and self.reader.resemble(symbol, there):
                at, symbol = goals.pop(), there
            elif abs(goals[-1] - at) > 1:
                goals.append(_pick_midpoint(*sorted((at, goals[-1]))))
            else:
                break
        return at, symbol

    def _guess_last(self, route: Sequence[int], at: int, end: int, symbol: SymbolVersion) -> int:
        """Find the last position whose text has half the symbol's lines, without parsing."""
        lines = nlargest(_LINES_SOUGHT, sorted(self.reader.distinctive_lines(symbol)), key=len)
        name = bare(symbol.name).encode()

        def holds(position: int) -> bool:
            text = self.reader.text(self.reader.file(self.routes.sha(route[position]), path))
            return name in text and 2 * sum(line in text for line in lines) >= len(lines)

        path = symbol.file.path
        if at == end or holds(end):
            return end
        while abs(end - at) > 1:
            middle = _pick_midpoint(*sorted((at, end)))
            at, end = (middle, end) if holds(middle) else (at, middle)
        return at

    def _at(self, commit: int, symbol: SymbolVersion) -> SymbolVersion | None:
        file = self.reader.file(self.routes.sha(commit), symbol.file.path)
        return self.reader.find_namesake(file, symbol)

    def _across(self, symbol: SymbolVersion, here: int, there: int) -> list[SymbolVersion]:
        return find_counterparts(self.reader, symbol, self.routes.sha(here), self.routes.sha(there))


def _list_new_symbols(
    reader: FileReader, old: FileVersion, new: FileVersion
) -> Iterator[SymbolVersion]:
    """Yield the symbols that `new` has and `old` lacks."""
    before = {(symbol.name, symbol.body_hash) for symbol in reader.outline(old)}
    names = {name for name, _ in before}
    for symbol in reader.outline(new):
        if (symbol.name, symbol.body_hash) not in before:
            arrival = SymbolVersion(new, symbol.name, [symbol])
            earlier = symbol.name in names and reader.definition(old, symbol.name)
            if not earlier or not reader.resemble(earlier, arrival):
                yield arrival


def _pick_best(
    reader: FileReader, symbol: SymbolVersion, arrivals: list[SymbolVersion]
) -> list[SymbolVersion]:
    namesakes = [each for each in arrivals if bare(each.name) == bare(symbol.name)]
    alike = [each for each in namesakes if reader.resemble(symbol, each)]
    intact = [each for each in alike if each.bodies & symbol.bodies]
    if found := intact or alike:
        return [each for each in found if each.name == symbol.name] or found
    renamed = [each for each in arrivals if each.bodies & symbol.bodies]
    if not renamed and (members := _list_members(reader, symbol)):
        # A class is known by its methods, even if one of them changed as it was renamed.
        twins = (each for each in arrivals if _list_members(reader, each) == members)
        renamed = [each for each in twins if reader.resemble(symbol, each)]
    if reader.distinctive_lines(symbol):
        return renamed
    # A body such as `pass` proves little, so nothing else may claim it.
    return renamed if len(renamed) == 1 and renamed[0].file.path == symbol.file.path else []


def _list_members(reader: FileReader, outer: SymbolVersion) -> set[str]:
    prefix = f"{outer.name}."
    return {n.removeprefix(prefix) for n in reader.names(outer.file) if n.startswith(prefix)}


def _list_other_files(
    reader: FileReader, symbol: SymbolVersion, here: str, there: str
) -> Iterator[tuple[FileVersion, FileVersion]]:
    """Yield the changed files that may hold the symbol, judged by their text without parsing."""
    for change in reader.changes(here, there):
        if change.status == "D" or has_grammar(change.path) != has_grammar(symbol.file.path):
            continue
        # A submodule's entry is no file.
        new = reader.file(there, change.path)
        if reader.may_hold(new, symbol):
            old = reader.file(here, (change.sources or [change.path])[0])
            if reader.may_hold(new, symbol, beyond=old):
                yield old, new


def _pick_midpoint(low: int, high: int) -> int:
    """Pick the roundest binary number between two, so that searches probe the same commits."""
    shift = (low ^ (high - 1)).bit_length() - 1
    return (high - 1) >> shift << shift
