"""Following a path through the renames of files and folders, in the order that ancestry gives."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lorepipe.history.graph import Graph, Reach
from lorepipe.history.store import Store
from lorepipe.protocol.scope import folders_of

# Parallel branches that move folders into each other would grow a name for ever.
_MAX_DEPTH = 128


class Move(NamedTuple):
    number: int
    target: str


def inside(folder: str) -> tuple[str, str]:
    """Bounds for `name >= ? AND name < ?`. In byte order, `0` follows `/`."""
    return f"{folder}/", f"{folder}0"


class Renames:
    """The renames that one view of history holds."""

    def __init__(self, store: Store, graph: Graph, reach: Reach) -> None:
        self._store = store
        self._graph = graph
        self._reach = reach
        self._moves_from: dict[str, list[Move]] = {}
        self._moves_of: dict[str, list[Move]] = {}

    def moved(self, paths: set[str]) -> set[str]:
        """Those of `paths` that were ever moved, alone or with a folder."""
        self._load(paths)
        return {path for path in paths if self._moves_of[path]}

    def follow(self, path: str, number: int) -> set[str]:
        """Today's names of what was called `path` at commit `number`."""
        if not self._moves(path):
            return {path}
        names, taken = set(), set()
        pending = [Move(number, path)]
        while pending:
            since, name = pending.pop()
            onward = self._next_moves(name, since)
            if not onward:
                names.add(name)
            # Parallel branches can rename in a circle.
            pending += (move for move in onward if move not in taken)
            taken.update(onward)
        return names or {path}

    def outcomes(self, path: str, latest: int) -> set[str]:
        """Every name that `follow` may give for a commit numbered up to `latest`."""
        moves = self._moves(path)
        names = self.follow(path, latest)
        names.update(*(self.follow(move.target, move.number) for move in moves))
        return names | {path} if all(move.number < latest for move in moves) else names

    def successors(self, path: str) -> set[str]:
        """Today's names of a path that was moved away, if nothing has taken its place since."""
        if not (moves := self._moves(path)):
            return set()
        arrivals = set(self._arrivals(path))
        last = (m for m in moves if not any(self._graph.precedes(m.number, n) for n in arrivals))
        return {name for move in last for name in self.follow(move.target, move.number)} - {path}

    def former_names(self, paths: Iterable[str]) -> set[str]:
        """`paths`, and every name that might lead to them or into them. `follow` decides."""
        pending: list[tuple[str, int | None]] = [(path, None) for path in paths]
        seen = set(pending)
        while pending:
            found = self._sources(*pending.pop()) - seen
            seen |= found
            pending += found
        return {name for name, _ in seen}

    def ever_held(self, path: str) -> bool:
        return any(self._arrivals(path))

    def spelled_as(self, path: str) -> set[str]:
        """The names in history that a case-blind disk takes for `path`."""
        wanted = f"{path}/".casefold()
        rows = self._store.run("SELECT DISTINCT path FROM events WHERE kind = 'gained'")
        held = (name for (name,) in rows if f"{name}/".casefold().startswith(wanted))
        return {"/".join(name.split("/")[: wanted.count("/")]) for name in held}

    def _load(self, paths: set[str]) -> None:
        fresh = {path: _containers(path) for path in paths if path not in self._moves_of}
        names = {name for each in fresh.values() for name in each if name not in self._moves_from}
        self._moves_from.update((name, []) for name in names)
        query = "SELECT path, number, target FROM events WHERE kind = 'moved' AND path IN ({})"
        for source, number, target in self._store.among(query, names):
            if number in self._reach:
                self._moves_from[source].append(Move(number, target))
        self._moves_of.update((path, self._gather(path, each)) for path, each in fresh.items())

    def _moves(self, path: str) -> list[Move]:
        if path not in self._moves_of:
            self._load({path})
        return self._moves_of[path]

    def _gather(self, path: str, containers: list[str]) -> list[Move]:
        """The moves of the path and its folders. Within a commit, the innermost wins."""
        targets: dict[int, str] = {}
        for source in containers:
            for number, target in self._moves_from[source]:
                targets.setdefault(number, _rebased(path, source, target))
        return [Move(*move) for move in targets.items()]

    def _next_moves(self, path: str, since: int) -> list[Move]:
        """A move before `since` took an earlier file of this name. Any other took this one."""
        precedes = self._graph.precedes
        later = [move for move in self._moves(path) if not precedes(move.number, since)]
        if len(later) > 1:
            later = [m for m in later if not any(precedes(o.number, m.number) for o in later)]
        return [move for move in later if move.target.count("/") < _MAX_DEPTH]

    def _arrivals(self, path: str) -> Iterator[int]:
        """The commits that put a file at `path`, or inside it."""
        query = "SELECT number FROM events WHERE kind = 'gained' AND "
        rows = self._store.run(query + "(path = ? OR path >= ? AND path < ?)", path, *inside(path))
        return (number for (number,) in rows if number in self._reach)

    def _sources(self, path: str, until: int | None) -> set[tuple[str, int]]:
        """The moves that brought something to `path` by commit `until`: each name and commit."""
        query = "SELECT path, target, number FROM events WHERE kind = 'moved' AND "
        around = self._store.among(query + "target IN ({})", _containers(path))
        within = self._store.run(query + "target > ? AND target < ?", *inside(path))
        sources = {(_rebased(path, new, old), number) for old, new, number in around}
        sources |= {(old.removesuffix("/"), number) for old, _, number in within}
        return {
            (name, number)
            for name, number in sources
            if number in self._reach and name.count("/") < _MAX_DEPTH
            if until is None or not self._graph.precedes(until, number)
        }


def _containers(path: str) -> list[str]:
    """The path as a file, as a folder, and the folders around it."""
    return [path, f"{path}/", *(f"{folder}/" for folder in folders_of(path))]


def _rebased(path: str, source: str, target: str) -> str:
    return target.removesuffix("/") + path[len(source.removesuffix("/")) :]
