"""Where records belong among today's symbols. Every symbol query goes through this.

The records of a symbol, of some lines, or of a file with the symbols that moved into it.

From a name or some lines of a file, to its symbols and the places that concern them.

The symbols of many records at once, which may take a while.

Giving records their `symbols`. Names come from code that anyone wrote, so they are screened.

The functions, methods and classes that records are about, followed to where they are today.
"""

import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from msgspec.structs import replace

from lorepipe.git.repository import GitError
from lorepipe.history.index import Progress
from lorepipe.history.memory import Memory, View
from lorepipe.history.symbols.follow import Follower, Place, Placer, Routes, scoped_names
from lorepipe.history.symbols.target import LineRange, Target, is_within, nearest, resolve
from lorepipe.history.symbols.versions import Cache, File, OutOfTimeError, Sources
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.screen import screen_text, shown
from lorepipe.protocol.values import covers
from lorepipe.symbols.outline import Symbol, symbols_in
from lorepipe.text import encode_path
from lorepipe.wire import Gap, Notice, Record

UNSEEN = Gap(
    "partial-clone",
    "this clone lacks versions of files that tell a record's symbols, so the record stands for"
    " the whole file; run git fetch --refetch --no-filter",
)


class Atlas:
    """With a `budget` of seconds, whatever is not cached raises OutOfTimeError once it is spent."""

    def __init__(self, memory: Memory, *, budget: float | None = None) -> None:
        self.memory = memory
        self._has_seen_all = True
        # While history is still being indexed there is no tip, and so nothing to follow.
        self._tip = next(iter(memory.held(memory.tips[:1])), "")
        shape = memory.ask(lambda view: view.store.shape) or ""
        self._era = f"{self._tip}-{zlib.crc32(shape.encode()):x}"
        self._facts = Cache(memory.index.folder if memory.index.store.path else None)
        self._sources = Sources(memory.repo, self._facts, budget)
        self._last_follower: Follower | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._sources.blobs.close()
        self._facts.close()

    @property
    def gaps(self) -> list[Gap]:
        return [] if self._has_seen_all else [UNSEEN]

    def committed(self, path: str) -> list[Symbol]:
        """The file's symbols at the tip."""

        def blob() -> str:
            return self._sources.blobs.listed(self._tip, path) or ""

        try:
            found = (
                self._tip and path and self._facts.recall(self._key(path), str, blob, tip=self._era)
            )
            return self._sources.outline(File(path, found or None))
        except GitError:
            self._has_seen_all = False
            return []

    def current(self, path: str) -> list[Symbol]:
        """The file's symbols in the work tree, or at the tip if it is not there."""
        if (source := self.work_text(path)) is None:
            return self.committed(path)
        key = self._key(path, len(source), zlib.crc32(source), zlib.adler32(source))
        return self._facts.recall(
            key, list[Symbol], lambda: symbols_in(path, source), tip=self._era
        )

    def work_text(self, path: str) -> bytes | None:
        root = self.memory.repo.root
        location = os.path.join(os.fsencode(root or ""), encode_path(path))
        if not root or not os.path.isfile(location):
            return None
        try:
            with open(location, "rb") as file:
                return file.read()
        except OSError:
            return None

    def holds(self, path: str) -> bool:
        """Whether the tip has this file or folder."""
        name = os.fsdecode(encode_path(path))
        return not path or bool(self.memory.repo.run("ls-tree", self._tip, "--", name))

    def former_files(self, path: str, names: Collection[str]) -> set[str]:
        """Other files that these symbols of the tip have been in, by their old and new names."""

        def find(name: str, view: View) -> list[str]:
            symbol = self._sources.definition(self._sources.file(self._tip, path), name)
            follower = self._follower(view)
            homes = follower.former_homes(symbol) if symbol else set()
            return [new for at, old in homes for new in (old, *view.renames.follow(old, at))]

        files: set[str] = set()
        for name in names if self._tip else ():
            try:
                search = partial(self.memory.ask, partial(find, name))
                key = self._key("homes", path, name)
                files.update(self._facts.recall(key, list[str], search, tip=self._era))
            except GitError:
                self._has_seen_all = False
        return files - {path}

    def places(
        self, records: Sequence[Record], files: Collection[str] | None = None
    ) -> Iterator[tuple[Record, list[Place]]]:
        """Each record with its places. Given today's `files`, only those that started in them."""
        by_ref: dict[str, list[Declaration]] = {}
        for declared in self.memory.declarations(record.ref for record in records):
            by_ref.setdefault(declared.ref, []).append(declared)
        for record in records:
            own = [d for d in by_ref.get(record.ref, ()) if record.id or d.sha == record.sha]
            scoped = {declared.sha for declared in own if declared.scoped}
            own = [declared for declared in own if declared.scoped or declared.sha not in scoped]
            if own and self._tip:
                yield record, self.memory.ask(partial(self._places_of, own, files))
            else:  # A withheld id leads to no declaration.
                yield record, [Place(path) for path in record.paths]

    def all_places(
        self, records: Sequence[Record], files: Collection[str] | None = None
    ) -> list[tuple[Record, list[Place]]]:
        """As `places`, remembered in one piece, since a busy file has hundreds of records."""
        notes = self.memory.ask(lambda view: view.store.get("notes"))
        listing = " ".join(f"{record.ref} {record.sha}" for record in records).encode()
        sums = zlib.crc32(listing), zlib.adler32(listing)
        found = self._facts.recall(
            self._key(sums, notes, self.memory.at, files and sorted(files)),
            list[list[Place]],
            lambda: self._in_order_of_history(records, files),
            tip=self._era,
            is_sure=lambda: self._has_seen_all,
        )
        return list(zip(records, found, strict=True))

    def _in_order_of_history(
        self, records: Sequence[Record], files: Collection[str] | None
    ) -> list[list[Place]]:
        """Dates may tie or lie, and a version is cheapest to parse just after its neighbour."""
        numbers = self.memory.ask(lambda view: view.graph.numbers(r.sha or "" for r in records))
        ordered = sorted(records, key=lambda record: -numbers.get(record.sha or "", 0))
        found = {id(record): places for record, places in self.places(ordered, files)}
        return [found[id(record)] for record in records]

    def _places_of(
        self, declarations: list[Declaration], files: Collection[str] | None, view: View
    ) -> list[Place]:
        places = []
        for declared in declarations:
            placer = Placer(self._follower(view), declared)
            for path in declared.paths:
                whole = placer.whole(path)
                if files is not None and not any(place.path in files for place in whole):
                    # It may be a folder around them.
                    places += whole if "" in scoped_names(declared, path) else []
                    continue
                key = self._key(declared.sha, path, *scoped_names(declared, path))
                try:
                    find = partial(placer.places, path)
                    places += self._facts.recall(key, list[Place], find, tip=self._era)
                except GitError:
                    self._has_seen_all = False
                    places += whole
        return places

    def _follower(self, view: View) -> Follower:
        if not self._last_follower or self._last_follower.routes.view is not view:
            self._last_follower = Follower(self._sources, Routes(view, self._tip))
        return self._last_follower

    def _key(self, *parts: object) -> str:
        return f"{self._era} {parts!a}"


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


