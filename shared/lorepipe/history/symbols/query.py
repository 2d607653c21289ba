"""Answers queries by symbol: the records of a function, a class or some lines of a file."""

import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from lorepipe.git.objects import has_path
from lorepipe.git.repository import REFETCH, GitError
from lorepipe.history.graph import Reach
from lorepipe.history.index import Progress
from lorepipe.history.memory import Memory, identity
from lorepipe.history.symbols.facts import Facts, checksum_records, name_tip
from lorepipe.history.symbols.follow import Follower, Routes
from lorepipe.history.symbols.moves import Labels, attach_labels
from lorepipe.history.symbols.places import DeclarationLocator, SymbolPlace, list_scoped_names
from lorepipe.history.symbols.target import LineRange, Target, is_within, nearest, resolve
from lorepipe.history.symbols.versions import FileReader, FileVersion, OutOfTimeError
from lorepipe.history.view import View
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.screen import screen_text, shown
from lorepipe.protocol.values import covers
from lorepipe.symbols.outline import LARGEST, Symbol, has_grammar, symbols_in
from lorepipe.text import encode_path
from lorepipe.wire import Gap, Notice, Record

UNSEEN = Gap(
    "partial-clone",
    "this clone lacks versions of files that show a record's symbols, so the record stands for"
    f" the whole file; {REFETCH}",
)

Placed = list[tuple[Record, list[SymbolPlace]]]

Report = Callable[[Gap | Notice], None]

_FEW_FILES = 20


