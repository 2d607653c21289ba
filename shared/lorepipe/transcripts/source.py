"""A transcript's bytes, as UTF-8 that can be read again from any place."""

import codecs
import io
import os
import stat
import weakref
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from lorepipe.decoding import as_utf8, encoding_of, ends_lines_with_cr, with_line_feeds
from lorepipe.errors import TRANSCRIPT_LIMIT, LorepipeError

CHUNK = 1 << 18
_GZIP = b"\x1f\x8b"


class Source:
    """The bytes as they stood when opened: a host may still be appending to the file."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self._file = file
        weakref.finalize(self, file.close)
        self.end = file.seek(0, os.SEEK_END)
        TRANSCRIPT_LIMIT.check(self.end, name)
        self.start = 3 if self.read(0, 3) == codecs.BOM_UTF8 else 0

    def read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(max(min(end, self.end) - start, 0))

    def chunks(self) -> Iterator[bytes]:
        return (self.read(start, start + CHUNK) for start in range(self.start, self.end, CHUNK))


def source_of(text: str) -> Source:
    return Source(io.BytesIO(text.encode(errors="replace")), "the transcript")


def open_source(path: str) -> Source:
    """`-` is stdin. What cannot be read in place is copied once, to a private, nameless file."""
    name = "stdin" if path == "-" else path
    file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and not _needs_copy(file.peek()):
        return Source(file, name)
    with file:
        TRANSCRIPT_LIMIT.check(status.st_size, name)
        head = file.read(CHUNK)
        chunks = chain([head], iter(lambda: file.read(CHUNK), b""))
        return _copied(_unzipped(chunks, name) if head.startswith(_GZIP) else chunks, name)


def _needs_copy(head: bytes) -> bool:
    return head.startswith(_GZIP) or encoding_of(head).is_wide or ends_lines_with_cr(head)


def _copied(chunks: Iterable[bytes], name: str) -> Source:
    import tempfile

    copy = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        for chunk in with_line_feeds(as_utf8(chunks)):
            TRANSCRIPT_LIMIT.check(copy.tell() + len(chunk), name)
            copy.write(chunk)
    except BaseException:
        copy.close()
        raise
    return Source(copy, name)


def _unzipped(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The `gzip` module would need the bytes that were taken from a pipe to recognise it."""
    damaged = LorepipeError(f"{name} is a damaged or unfinished gzip file; copy it again")
    member = zlib.decompressobj(wbits=31)
    try:
        for chunk in chunks:
            while chunk:
                if member.eof:
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(chunk, CHUNK)
                chunk = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
    except zlib.error:
        raise damaged from None
    if not member.eof:
        raise damaged
