"""Following a symbol through history, in either direction.

Listing a file's commits takes git seconds in a long history. So we bisect instead: a symbol that
has the same name and much the same body at both ends of a stretch stayed put in between.

Where one commit took a symbol: to another name, another file, or both.

The symbols that a declaration is about, and where each of them is today.

Lines of commits through the graph, each the parent of the one before, to bisect along.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lorepipe.history.memory import View
from lorepipe.history.symbols.target import bare, resolve
from lorepipe.history.symbols.versions import Definition, File, Sources
from lorepipe.protocol.keys import values
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.values import parse_scope
from lorepipe.symbols.outline import changed_between, has_grammar


def counterparts(sources: Sources, symbol: Definition, here: str, there: str) -> list[Definition]:
    """What `symbol`, of commit `here`, is in its child or parent `there`.

    Only a name that is new there, or that has a new body, can be it. So a copy that was made
    earlier is no move, and neither is one that leaves the original in place.
    """
    path = symbol.file.path
    file = sources.file(there, path)
    if not file.blob:
        renamed = (change for change in sources.changes(here, there) if path in change.sources)
        file = next((File(change.path, change.after) for change in renamed), file)
    namesake = sources.definition(file, symbol.name)
    if namesake and sources.resemble(symbol, namesake):
        return [namesake]
    nearby = _best(sources, symbol, list(_arrivals(sources, symbol.file, file)))
    # A name that stays, as a wrapper's does, keeps its records even if the body has left.
    kept = [namesake] if namesake else []
    if nearby or (namesake and len(sources.telling_lines(symbol)) < 2):
        return kept + nearby
    elsewhere = [
        arrival
        for old, new in _other_files(sources, symbol, here, there)
        if new != file
        for arrival in _arrivals(sources, old, new)
    ]
    return kept + _best(sources, symbol, elsewhere)


def _arrivals(sources: Sources, old: File, new: File) -> Iterator[Definition]:
    """The symbols that `new` has and `old` lacks."""
    before = {(symbol.name, symbol.body_hash) for symbol in sources.outline(old)}
    names = {name for name, _ in before}
    for symbol in sources.outline(new):
        if (symbol.name, symbol.body_hash) not in before:
            arrival = Definition(new, symbol.name, [symbol])
            earlier = symbol.name in names and sources.definition(old, symbol.name)
            if not earlier or not sources.resemble(earlier, arrival):
                yield arrival


def _best(sources: Sources, symbol: Definition, arrivals: list[Definition]) -> list[Definition]:
    namesakes = [each for each in arrivals if bare(each.name) == bare(symbol.name)]
    alike = [each for each in namesakes if sources.resemble(symbol, each)]
    intact = [each for each in alike if each.bodies & symbol.bodies]
    if found := intact or alike:
        return [each for each in found if each.name == symbol.name] or found
    renamed = [each for each in arrivals if each.bodies & symbol.bodies]
    if not renamed and (members := _members(sources, symbol)):
        # A class is known by its methods, even if one of them changed as it was renamed.
        twins = (each for each in arrivals if _members(sources, each) == members)
        renamed = [each for each in twins if sources.resemble(symbol, each)]
    if sources.telling_lines(symbol):
        return renamed
    # A body such as `pass` proves little, so nothing else may claim it.
    return renamed if len(renamed) == 1 and renamed[0].file.path == symbol.file.path else []


def _members(sources: Sources, outer: Definition) -> set[str]:
    prefix = f"{outer.name}."
    return {n.removeprefix(prefix) for n in sources.names(outer.file) if n.startswith(prefix)}


def _other_files(
    sources: Sources, symbol: Definition, here: str, there: str
) -> Iterator[tuple[File, File]]:
    """The changed files that may hold the symbol. Reading one costs far less than parsing it."""
    name = bare(symbol.name).encode()
    words = re.findall(rb"\w++", b" ".join(sorted(sources.telling_lines(symbol))))
    longest = max((word for word in words if word != name), key=len, default=name)
    for change in sources.changes(here, there):
        if change.status == "D" or has_grammar(change.path) != has_grammar(symbol.file.path):
            continue
        # A submodule's entry is no file.
        new = sources.file(there, change.path)
        if name in (text := sources.text(new)) or longest in text:
            yield sources.file(here, (change.sources or [change.path])[0]), new


_read_numbers = msgspec.msgpack.Decoder(list[int]).decode


class Routes:
    """Commits are the numbers of one view. Routes depend on the graph's shape alone."""

    def __init__(self, view: View, tip: str) -> None:
        self.view = view
        self.tip = self.number(tip)
        self._shas: dict[int, str] = {}

    def number(self, sha: str) -> int:
        return self.view.graph.numbers([sha]).get(sha, 0)

    def sha(self, number: int) -> str:
        if number not in self._shas:
            query = "SELECT sha FROM commits WHERE number = ?"
            self._shas[number] = self.view.store.run(query, number).fetchone()[0].hex()
        return self._shas[number]

    def parents(self, number: int) -> list[int]:
        row = self.view.store.one("SELECT parents FROM runs WHERE start = ?", number)
        return _read_numbers(row[0]) if row else [number - 1]

    def first_parents(self, top: int, floor: int = 0) -> list[int]:
        """From `top` back to the root, or at least as far as `floor`."""
        starts, parents = self._runs
        line: list[int] = []
        while top and top >= floor:
            run = bisect_right(starts, top) - 1
            line += range(top, starts[run] - 1, -1)
            top = next(iter(_read_numbers(parents[run])), 0)
        return line

    def back_to(self, old: int, top: int) -> list[int]:
        """From `top` to an ancestor, leaving first parents as late as may be. Else empty."""

        def lacks_it(number: int) -> bool:
            return old not in self.view.graph.ancestors(number)

        route: list[int] = []
        line = self.mainline if top == self.tip else self.first_parents(top, old)
        while reaching := bisect_left(line, True, key=lacks_it):
            route += line[:reaching]
            if route[-1] == old:
                break
            side = next(parent for parent in self.parents(route[-1]) if not lacks_it(parent))
            line = self.first_parents(side, old)
        return route

    def fork(self, one: int, other: int) -> int | None:
        """Where the first parents of `one` join the ancestors of `other`."""
        line, ancestors = self.first_parents(one), self.view.graph.ancestors(other)
        joined = bisect_left(line, True, key=ancestors.__contains__)
        return line[joined] if joined < len(line) else None

    @cached_property
    def mainline(self) -> list[int]:
        return self.first_parents(self.tip)

    @cached_property
    def _runs(self) -> tuple[list[int], list[bytes]]:
        rows = self.view.store.run("SELECT start, parents FROM runs ORDER BY start").fetchall()
        return [start for start, _ in rows], [parents for _, parents in rows]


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