class SymbolLocator:
    """Locates records among today's symbols, caching what it finds.

    With a `budget` of seconds, whatever is not cached raises OutOfTimeError once that is spent.
    """

    def __init__(self, memory: Memory, *, budget: float | None = None) -> None:
        self.memory = memory
        self._is_complete = True
        self._unread: dict[str, Gap] = {}
        self._tip, self._tip_name = name_tip(memory)
        self._facts = Facts(memory.cache_folder)
        self._reader = FileReader(memory.repo, self._facts, budget)
        self._last_follower: Follower | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader.blobs.close()
        self._facts.close()

    @property
    def gaps(self) -> list[Gap]:
        return [*([] if self._is_complete else [UNSEEN]), *self._unread.values()]

    def committed(self, path: str) -> list[Symbol]:
        """Return the file's symbols at the tip."""

        def blob() -> str:
            return self._reader.blobs.listed(self._tip, path) or ""

        try:
            found = (
                self._tip
                and path
                and self._facts.recall(self._make_key(path), str, blob, tip=self._tip_name)
            )
            return self._reader.outline(FileVersion(path, found or None))
        except GitError:
            self._is_complete = False
            return []

    def current(self, path: str) -> list[Symbol]:
        """Return the file's symbols in the work tree, or at the tip if it is not there."""
        if (source := self.read_work_file(path)) is None:
            return self.committed(path)
        if len(source) > LARGEST and has_grammar(path):
            detail = f"{path} is too large to parse, so its symbols were guessed from indentation"
            self._unread[path] = Gap("oversized", detail)
        key = self._make_key(path, len(source), zlib.crc32(source), zlib.adler32(source))
        return self._facts.recall(
            key, list[Symbol], lambda: symbols_in(path, source), tip=self._tip_name
        )

    def read_work_file(self, path: str) -> bytes | None:
        root = self.memory.repo.root
        location = os.path.join(os.fsencode(root or ""), encode_path(path))
        if not root or not os.path.isfile(location):
            return None
        try:
            with open(location, "rb") as file:
                return file.read()
        except OSError as error:
            detail = f"{path} cannot be read ({error.strerror}), so its committed lines were used"
            self._unread[path] = Gap("unreadable-file", detail)
            return None

    def holds(self, path: str) -> bool:
        """Return whether the tip has this file or folder."""
        return not path or has_path(self.memory.repo, self._tip, path)

    def find_former_files(self, path: str, names: Collection[str], since: str = "") -> set[str]:
        """Find the other files that these symbols of the tip were in, under old and new names.

        Moves before the commit `since` are not looked for.
        """

        def find(name: str, view: View) -> list[str]:
            symbol = self._reader.definition(self._reader.file(self._tip, path), name)
            follower = self._follower(view)
            searched = view.graph.ancestors(follower.routes.number(since)) if since else Reach([])
            found = follower.find_former_files(symbol, searched) if symbol else set()
            return [new for at, old in found for new in (old, *view.renames.follow(old, at))]

        files: set[str] = set()
        for name in names if self._tip else ():
            try:
                search = partial(self.memory.ask, partial(find, name))
                key = self._make_key("former files", path, name, since)
                files.update(self._facts.recall(key, list[str], search, tip=self._tip_name))
            except GitError:
                self._is_complete = False
        return files - {path}

    def places(
        self, records: Sequence[Record], files: Collection[str] | None = None
    ) -> Iterator[tuple[Record, list[SymbolPlace]]]:
        """Yield each record with its places. Given `files`, only those that started in them."""
        by_ref: dict[str, list[Declaration]] = {}
        for declared in self.memory.declarations(record.ref for record in records):
            by_ref.setdefault(declared.ref, []).append(declared)
        for record in records:
            own = [d for d in by_ref.get(record.ref, ()) if record.id or d.sha == record.sha]
            scoped = {declared.sha for declared in own if declared.scoped}
            own = [declared for declared in own if declared.scoped or declared.sha not in scoped]
            if self._tip and any(declared.paths for declared in own):
                yield record, self.memory.ask(partial(self._locate_declarations, own, files))
            else:  # A withheld id leads to no declaration, and a successor may inherit its paths.
                yield record, [SymbolPlace(path) for path in record.paths]

    def all_places(self, records: Sequence[Record], files: Collection[str] | None = None) -> Placed:
        """Do as `places`, but cache the answer whole, since a busy file has hundreds of records."""
        key = self._make_key(checksum_records(self.memory, records), files and sorted(files))
        if (found := self._facts.get(key, list[list[SymbolPlace]])) is None:
            found = self._locate_newest_first(records, files)
            if self._is_complete:
                self._facts.put(key, found, tip=self._tip_name)
        return list(zip(records, found, strict=True))

    def _locate_newest_first(
        self, records: Sequence[Record], files: Collection[str] | None
    ) -> list[list[SymbolPlace]]:
        """Locate records in the graph's order: a version parses fastest after its neighbour."""
        numbers = self.memory.ask(lambda view: view.graph.numbers(r.sha or "" for r in records))
        ordered = sorted(records, key=lambda record: -numbers.get(record.sha or "", 0))
        found = {id(record): places for record, places in self.places(ordered, files)}
        return [found[id(record)] for record in records]

    def _locate_declarations(
        self, declarations: list[Declaration], files: Collection[str] | None, view: View
    ) -> list[SymbolPlace]:
        places = []
        for declared in declarations:
            locator = DeclarationLocator(self._follower(view), declared)
            for path in declared.paths:
                whole = locator.locate_file(path)
                if files is not None and not any(place.path in files for place in whole):
                    # It may be a folder around them.
                    places += whole if "" in list_scoped_names(declared, path) else []
                    continue
                key = self._make_key(declared.sha, path, *list_scoped_names(declared, path))
                try:
                    find = partial(locator.locate, path)
                    places += self._facts.recall(key, list[SymbolPlace], find, tip=self._tip_name)
                except GitError:
                    self._is_complete = False
                    places += whole
        return places

    def _follower(self, view: View) -> Follower:
        if not self._last_follower or self._last_follower.routes.view is not view:
            self._last_follower = Follower(self._reader, Routes(view, self._tip))
        return self._last_follower

    def _make_key(self, *parts: object) -> str:
        return f"{self._tip_name} {parts!a}"


class SymbolSelection:
    """Some symbols of a file, by the names that the tip has for them."""

    def __init__(self, path: str, names: Iterable[str]) -> None:
        self.path = path
        self.names = set(names)

    def concerns(self, places: Sequence[SymbolPlace]) -> bool:
        """Return whether a record with these places is about the selected symbols.

        A record about a class concerns its methods, unless it says which ones.
        """
        own = {place.name for place in places if place.name and place.path == self.path}
        if own & self.names:
            return True
        around = (outer for outer in own if any(is_within(name, outer) for name in self.names))
        return any(not add_members([outer], own) - {outer} for outer in around)


def add_members(outers: Collection[str], names: Iterable[str]) -> set[str]:
    return {*outers, *(name for name in names if any(is_within(name, o) for o in outers))}


def find_names_at(symbols: Sequence[Symbol], ranges: Iterable[LineRange]) -> set[str]:
    """Find the innermost symbol of each of these lines."""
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


def add_committed_names(
    names: Collection[str], current: Sequence[Symbol], committed: Sequence[Symbol]
) -> set[str]:
    """Return `names` with the tip's names for any that the work tree has renamed."""
    new = set(names) - {symbol.name for symbol in committed}
    bodies = {symbol.body_hash for symbol in current if symbol.name in new}
    kept = {symbol.name for symbol in current}
    return {*names, *(s.name for s in committed if s.body_hash in bodies and s.name not in kept)}