Placed = list[tuple[Record, list[Place]]]


def with_symbols(placed: Placed) -> list[Record]:
    """Nearly all names are harmless, so they are read in one go."""
    listing = ";\n".join(sorted({name for _, places in placed for name in _labels(places)}))
    are_harmless = screen_text(listing) == listing
    return [_labelled(record, places, are_harmless) for record, places in placed]


def _labelled(record: Record, places: list[Place], are_harmless: bool) -> Record:
    """A record whose code lives on in another file is no orphan."""
    symbols = sorted(_labels(places))
    homes = {place.path for place in places if place.name and not place.is_gone}
    if not are_harmless:
        symbols, homes = [shown(symbol) for symbol in symbols], set(map(shown, homes))
    flags = [flag for flag in record.flags if not (homes and flag == "orphaned")]
    return replace(record, symbols=symbols, paths=sorted({*record.paths, *homes}), flags=flags)


def _labels(places: list[Place]) -> set[str]:
    return {f"{place.path}#{place.name}" for place in places if place.name}


Tell = Callable[[Gap | Notice], None]

_FEW_FILES = 20


def for_target(
    memory: Memory, path: str, target: Target, tell: Tell = lambda aside: None
) -> list[Record]:
    """The target's own records and then those of the whole file, each newest first.

    `path` is the target's, from the root. Gaps and notices go to `tell`.
    """
    records: list[Record] = []
    with Atlas(memory) as atlas:
        spellings = memory.spellings(path)
        for today in [new for old in spellings for new in memory.successors(old) or [old]]:
            records += _answer(atlas, today, target, tell)
        for gap in atlas.gaps:
            tell(gap)
    return distinct(records)


def touching(
    memory: Memory,
    records: Sequence[Record],
    path: str,
    line_ranges: Iterable[LineRange],
    *,
    budget: float,
) -> set[str]:
    """The refs of the `records` that are about the symbols at these lines of the work tree.

    After `budget` seconds it answers with what it has, and a later call goes on from there.
    """
    refs = set()
    with Atlas(memory, budget=budget) as atlas, suppress(OutOfTimeError):
        current = atlas.current(path)
        if names := names_at(current, line_ranges):
            selection = Selection(path, as_committed(names, current, atlas.committed(path)))
            # A record that was inherited has its symbols, and started in another file.
            files = {path}.union(*(record.paths for record in records if record.symbols))
            for record, places in atlas.places(records, files):
                if selection.concerns(places):
                    refs.add(record.ref)
    return refs


def arrived(
    memory: Memory, records: Sequence[Record], paths: Sequence[str], *, budget: float | None
) -> list[Record]:
    """Those of `records` that have a symbol in one of these files today."""
    placed: Placed = []
    with Atlas(memory, budget=budget) as atlas, suppress(OutOfTimeError):
        for record, places in atlas.places(records):
            if any(place.path in paths and not place.is_gone for place in places):
                placed.append((record, places))
    return with_symbols(placed)


