"""Following paths through renames of files and folders, and finding those that are gone."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from lorepipe.cache import Store
from lorepipe.git.objects import Listing
from lorepipe.git.repository import Repository
from lorepipe.history.graph import Graph, Reach
from lorepipe.history.index import PARTIAL
from lorepipe.protocol.values import folders_of, parse_scope, with_folders
from lorepipe.wire import Record

# Parallel branches that move folders into each other would grow a name for ever.
_MAX_DEPTH = 128

_MANY_PATHS = 200
_MOVES = "SELECT path, number, target FROM events WHERE kind = 'moved' AND path IN ({})"

_UNPAIRED = "SELECT path, number FROM events WHERE kind = 'unpaired'"

_COVERED = "SELECT DISTINCT name FROM handles WHERE kind = 'path'"
_OF_NAMES = """FROM handles JOIN declarations ON id = declaration
    WHERE kind = 'path' AND name IN ({})"""
_LATEST = f"SELECT name, max(number) {_OF_NAMES} GROUP BY name"
_COVERING = f"SELECT ref {_OF_NAMES}"
_PERHAPS_RENAMED = """SELECT path, number FROM events JOIN gaps USING (number)
    WHERE kind = 'lost' AND reason = ? AND path IN ({})"""

_Move = tuple[int, str]
"""A commit's number, and the name that it gave."""


class Renames:
    """Follows the renames in one view of history, in the order that ancestry gives."""

    def __init__(self, store: Store, graph: Graph, reach: Reach) -> None:
        self._store = store
        self._graph = graph
        self._reach = reach
        self._moves_from: dict[str, list[_Move]] = {}
        self._moves_of: dict[str, list[_Move]] = {}
        self._moved_folders: dict[str, list[str]] = {}
        self._onward: dict[_Move, list[_Move]] = {}

    def moved(self, paths: set[str]) -> set[str]:
        """Return those of `paths` that were ever moved, alone or with a folder."""
        if len(paths) > _MANY_PATHS:
            paths = self._drop_unmoved(paths)
        self._load(paths)
        return {path for path in paths if self._moves(path)}

    def follow(self, path: str, number: int) -> set[str]:
        """Return today's names of what was called `path` at commit `number`."""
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
        """Return every name that `follow` may give for a commit numbered up to `latest`."""
        moves = self._moves(path)
        names = self.follow(path, latest)
        names.update(*(self.follow(target, number) for number, target in moves))
        return names | {path} if all(number < latest for number, _ in moves) else names

    def successors(self, path: str) -> set[str]:
        """Return today's names of a path that was moved, if nothing has replaced it."""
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
        """Return `paths`, and every name that may lead to them or into them."""
        pending: list[tuple[str, int | None]] = [(path, None) for path in paths]
        seen = set(pending)
        while pending:
            found = self._sources(*pending.pop()) - seen
            seen |= found
            pending += found
        return {name for name, _ in seen}

    def ever_held(self, path: str) -> bool:
        """Whether any commit put a file at `path` or inside it."""
        return any(self._arrivals(path))

    def find_unpaired(self, paths: Iterable[str]) -> list[tuple[str, int]]:
        """Return each arrival at or inside `paths`, by any name, that may be an unseen rename."""
        if not self._store.one(_UNPAIRED):
            return []
        query = f"{_UNPAIRED} AND target = 'gained' AND (path = ? OR path >= ? AND path < ?)"
        names = self.former_names(paths)
        rows = (row for name in names for row in self._store.run(query, name, *inside(name)))
        return [(path, number) for path, number in rows if number in self._reach]

    def spelled_as(self, path: str) -> set[str]:
        """Return the names in history that differ from `path` only in letter case."""
        wanted = f"{path}/".casefold()
        rows = self._store.run("SELECT DISTINCT path FROM events WHERE kind = 'gained'")
        held = (name for (name,) in rows if f"{name}/".casefold().startswith(wanted))
        return {"/".join(name.split("/")[: wanted.count("/")]) for name in held}

    def _drop_unmoved(self, paths: set[str]) -> set[str]:
        """Leave out the paths that no commit moved. One scan is quicker than a look-up for each."""
        folders = {path.rpartition("/")[0] for path in paths}
        moved = {f for f in folders if not self._sources_of_moves.isdisjoint([f, *folders_of(f)])}
        return (paths & self._sources_of_moves) | {
            p for p in paths if p.rpartition("/")[0] in moved
        }

    @cached_property
    def _sources_of_moves(self) -> set[str]:
        rows = self._store.run(
            "SELECT path FROM events INDEXED BY moves_by_target WHERE kind = 'moved'"
        )
        return {path.removesuffix("/") for (path,) in rows}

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
        """Return the `_containers` of these paths whose moves are still to be read."""
        unread = set()
        for path in paths:
            if path not in self._moves_from:
                unread.add(path)
            # A folder is never read without those around it.
            while path and (folder := f"{path}/") not in self._moves_from and folder not in unread:
                unread.add(folder)
                path = path.rpartition("/")[0]
        return unread

    def _moves(self, path: str) -> list[_Move]:
        """Return the moves of a path and its folders. Within a commit, the innermost wins."""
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
        """Return the moved folders at or around a path, innermost first."""
        parent = path.rpartition("/")[0]
        if parent not in self._moved_folders:
            folders = (f"{folder}/" for folder in folders_of(path))
            self._moved_folders[parent] = [name for name in folders if self._moves_from[name]]
        around = self._moved_folders[parent]
        return [f"{path}/", *around] if self._moves_from.get(f"{path}/") else around

    def _next_moves(self, arrival: _Move) -> list[_Move]:
        """Return the moves that next took the file which arrived at a name.

        A move before its arrival took an earlier file of that name.
        """
        if arrival not in self._onward:
            since, path = arrival
            precedes = self._graph.precedes
            later = [(n, target) for n, target in self._moves(path) if not precedes(n, since)]
            if len(later) > 1:
                later = [move for move in later if not any(precedes(n, move[0]) for n, _ in later)]
            self._onward[arrival] = [(n, name) for n, name in later if name.count("/") < _MAX_DEPTH]
        return self._onward[arrival]

    def _arrivals(self, path: str) -> Iterator[int]:
        """Yield the commits that put a file at `path`, or inside it."""
        query = "SELECT number FROM events WHERE kind = 'gained' AND "
        rows = self._store.run(query + "(path = ? OR path >= ? AND path < ?)", path, *inside(path))
        return (number for (number,) in rows if number in self._reach)

    def _sources(self, path: str, until: int | None) -> set[tuple[str, int]]:
        """Return the name and commit of each move to `path`, up to commit `until`."""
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