def attach_symbols(placed: Placed) -> list[Record]:
    """Return the records with `symbols` set, and with the files that those are in."""
    labelled = zip(placed, _make_labels(placed), strict=True)
    return [attach_labels(record, *labels) for (record, _), labels in labelled]


def query_target(
    memory: Memory, path: str, target: Target, report: Report = lambda line: None
) -> list[Record]:
    """Return the target's own records and then those of the whole file, each newest first.

    `path` is the target's, from the root. Gaps and notices go to `report`.
    """
    records: list[Record] = []
    with SymbolLocator(memory) as atlas:
        spellings = memory.spellings(path)
        for today in [new for old in spellings for new in memory.successors(old) or [old]]:
            records += _query_file(atlas, today, target, report)
        for gap in atlas.gaps:
            report(gap)
    return drop_repeats(records)


def find_refs_at_lines(
    memory: Memory,
    records: Sequence[Record],
    path: str,
    line_ranges: Iterable[LineRange],
    *,
    budget: float,
) -> set[str]:
    """Return the refs of the `records` about the symbols at these lines of the work tree.

    After `budget` seconds it answers with what it has, and a later call goes on from there.
    """
    refs = set()
    with SymbolLocator(memory, budget=budget) as atlas, suppress(OutOfTimeError):
        current = atlas.current(path)
        if names := find_names_at(current, line_ranges):
            selection = SymbolSelection(
                path, add_committed_names(names, current, atlas.committed(path))
            )
            # A record that was inherited has its symbols, and started in another file.
            files = {path}.union(*(record.paths for record in records if record.symbols))
            for record, places in atlas.places(records, files):
                if selection.concerns(places):
                    refs.add(record.ref)
    return refs


def find_origins(memory: Memory, path: str, since: str, *, budget: float) -> tuple[set[str], bool]:
    """Find the files that gave this one a symbol after `since`, and whether all was searched."""
    files: set[str] = set()
    with SymbolLocator(memory, budget=budget) as atlas, suppress(OutOfTimeError):
        for name in dict.fromkeys(symbol.name for symbol in atlas.committed(path)):
            files |= atlas.find_former_files(path, [name], since)
        return files, not atlas.gaps
    return files, False


def label_moved(
    memory: Memory, records: Sequence[Record], paths: Collection[str], *, budget: float
) -> tuple[dict[int, Labels], bool]:
    """Label, by position, the records with a symbol in `paths`. Say whether all were located."""
    moved, is_complete = {}, False
    with SymbolLocator(memory, budget=budget) as atlas, suppress(OutOfTimeError):
        for position, (record, places) in enumerate(atlas.places(records)):
            if any(place.name and place.path in paths and not place.is_gone for place in places):
                moved[position] = record, places
        is_complete = not atlas.gaps
    return dict(zip(moved, _make_labels(list(moved.values())), strict=True)), is_complete


def drop_repeats(records: Iterable[Record]) -> list[Record]:
    """Drop repeated records, keeping the order."""
    return list({identity(record): record for record in records}.values())


def attach_symbols_and_moved(
    atlas: SymbolLocator, paths: Sequence[str], own: Sequence[Record], progress: Progress
) -> list[Record]:
    """Return the `own` records of `paths`, and those of symbols that moved into these files."""
    placed = _locate_with_progress(atlas, own, progress)
    files = set()
    for path in paths:
        files |= atlas.find_former_files(path, {symbol.name for symbol in atlas.committed(path)})
    if files:
        others = atlas.all_places(atlas.memory.for_paths(sorted(files)), files)
        arrived = [record for record, places in others if any(p.path in paths for p in places)]
        placed += atlas.all_places(arrived)
    records = drop_repeats(attach_symbols(placed))
    return sorted(records, key=lambda record: record.committed_at or "", reverse=True)


def flag_orphans(
    atlas: SymbolLocator, records: Sequence[Record], progress: Progress
) -> list[Record]:
    """Return the records with their symbols, flagged `orphaned` if all of those are gone."""
    placed = _locate_with_progress(atlas, records, progress)
    labelled = attach_symbols(placed)
    for record, (_, places) in zip(labelled, placed, strict=True):
        if "orphaned" not in record.flags and _are_gone(atlas, places):
            record.flags.append("orphaned")
    return labelled


