"""Following a path through the renames of files and folders, in the order that ancestry gives."""

from collections.abc import Iterable, Iterator

from lorepipe.history.graph import Graph, Reach
from lorepipe.history.store import Store
from lorepipe.protocol.scope import folders_of

# Parallel branches that move folders into each other would grow a name for ever.
_MAX_DEPTH = 128
_MOVES = "SELECT path, number, target FROM events WHERE kind = 'moved' AND path IN ({})"

Move = tuple[int, str]
"""A commit's number, and the name that it gave."""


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
        self._moved_folders: dict[str, list[str]] = {}
        self._onward: dict[Move, list[Move]] = {}

    def moved(self, paths: set[str]) -> set[str]:
        """Those of `paths` that were ever moved, alone or with a folder."""
        self._load(paths)
        return {path for path in paths if self._moves(path)}

    def follow(self, path: str, number: int) -> set[str]:
        """Today's names of what was called `path` at commit `number`."""
        if not self._moves(path):
            return {path}
        names, taken = set(), set()
        pending = [(number, path)]
        while pending:
            # Parallel branches can rename in a circle.
            if (arrival := pending.pop()) not in taken:
                taken.add(arrival)
                onward = self._next_moves(arrival)
                pending += onward
                if not onward:
                    names.add(arrival[1])
        return names or {path}

    def outcomes(self, path: str, latest: int) -> set[str]:
        """Every name that `follow` may give for a commit numbered up to `latest`."""
        moves = self._moves(path)
        names = self.follow(path, latest)
        names.update(*(self.follow(target, number) for number, target in moves))
        return names | {path} if all(number < latest for number, _ in moves) else names

    def successors(self, path: str) -> set[str]:
        """Today's names of a path that was moved away, if nothing has taken its place since."""
        if not (moves := self._moves(path)):
            return set()
        arrivals = set(self._arrivals(path))
        return {
            name
            for number, target in moves
            if not any(self._graph.precedes(number, arrival) for arrival in arrivals)
            for name in self.follow(target, number)
        } - {path}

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

    def _load(self, paths: Iterable[str]) -> None:
        """Read the moves of `paths` and of all that they became, with one query a generation."""
        while names := self._unread(paths):
            self._moves_from.update({name: [] for name in names})
            paths = []
            for source, number, target in self._store.among(_MOVES, names):
                if number in self._reach:
                    self._moves_from[source].append((number, target))
                    paths.append(target.removesuffix("/"))

    def _unread(self, paths: Iterable[str]) -> set[str]:
        """The `_containers` of these paths whose moves are still to be read."""
        unread = set()
        for path in paths:
            if path not in self._moves_from:
                unread.add(path)
            # A folder is never read without those around it.
            while path and (folder := f"{path}/") not in self._moves_from and folder not in unread:
                unread.add(folder)
                path = path.rpartition("/")[0]
        return unread

    def _moves(self, path: str) -> list[Move]:
        """The moves of the path and its folders. Within a commit, the innermost wins."""
        if path not in self._moves_of:
            if path not in self._moves_from:
                self._load([path])
            targets: dict[int, str] = {}
            for number, target in self._moves_from[path]:
                targets.setdefault(number, target)
            for folder in self._moved_around(path):
                for number, target in self._moves_from[folder]:
                    targets.setdefault(number, _rebased(path, folder, target))
            self._moves_of[path] = list(targets.items())
        return self._moves_of[path]

    def _moved_around(self, path: str) -> list[str]:
        """Those of the path as a folder, and of its folders, that were moved. Innermost first."""
        parent = path.rpartition("/")[0]
        if parent not in self._moved_folders:
            folders = (f"{folder}/" for folder in folders_of(path))
            self._moved_folders[parent] = [name for name in folders if self._moves_from[name]]
        around = self._moved_folders[parent]
        return [f"{path}/", *around] if self._moves_from.get(f"{path}/") else around

    def _next_moves(self, arrival: Move) -> list[Move]:
        """A move before the arrival took an earlier file of that name. Any other took this one."""
        if arrival not in self._onward:
            since, path = arrival
            precedes = self._graph.precedes
            later = [(n, target) for n, target in self._moves(path) if not precedes(n, since)]
            if len(later) > 1:
                later = [move for move in later if not any(precedes(n, move[0]) for n, _ in later)]
            self._onward[arrival] = [(n, name) for n, name in later if name.count("/") < _MAX_DEPTH]
        return self._onward[arrival]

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