class Orphans:
    """Finds the records whose files are all gone.

    The tips' trees decide. The index's events cannot: a merge that keeps a file which one side
    deleted equals one of its parents there, and so leaves no event.
    """

    def __init__(
        self, repo: Repository, tips: Sequence[str], store: Store, reach: Reach, renames: Renames
    ) -> None:
        self._repo = repo
        self._listing = Listing(repo, tips)
        self._store = store
        self._reach = reach
        self._renames = renames

    def expect(self, asked: Collection[str]) -> None:
        """Have git start on the first question that `among` will put for these paths."""
        self._repo.if_held(lambda: self._listing.start(with_folders(asked)))

    def among(
        self, records: Sequence[Record], former: Mapping[str, set[str]], asked: Collection[str] = ()
    ) -> list[Record]:
        """Return the orphans among `records`.

        `former` has, by ref, the declared names that were moved since. One surviving file clears a
        record, so the likeliest are tried first: the `asked` ones, or else each record's first.
        """
        if not (suspects := [record for record in records if record.paths]):
            return []
        likely = with_folders(asked) if asked else {record.paths[0] for record in suspects}
        alive = likely - self.gone(likely)
        suspects = [record for record in suspects if alive.isdisjoint(record.paths)]
        gone = self.gone({path for record in suspects for path in record.paths})
        suspects = [record for record in suspects if gone.issuperset(record.paths)]
        left = {name for record in suspects for name in former.get(record.ref, ())}
        # A merge may have discarded the rename, and then the file lives under its old name.
        stayed = {name for name in left - self.gone(left) if self._renames.successors(name)}
        return [
            record
            for record in suspects
            if stayed.isdisjoint(former.get(record.ref, ())) and not self._looks_ahead(record)
        ]

    def candidates(self) -> set[str]:
        """Return the refs of every orphan, and of other records that lost a file."""
        if not self._store.one(_COVERED):
            return set()
        self._listing.start()
        names = {name for (name,) in self._store.run(_COVERED)}
        moved = self._renames.moved(names)
        latest = self._store.among(_LATEST, moved | self.gone(names))
        # Most absent names were only moved. That is settled by name, and not for each record.
        outcomes = {name: self._renames.outcomes(name, number) for name, number in latest}
        gone = self.gone(set().union(*outcomes.values()))
        doubtful = (name for name, today in outcomes.items() if not gone.isdisjoint(today))
        return {ref for (ref,) in self._store.among(_COVERING, doubtful)}

    def gone(self, paths: set[str]) -> set[str]:
        """Return those of `paths` that no tip holds, except any this clone cannot judge."""
        if (held := self._repo.if_held(lambda: self._listing.holding(paths))) is None:
            return set()
        absent = paths - held
        rows = self._store.among(f"{_UNPAIRED} AND target = 'lost' AND path IN ({{}})", absent)
        if absent and self._repo.is_partial:
            rows += self._store.among(_PERHAPS_RENAMED, absent, PARTIAL.reason)
        return absent - {path for path, number in rows if number in self._reach}

    def _looks_ahead(self, record: Record) -> bool:
        """Whether a scope names a file that git never had: ignored, or yet to come."""
        scopes = (parse_scope(value)[0] for value in record.values("X-Scope") if value)
        return not all(map(self._renames.ever_held, scopes))


def inside(folder: str) -> tuple[str, str]:
    """Return the bounds of a folder's paths for `name >= ? AND name < ?`. `0` follows `/`."""
    return f"{folder}/", f"{folder}0"


def _containers(path: str) -> list[str]:
    """Return the path as a file, as a folder, and the folders around it."""
    return [path, f"{path}/", *(f"{folder}/" for folder in folders_of(path))]


def _rebased(path: str, source: str, target: str) -> str:
    return target.removesuffix("/") + path[len(source.removesuffix("/")) :]
