"""Where records belong among today's symbols. Every symbol query goes through this."""

import os
import zlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Self

from lorepipe.decoding import encode_path
from lorepipe.git.process import GitError
from lorepipe.history.memory import Memory
from lorepipe.history.symbols.cache import Cache
from lorepipe.history.symbols.following import Follower
from lorepipe.history.symbols.places import Place, Placer, scoped_names
from lorepipe.history.symbols.routes import Routes
from lorepipe.history.symbols.sources import File, Sources
from lorepipe.history.view import View
from lorepipe.protocol.declaration import Declaration
from lorepipe.symbols.outline import Symbol, symbols_in
from lorepipe.wire import Gap, Record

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
