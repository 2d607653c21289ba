"""Finding the records whose code has all been replaced since they were written.

A record's code is the lines that its commits added to a file. Hooks ask on every read, so both
those lines and the verdict on a version of the file are cached.
"""

import os
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress

from lorepipe.errors import MIB
from lorepipe.git.objects import Blobs, as_argument
from lorepipe.git.repository import GitError
from lorepipe.history.memory import Memory
from lorepipe.history.symbols.facts import Facts, checksum_records
from lorepipe.protocol.records import Declaration
from lorepipe.text import decode_file
from lorepipe.wire import Record

_LARGEST_FILE = MIB
_SHORTEST_LINE = 8  # Shorter ones, such as `else:`, are in every file.
_MOST_LINES = 300  # Of a larger change, something always survives.
_FORMATTING = dict.fromkeys(map(ord, " \t\r\n\"',;()"))


def find_replaced(
    memory: Memory, records: Sequence[Record], paths: Sequence[str], *, budget: float | None = None
) -> set[str]:
    """Return the refs of the records none of whose code is left in these files of the work tree.

    Whatever cannot be judged, or is not by the end of `budget` seconds, counts as still there.
    """
    deadline = time.monotonic() + (float("inf") if budget is None else budget)
    replaced: set[str] = set()
    current: set[str] = set()
    with closing(Facts(memory.cache_folder)) as facts, closing(Blobs(memory.repo)) as blobs:
        judge = _Judge(memory, facts, blobs, deadline)
        for path in paths:
            if own := [r for r in records if path in r.paths and not r.origin]:
                found = judge.find_replaced(own, path)
                replaced.update(found)
                current.update(record.ref for record in own if record.ref not in found)
    return replaced - current


class _Judge:
    def __init__(self, memory: Memory, facts: Facts, blobs: Blobs, deadline: float) -> None:
        self._memory = memory
        self._facts = facts
        self._blobs = blobs
        self._deadline = deadline

    def find_replaced(self, records: Sequence[Record], path: str) -> set[str]:
        if not (content := self._read_work_tree(path)):
            return set()
        sums = f"{len(content)} {zlib.crc32(content):x} {checksum_records(self._memory, records)}"
        key = f"replaced {sums} {path!a}"
        if (replaced := self._facts.get(key, set[str])) is None:
            replaced = set()
            with suppress(TimeoutError, GitError):
                for ref in self._judge(records, path, decode_file(content)):
                    replaced.add(ref)
                self._facts.put(key, replaced, tip=f"replaced {' '.join(self._memory.tips[:1])}")
        return replaced

    def _judge(self, records: Sequence[Record], path: str, text: str) -> Iterator[str]:
        # With formatting taken out, a line is found even if a formatter has wrapped it.
        code = text.translate(_FORMATTING)
        names = self._memory.ask(lambda view: view.renames.former_names([path]))
        by_ref: dict[str, list[Declaration]] = {}
        for declared in self._memory.declarations(record.ref for record in records):
            by_ref.setdefault(declared.ref, []).append(declared)
        for ref, declarations in by_ref.items():
            # A scope says what a record is about, whatever its commit changed.
            if not any(declared.scoped for declared in declarations):
                added = [line for d in declarations for line in self._list_added(d, names)]
                if 0 < len(added) <= _MOST_LINES and not any(line in code for line in added):
                    yield ref

    def _list_added(self, declared: Declaration, names: Collection[str]) -> Iterator[str]:
        for name in names:
            if name in declared.paths:
                key = f"added {declared.sha} {name!a}"
                if (lines := self._facts.get(key, list[str])) is None:
                    lines = self._compare_with_parent(declared.sha or "", name)
                    self._facts.put(key, lines)
                yield from lines

    def _compare_with_parent(self, sha: str, name: str) -> list[str]:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        before, after = (self._read_lines(commit, name) for commit in (f"{sha}^", sha))
        gone = {line.translate(_FORMATTING) for line in before - after}
        added = {line.translate(_FORMATTING) for line in after - before} - gone
        return sorted(line for line in added if len(line) >= _SHORTEST_LINE)[: _MOST_LINES + 1]

    def _read_lines(self, commit: str, name: str) -> set[str]:
        blob = self._blobs.find(commit, name)
        return set(decode_file(self._blobs.read(blob, _LARGEST_FILE) if blob else b"").split("\n"))

    def _read_work_tree(self, path: str) -> bytes | None:
        """Return a text file's content, or None for anything else."""
        location = os.path.join(self._memory.repo.directory, as_argument(path))
        if not (self._memory.repo.root and os.path.isfile(location)):
            return None
        with suppress(OSError), open(location, "rb") as file:
            content = file.read(_LARGEST_FILE + 1)
            return None if len(content) > _LARGEST_FILE or b"\0" in content else content
        return None
