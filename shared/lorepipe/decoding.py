"""Bytes to text, for input as people really have it. Nothing here can fail."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain


def _read_as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


STRAY_BYTES = "lorepipe-cp1252"
codecs.register_error(STRAY_BYTES, _read_as_windows_text)


def decode(raw: bytes) -> str:
    """UTF-8. Stray bytes are read as cp1252, which covers Latin-1 too."""
    return raw.decode("utf-8", STRAY_BYTES)


def decode_document(raw: bytes) -> str:
    """A whole file or message, whatever its byte order mark and line endings."""
    return decode(b"".join(as_utf8([raw]))).replace("\r\n", "\n")


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Drop a byte order mark, and convert the UTF-16 that a PowerShell redirect writes."""
    rest = iter(chunks)
    head = b""
    while len(head) < len(codecs.BOM_UTF8) and (chunk := next(rest, None)) is not None:
        head += chunk
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield from map(str.encode, codecs.iterdecode(chain([head], rest), "utf-16", "replace"))
    else:
        yield from filter(None, chain([head.removeprefix(codecs.BOM_UTF8)], rest))


def decode_path(raw: bytes) -> str:
    r"""A file name fit for JSON. A byte that is not UTF-8 becomes `\xe9`, so names stay apart."""
    return raw.decode("utf-8", "backslashreplace")


def encode_path(path: str) -> bytes:
    """The bytes that `decode_path` was given."""
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes([int(m[1], 16)]), path.encode())