def distinct(records: Iterable[Record]) -> list[Record]:
    """Records without an id share a ref if they say the same, and still are two."""
    return list({(record.ref, record.sha): record for record in records}.values())


def _answer(atlas: Atlas, path: str, target: Target, tell: Tell) -> list[Record]:
    current, committed = atlas.current(path), atlas.committed(path)
    present = {symbol.name for symbol in (*current, *committed)}
    if target.lines:
        chosen = names_at(current, [target.lines])
    else:
        chosen = with_members(resolve(target.symbol or "", present), present)
    chosen = as_committed(chosen, current, committed)
    files = {path} | atlas.former_files(path, chosen)
    placed = atlas.all_places(atlas.memory.for_paths(sorted(files)), files)

    selection = Selection(path, chosen)
    if target.symbol:
        # Members that are gone still belong to their class, and a name that is gone to the file.
        seen = {p.name for _, places in placed for p in places if p.name and p.path == path}
        selection.names = with_members(chosen or resolve(target.symbol, seen), seen)
    own = [(record, places) for record, places in placed if selection.concerns(places)]
    if target.symbol and not chosen:
        own += _left(path, target.symbol, placed, tell)
        if not own:
            tell(_unknown(path, target.symbol, present))
    elif not chosen:
        tell(_outside(atlas, path, target))
    whole = [
        (record, places)
        for record, places in placed
        if any(place.name is None and covers(place.path, path) for place in places)
    ]
    return _completed(atlas, own + whole)


def _left(path: str, written: str, placed: Placed, tell: Tell) -> Placed:
    """The records of a symbol that has another name or file by now, or is gone."""
    found: Placed = []
    homes = set()
    for record, places in placed:
        for place in places:
            known = [(place.path, place.name or ""), place.origin or ("", "")]
            if resolve(written, [name for file, name in known if file == path]):
                found.append((record, places))
                if not place.is_gone and (place.path, place.name) != (path, written):
                    homes.add(shown(f"{place.path}#{place.name}"))
                elif place.is_gone:
                    tell(Notice("removed-symbol", f"{path} no longer has {written}"))
    if homes:
        tell(Notice("moved-symbol", f"{path}#{written} is now {', '.join(sorted(homes))}"))
    return found


def _completed(atlas: Atlas, placed: Placed) -> list[Record]:
    """With the symbols of their other files too, unless a commit had very many."""
    few = [record for record, _ in placed if 1 < len(record.paths) <= _FEW_FILES]
    everywhere = {id(record): places for record, places in atlas.all_places(few)}
    return with_symbols([(r, everywhere.get(id(r), places)) for r, places in placed])


def _unknown(path: str, written: str, present: set[str]) -> Notice:
    close = ", ".join(map(shown, nearest(written, present)))
    hint = f"; did you mean {close}?" if close else ""
    return Notice("unknown-symbol", f"{path} has no symbol {written}{hint}")


def _outside(atlas: Atlas, path: str, target: Target) -> Notice:
    first, last = target.lines or (0, 0)
    text = atlas.work_text(path)
    if text is not None and first > (count := len(text.splitlines())):
        return Notice("unknown-line", f"{path} has no line {first}: it ends at {count}")
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    return Notice("no-symbol", f"{path} has no symbol at {lines}")


def with_arrivals(
    atlas: Atlas, paths: Sequence[str], own: Sequence[Record], progress: Progress
) -> list[Record]:
    """The `own` records of `paths`, and those of the symbols that moved into these files."""
    placed = _placed(atlas, own, progress)
    files = set()
    for path in paths:
        files |= atlas.former_files(path, {symbol.name for symbol in atlas.committed(path)})
    if files:
        others = atlas.all_places(atlas.memory.for_paths(sorted(files)), files)
        arrived = [record for record, places in others if any(p.path in paths for p in places)]
        placed += atlas.all_places(arrived)
    records = distinct(with_symbols(placed))
    return sorted(records, key=lambda record: record.committed_at or "", reverse=True)


def with_orphans(atlas: Atlas, records: Sequence[Record], progress: Progress) -> list[Record]:
    """The records with their symbols, flagged `orphaned` if all that they are about is gone."""
    placed = _placed(atlas, records, progress)
    labelled = with_symbols(placed)
    for record, (_, places) in zip(labelled, placed, strict=True):
        if "orphaned" not in record.flags and _are_gone(atlas, places):
            record.flags.append("orphaned")
    return labelled


def _placed(atlas: Atlas, records: Sequence[Record], progress: Progress) -> Placed:
    placed = []
    for each in atlas.places(records):
        placed.append(each)
        progress(1)
    return placed


def _are_gone(atlas: Atlas, places: Sequence[Place]) -> bool:
    fates = {place.is_gone for place in places if place.name}
    return fates == {True} and not any(atlas.holds(p.path) for p in places if not p.name)