class Place(Struct, frozen=True, array_like=True, gc=False):
    path: str
    name: str | None = None
    """None for the file or folder as a whole."""
    is_gone: bool = False
    """Then this is where it was last seen."""
    origin: tuple[str, str] | None = None
    """The path and the name that the record's own commit knew."""


def scoped_names(declared: Declaration, path: str) -> list[str]:
    """What `X-Scope` narrows a path to. An empty name stands for the whole of it."""
    scopes = map(parse_scope, values(declared.trailers, "X-Scope"))
    return sorted({name or "" for scope, name in scopes if scope == path})


class Placer:
    """Places one declaration."""

    def __init__(self, follower: Follower, declared: Declaration) -> None:
        self._follower = follower
        self._sources, self._routes = follower.sources, follower.routes
        self._declared = declared
        self._sha = declared.sha or ""
        self._commit = self._routes.number(self._sha)

    def places(self, path: str) -> list[Place]:
        """`path` is one of the declaration's, as its commit spelled it."""
        found = self._scoped(path) if self._declared.scoped else self._changed(path)
        return list(dict.fromkeys(found))

    def whole(self, path: str) -> list[Place]:
        return [Place(today) for today in self._todays_names(path, self._commit)]

    def _changed(self, path: str) -> Iterator[Place]:
        new = self._sources.file(self._sha, path)
        parents = self._routes.parents(self._commit)
        olds = [self._sources.file(self._routes.sha(parent), path) for parent in parents]
        old = olds[0] if olds else File(path, None)
        if not old.blob and not new.blob:
            # A submodule, or a file whose content is missing, which reading it will report.
            new = File(path, self._sources.blobs.listed(self._sha, path))
        elif parents and not (old.blob and new.blob) and len(self._declared.paths) > 1:
            for change in self._sources.changes(self._routes.sha(parents[0]), self._sha):
                if change.sources and path in (change.path, *change.sources):
                    old = File(change.sources[0], change.before)
                    new = File(change.path, change.after)
        names = self._differing(old, new)
        # A merge is about what it resolved, or failing that, what it brought in.
        names = names.intersection(*(self._differing(other, new) for other in olds[1:])) or names
        if not names:
            yield from self.whole(path)
        for name in sorted(names):
            yield from self._followed(name, old, new)

    def _scoped(self, path: str) -> Iterator[Place]:
        for written in scoped_names(self._declared, path):
            yield from self._named(path, written) if written else self.whole(path)

    def _named(self, path: str, written: str) -> Iterator[Place]:
        """The commit has the symbol, or removed it, or else the name is taken as it is today."""
        new = self._sources.file(self._sha, path)
        parents = self._routes.parents(self._commit)
        old = self._sources.file(self._routes.sha(parents[0]), path) if parents else new
        names = self._meant(written, new) or self._meant(written, old)
        for name in names:
            yield from self._followed(name, old, new)
        for today in [] if names else self._todays_names(path, self._commit):
            file = self._sources.file(self._routes.sha(self._routes.tip), today)
            # What we never saw, such as a constant, is gone only if its word is.
            is_gone = written.rpartition(".")[2].encode() not in self._sources.text(file)
            meant = self._meant(written, file)
            yield from [Place(today, name) for name in meant] or [Place(today, written, is_gone)]

    def _meant(self, written: str, file: File) -> list[str]:
        names = self._sources.names(file)
        return [written] if written in names else sorted(resolve(written, names))

    def _followed(self, name: str, old: File, new: File) -> Iterator[Place]:
        commits = [self._commit]
        if not (symbol := self._sources.definition(new, name)):
            symbol = self._sources.definition(old, name)
            commits.insert(0, self._routes.parents(self._commit)[0])
        assert symbol
        origin = symbol.file.path, name
        for commit, last in self._follower.forward(symbol, commits):
            if commit == self._routes.tip:
                yield Place(last.file.path, last.name, origin=origin)
            else:
                yield from self._lost(last, commit, origin)

    def _lost(self, last: Definition, commit: int, origin: tuple[str, str]) -> Iterator[Place]:
        """A name that has come back, after a revert or a syntax error, has its records again."""
        for today in self._todays_names(last.file.path, commit):
            file = self._sources.file(self._routes.sha(self._routes.tip), today)
            yield Place(today, last.name, last.name not in self._sources.names(file), origin)

    def _differing(self, old: File, new: File) -> set[str]:
        # Records come newest first, so in this order each version is close to the one before.
        after, before = self._sources.outline(new), self._sources.outline(old)
        return {symbol.name for symbol in changed_between(before, after)}

    def _todays_names(self, path: str, commit: int) -> list[str]:
        return sorted(self._routes.view.renames.follow(path, commit))