def _make_labels(placed: Placed) -> Iterator[Labels]:
    """Yield each record's labels. Anyone can name a function, so the names are screened."""
    # Nearly all names are harmless, so they are first read in one go.
    listing = ";\n".join(sorted({name for _, places in placed for name in _list_labels(places)}))
    screen = str if screen_text(listing) == listing else shown
    for _, places in placed:
        files = {place.path for place in places if place.name and not place.is_gone}
        yield list(map(screen, sorted(_list_labels(places)))), sorted(map(screen, files))


def _list_labels(places: list[SymbolPlace]) -> set[str]:
    return {f"{place.path}#{place.name}" for place in places if place.name}


def _query_file(atlas: SymbolLocator, path: str, target: Target, report: Report) -> list[Record]:
    current, committed = atlas.current(path), atlas.committed(path)
    present = {symbol.name for symbol in (*current, *committed)}
    if target.lines:
        chosen = find_names_at(current, [target.lines])
    else:
        chosen = add_members(resolve(target.symbol or "", present), present)
    chosen = add_committed_names(chosen, current, committed)
    files = {path} | atlas.find_former_files(path, chosen)
    placed = atlas.all_places(atlas.memory.for_paths(sorted(files)), files)

    selection = SymbolSelection(path, chosen)
    if target.symbol:
        # Members that are gone still belong to their class, and a name that is gone to the file.
        seen = {p.name for _, places in placed for p in places if p.name and p.path == path}
        selection.names = add_members(chosen or resolve(target.symbol, seen), seen)
    own = [(record, places) for record, places in placed if selection.concerns(places)]
    if target.symbol and not chosen:
        own += _find_departed(path, target.symbol, placed, report)
        if not own:
            report(_explain_unknown_symbol(path, target.symbol, present))
    elif not chosen:
        report(_explain_empty_lines(atlas, path, target))
    whole = [
        (record, places)
        for record, places in placed
        if any(place.name is None and covers(place.path, path) for place in places)
    ]
    return _add_other_files(atlas, own + whole)


def _find_departed(path: str, written: str, placed: Placed, report: Report) -> Placed:
    """Find the records of a symbol that has another name or file by now, or is gone."""
    found: Placed = []
    files_now = set()
    for record, places in placed:
        for place in places:
            known = [(place.path, place.name or ""), place.origin or ("", "")]
            if resolve(written, [name for file, name in known if file == path]):
                found.append((record, places))
                if not place.is_gone and (place.path, place.name) != (path, written):
                    files_now.add(shown(f"{place.path}#{place.name}"))
                elif place.is_gone:
                    report(Notice("removed-symbol", f"{path} no longer has {written}"))
    if files_now:
        report(Notice("moved-symbol", f"{path}#{written} is now {', '.join(sorted(files_now))}"))
    return found


def _add_other_files(atlas: SymbolLocator, placed: Placed) -> list[Record]:
    """Attach symbols, including those in the records' other files if these are few."""
    few = [record for record, _ in placed if 1 < len(record.paths) <= _FEW_FILES]
    # Each other file has its own history to parse, which nobody asked about.
    if sum(len(record.paths) - 1 for record in few) > _FEW_FILES:
        few = []
    everywhere = {id(record): places for record, places in atlas.all_places(few)}
    return attach_symbols([(r, everywhere.get(id(r), places)) for r, places in placed])


def _explain_unknown_symbol(path: str, written: str, present: set[str]) -> Notice:
    close = ", ".join(map(shown, nearest(written, present)))
    hint = f"; did you mean {close}?" if close else ""
    return Notice("unknown-symbol", f"{path} has no symbol {written}{hint}")


def _explain_empty_lines(atlas: SymbolLocator, path: str, target: Target) -> Notice:
    first, last = target.lines or (0, 0)
    text = atlas.read_work_file(path)
    if text is not None and first > (count := len(text.splitlines())):
        return Notice("unknown-line", f"{path} has no line {first}: it ends at {count}")
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    return Notice("no-symbol", f"{path} has no symbol at {lines}")


def _locate_with_progress(
    atlas: SymbolLocator, records: Sequence[Record], progress: Progress
) -> Placed:
    placed = []
    for each in atlas.places(records):
        placed.append(each)
        progress(1)
    return placed


def _are_gone(atlas: SymbolLocator, places: Sequence[SymbolPlace]) -> bool:
    fates = {place.is_gone for place in places if place.name}
    return fates == {True} and not any(atlas.holds(p.path) for p in places if not p.name)
