"""Adding a line under a lock, so that it is whole and on the disk, or not there at all."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO

from lorepipe.decoding import SIGNATURE_SIZE, as_utf8, encoding_of
from lorepipe.errors import LINE_LIMIT, LorepipeError
from lorepipe.journal.book import Journal
from lorepipe.journal.rows import Row, encode_row

_PATIENCE = 60.0
_BLOCK = 1 << 16


class Appender:
    """The journal, while no other writer has it."""

    def __init__(self, file: FileIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._encoding, self._mark = encoding_of(self._read(0, SIGNATURE_SIZE))
        self._newline, self._mend = self._ending()

    @property
    def next_offset(self) -> int:
        return self._size + len(self._mend)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines in UTF-8, last first, each with its offset."""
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
        line = (encode_row(row) + self._newline).encode(self._encoding)
        LINE_LIMIT.check(len(line), "the entry")
        rest = self._mend + line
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

    def _ending(self) -> tuple[str, bytes]:
        """The file's line ending, and what must come first if its last line is torn."""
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
def appending(journal: Journal) -> Iterator[Appender]:
    path = journal.path
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    while True:
        journal.check()
        with FileIO(path, "a+") as file, _locked(file):
            # While we waited, a checkout or an editor may have put another file in its place.
            if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(file.fileno())):
                yield Appender(file)
                return


@contextmanager
def _locked(file: FileIO) -> Iterator[None]:
    """The file is its own lock, so nothing is left beside it. Closing it lets go."""
    if sys.platform == "win32":
        from tempfile import gettempdir

        from lorepipe.locking import locked
        from lorepipe.storage import digest

        name = f"lorepipe-{digest(os.path.normcase(os.path.realpath(file.name)))}.lock"
        with locked(os.path.join(gettempdir(), name), timeout=_PATIENCE):
            yield
    else:
        import fcntl

        deadline = time.monotonic() + _PATIENCE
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
