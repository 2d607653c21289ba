"""Following a path through the renames of files and folders, in the order that ancestry gives.

What commits did to the names in the tree: files gained and lost, files and folders moved.

Records whose files are all gone.

The tips' trees decide. The index's events cannot: a merge that keeps a file which one side deleted,
or drops one that a side added, equals one of its parents there and so leaves no event.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from lorepipe.git import changes as trees
from lorepipe.git.changes import Change, Changes
from lorepipe.git.commits import Commit, Listing
from lorepipe.git.repository import GitError, Repository
from lorepipe.history.graph import Graph, Reach
from lorepipe.history.index import PARTIAL
from lorepipe.history.store import Store
from lorepipe.protocol.values import folders_of, parse_scope, with_folders
from lorepipe.wire import Record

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


class Event(NamedTuple):
    path: str
    kind: Literal["gained", "lost", "moved"]
    target: str = ""


def find_events(
    repo: Repository, commits: Sequence[Commit], changes: Changes
) -> tuple[dict[str, list[Event]], list[str]]:
    """Each commit's events, and the commits whose renames a partial clone may hide."""
    listed = {sha: changes.of(sha) for sha in changes.adding_or_removing()}
    # Comparing contents is the slow part, and few commits could hold a rename at all.
    suspects = [c for c in commits if c.sha in listed and _may_rename(listed[c.sha])]
    unsure = []
    try:
        renames = trees.with_renames(repo, suspects)
    except GitError:
        if not repo.is_partial:
            raise
        renames = trees.with_renames(repo, suspects, exact=True)
        unsure = [commit.sha for commit in suspects if _may_rename(renames.of(commit.sha))]
    listed |= {commit.sha: renames.of(commit.sha) for commit in suspects}
    return {sha: list(_events(its_changes)) for sha, its_changes in listed.items()}, unsure


def events_between(repo: Repository, old: str, new: str) -> list[Event]:
    try:
        return list(_events(trees.renames_between(repo, old, new)))
    except GitError:
        if not repo.is_partial:
            raise
        return list(_events(trees.renames_between(repo, old, new, exact=True)))


def _may_rename(changes: Sequence[Change]) -> bool:
    statuses = {change.status for change in changes if not change.is_folder}
    return {"A", "D"} <= statuses or any(status.startswith("AA") for status in statuses)


def _events(changes: Sequence[Change]) -> Iterator[Event]:
    for change in changes:
        if change.is_folder:
            continue
        if change.sources or set(change.status) == {"A"}:
            yield Event(change.path, "gained")
        elif set(change.status) == {"D"}:
            yield Event(change.path, "lost")
        for source in change.sources:
            yield Event(source, "moved", change.path)
    yield from _folder_moves(changes)


def _folder_moves(changes: Sequence[Change]) -> Iterator[Event]:
    """A folder moved if it is gone, and most of its files went to one folder that is new."""
    folders = [change for change in changes if change.is_folder]
    gone = {name for change in folders for name in _names_lost(change)}
    new = {change.path for change in folders if change.status in ("A", "R")}
    if not gone or not new:
        return
    files = [change for change in changes if not change.is_folder]
    sizes = Counter(f for change in files for name in _names_lost(change) for f in folders_of(name))
    votes = Counter(
        pair
        for change in files
        for old in change.sources
        for pair in _folder_pairs(old, change.path)
    )
    for (source, target), count in votes.items():
        if source in gone and target in new and count * 2 > sizes[source]:
            yield Event(f"{source}/", "moved", f"{target}/")


def _names_lost(change: Change) -> list[str]:
    return [change.path] if change.status == "D" else change.sources


def _folder_pairs(old: str, new: str) -> Iterator[tuple[str, str]]:
    """`a/x/f` to `b/x/f` speaks for `a/x` to `b/x`, and for `a` to `b`."""
    for source, target in zip(folders_of(old), folders_of(new), strict=False):
        yield source, target
        if source.rpartition("/")[2] != target.rpartition("/")[2]:
            break


_COVERED = "SELECT DISTINCT name FROM handles WHERE kind = 'path'"
_OF_NAMES = """FROM handles JOIN declarations ON id = declaration
    WHERE kind = 'path' AND name IN ({})"""
_LATEST = f"SELECT name, max(number) {_OF_NAMES} GROUP BY name"
_COVERING = f"SELECT ref {_OF_NAMES}"
_PERHAPS_RENAMED = """SELECT path, number FROM events JOIN gaps USING (number)
    WHERE kind = 'lost' AND reason = ? AND path IN ({})"""


class Orphans:
    def __init__(
        self, repo: Repository, tips: Sequence[str], store: Store, reach: Reach, renames: Renames
    ) -> None:
        self._is_partial = repo.is_partial
        self._listing = Listing(repo, tips)
        self._store = store
        self._reach = reach
        self._renames = renames

    def among(
        self, records: Sequence[Record], former: Mapping[str, set[str]], asked: Collection[str] = ()
    ) -> list[Record]:
        """`former` has, by ref, the declared names that were moved since.

        One file that lives clears a record. Most often that is an `asked` one, or else its first.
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
        """The refs of every orphan, and of other records that lost a file."""
        names = {name for (name,) in self._store.run(_COVERED)}
        latest = self._store.among(_LATEST, self.gone(names) | self._renames.moved(names))
        # Most absent names were only moved. That is settled by name, and not for each record.
        outcomes = {name: self._renames.outcomes(name, number) for name, number in latest}
        gone = self.gone(set().union(*outcomes.values()))
        doubtful = (name for name, today in outcomes.items() if not gone.isdisjoint(today))
        return {ref for (ref,) in self._store.among(_COVERING, doubtful)}

    def gone(self, paths: set[str]) -> set[str]:
        """Those of `paths` that no tip holds, leaving out any that this clone cannot judge."""
        try:
            absent = paths - self._listing.holding(paths)
        except GitError:
            if not self._is_partial:
                raise
            return set()
        if self._is_partial:
            rows = self._store.among(_PERHAPS_RENAMED, absent, PARTIAL.reason)
            absent -= {path for path, number in rows if number in self._reach}
        return absent

    def _looks_ahead(self, record: Record) -> bool:
        """A scope may name an ignored file, or one still to be written. Neither is gone."""
        scopes = (parse_scope(value)[0] for value in record.values("X-Scope") if value)
        return not all(map(self._renames.ever_held, scopes))
