"""Appending to the journal under a lock, so that a row is whole and on disk, or absent.

What a new row must know of earlier ones is searched for from the file's end, without decoding the
rows in between, so an append takes the same time in a long journal.
"""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import FileIO

from lorepipe.errors import LINE_LIMIT, LorepipeError
from lorepipe.journal.entries import task_key
from lorepipe.journal.file import Journal, Row, decode_row, encode_row
from lorepipe.text import SIGNATURE_SIZE, as_utf8, detect_encoding

_LOCK_SECONDS = 60.0
_BLOCK = 1 << 16
Blocks = Iterable[tuple[int, bytes]]
_NUMBER = r"t([0-9]{1,999})"
_NUMBERED = rf'_id"(?<="trace_id")\s*:\s*"{_NUMBER}"'.encode()
_VERBATIM = r"[ !#-%(-.0-;=?-\[\]-~]+"  # What no writer of JSON escapes.


class Appender:
    """The journal's open file, while this process holds its lock."""

    def __init__(self, file: FileIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._encoding, self._mark = detect_encoding(self._read(0, SIGNATURE_SIZE))
        self._newline, self._separator = self._detect_ending()

    @property
    def next_offset(self) -> int:
        return self._size + len(self._separator)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield runs of whole lines in UTF-8 with their offsets, last first."""
        if self._encoding != "utf-8":
            yield 0, b"".join(as_utf8([self._read(0, self._size)]))
            return
        end, width = self._size, _BLOCK
        while end:
            start = max(end - width, 0)
            block = self._read(start, end)
            cut = block.find(b"\n", 0, -1) + 1 if start else 0
            if start and not cut:
                width *= 2
                continue
            end = start + cut
            yield end, block[cut:]

    def append(self, row: Row) -> None:
        """Write the row and flush it to disk. A failure leaves the file as it was."""
        line = (encode_row(row) + self._newline).encode(self._encoding)
        LINE_LIMIT.check(len(line), "the entry")
        rest = self._separator + line
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except BaseException as error:
            with suppress(OSError):
                self._file.truncate(self._size)
            if isinstance(error, OSError):
                error.filename = self._file.name
            raise
        if not self._size:
            _sync_folder(os.path.dirname(os.path.realpath(self._file.name)))

    def _detect_ending(self) -> tuple[str, bytes]:
        """Return the file's line ending, and the bytes that close a torn last line."""
        width = len("\n".encode(self._encoding))
        tail = self._read(max(self._size - 2 * width, 0), self._size)
        half = bytes(-self._size % width)
        for newline in ("\r\n", "\n"):
            if tail.endswith(newline.encode(self._encoding)) and not half:
                return newline, b""
        is_empty = self._size == len(self._mark)
        return "\n", b"" if is_empty else half + "\n".encode(self._encoding)

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)


@contextmanager
def open_for_append(journal: Journal) -> Iterator[Appender]:
    """Open and lock the journal, creating it if need be."""
    path = journal.path
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    while True:
        journal.check()
        with FileIO(path, "a+") as file, _locked(file):
            # While we waited, a checkout or an editor may have put another file in its place.
            if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(file.fileno())):
                yield Appender(file)
                return


def find_highest_number(blocks: Blocks) -> int:
    """Return the highest N among the trace ids of the form `t<N>`."""
    highest = 0
    for offset, block in blocks:
        highest = max([highest, *map(int, re.findall(_NUMBERED, block))])
        if _known_maximum(offset, block):
            break
    return highest


def find_traces(blocks: Blocks, names: Sequence[str]) -> dict[str, list[Row]]:
    """Return the traces that have each name as id or uid. A repeated row counts once."""
    found: dict[str, list[Row]] = {name: [] for name in names}
    sought = list(found)
    for offset, block in blocks:
        for name in sought:
            for row in _rows_naming(block, name):
                is_named = row.kind == "trace" and name in (row.trace_id, row.uid)
                if is_named and row not in found[name][-2:]:
                    found[name].append(row)
        maximum = _known_maximum(offset, block)
        sought = [name for name in sought if not maximum or _number(name) < maximum]
        if not sought:
            break
    return found


def find_opening(blocks: Blocks, task: str) -> Row | None:
    """Return the checkpoint that opened the task, unless a later row resolves it."""
    key = task_key(task)
    cue = max(re.findall(_VERBATIM, key), key=len, default="").encode()
    for _, block in blocks:
        if cue not in block.lower():
            continue
        for line in reversed(block.split(b"\n")):
            if cue in line.lower() and (row := decode_row(line)):
                if row.kind == "resolve" and task_key(row.task) == key:
                    return None
                if row.kind == "checkpoint" and key in map(task_key, row.next_actions):
                    return row
    return None


@contextmanager
def _locked(file: FileIO) -> Iterator[None]:
    """Lock the file itself, so that nothing is left beside it. Closing it unlocks it."""
    if sys.platform == "win32":
        from tempfile import gettempdir

        from lorepipe.files import digest, locked

        name = f"lorepipe-{digest(os.path.normcase(os.path.realpath(file.name)))}.lock"
        with locked(os.path.join(gettempdir(), name), timeout=_LOCK_SECONDS):
            yield
    else:
        import fcntl

        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise LorepipeError(f"another process holds {file.name}; try again")
            time.sleep(0.005)
        yield


def _sync_folder(folder: str) -> None:
    """Make a new file's name durable too, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _number(trace_id: str) -> int:
    return int(found[1]) if (found := re.fullmatch(_NUMBER, trace_id)) else 0


def _known_maximum(offset: int, block: bytes) -> int:
    """Return a trace number that nothing before this block reaches, or 0.

    A trace that we numbered exceeded all before it. That holds while it stays at the offset where
    it was written; a merge or an edit above it moves it.
    """
    if (at := block.rfind(b'"offset":')) < 0:
        return 0
    start, line = _line_at(block, at)
    row = decode_row(line)
    return _number(row.trace_id) if row and row.offset == offset + start else 0


def _rows_naming(block: bytes, name: str) -> Iterator[Row]:
    lines: Iterable[bytes] = ()
    if not re.fullmatch(_VERBATIM, name):
        lines = block.split(b"\n")
    elif block.rfind(f'{name}"'.encode()) >= 0:  # Backwards it skips by the name, not by quotes.
        places = re.finditer(rb'id"\s*:\s*' + re.escape(f'"{name}"'.encode()), block)
        lines = [_line_at(block, place.start())[1] for place in places]
    return filter(None, map(decode_row, lines))


def _line_at(block: bytes, at: int) -> tuple[int, bytes]:
    start, end = block.rfind(b"\n", 0, at) + 1, block.find(b"\n", at)
    return start, block[start : end if end >= 0 else None]
