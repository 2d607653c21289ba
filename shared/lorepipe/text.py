"""Decoding bytes as people really save them, and making text safe to print.

Byte order marks, UTF-16 and line endings are dealt with here, once, where bytes come in.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

SIGNATURE_SIZE = 4
"""How much of a file's start `encoding_of` needs."""
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16's, which it starts with.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


STRAY_BYTES = "lorepipe-cp1252"
_JOINERS = "\u200c\u200d"  # Spelling in Persian and Indic scripts, and the glue of emoji.


class Encoding(NamedTuple):
    """A codec's name, and the byte order mark that the text starts with."""

    name: str = "utf-8"
    mark: bytes = b""

    @property
    def is_wide(self) -> bool:
        return self.name != "utf-8"


def decode(raw: bytes) -> str:
    """Decode UTF-8, reading any stray byte as cp1252, which covers Latin-1 too."""
    return raw.decode("utf-8", STRAY_BYTES)


def detect_encoding(head: bytes) -> Encoding:
    """Detect an encoding by its byte order mark, or UTF-16 by a start in ASCII."""
    if head[:1].isascii() and 0 not in head[:2]:
        return Encoding()
    for mark, name in _MARKS.items():
        if head.startswith(mark):
            return Encoding(name, mark)
    even, odd = head[0:SIGNATURE_SIZE:2], head[1:SIGNATURE_SIZE:2]
    for name, low, high in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
        if high == b"\0\0" and all(byte in b"\t\n\r\x1b" or 0x20 <= byte < 0x7F for byte in low):
            return Encoding(name)
    return Encoding()


def decode_document(raw: bytes) -> str:
    """Decode a whole file or message: any byte order mark is dropped, and CRLF becomes LF."""
    name, mark = detect_encoding(raw)
    text = raw.removeprefix(mark).decode(name, STRAY_BYTES if name == "utf-8" else "replace")
    return text.replace("\r\n", "\n")


def decode_file(raw: bytes) -> str:
    """Decode a file that a user saved. As `decode_document`, and lines may end in CR alone."""
    text = decode_document(raw)
    return text if "\n" in text else text.replace("\r", "\n")


def decode_stream(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Convert a stream to UTF-8 with no byte order mark, and with LF wherever a line ends."""
    return with_line_feeds(as_utf8(chunks))


def normalize_text(text: str) -> str:
    """Drop a byte order mark and turn CRLF into LF, in text that another program decoded."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Drop a byte order mark, and convert the UTF-16 that a PowerShell redirect writes."""
    rest = iter(chunks)
    head = b""
    while len(head) < SIGNATURE_SIZE and (chunk := next(rest, None)) is not None:
        head += chunk
    encoding = detect_encoding(head)
    whole = chain([head.removeprefix(encoding.mark)], rest)
    if encoding.is_wide:
        yield from map(str.encode, codecs.iterdecode(whole, encoding.name, "replace"))
    else:
        yield from filter(None, whole)


def with_line_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Turn CR into LF in a UTF-8 stream whose lines end in CR alone."""
    rest = iter(chunks)
    head = next(rest, b"")
    whole = filter(None, chain([head], rest))
    if ends_lines_with_cr(head):
        yield from (chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for chunk in whole)
    else:
        yield from whole


def ends_lines_with_cr(head: bytes) -> bool:
    """Whether the start of a file has lines that end in CR alone."""
    return b"\n" not in head and b"\r" in head[:-1]


def decode_path(raw: bytes) -> str:
    r"""Decode a file name. A byte that is not UTF-8 becomes `\xe9`, so names stay distinct."""
    return raw.decode("utf-8", "backslashreplace")


def encode_path(path: str) -> bytes:
    """Return the bytes that `decode_path` was given."""
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes([int(m[1], 16)]), path.encode())


def escape_controls(text: str) -> str:
    """Escape control, direction and other invisible characters, so that text prints as it is."""
    return text if text.isprintable() else "".join(map(_visible, text))


def clip(text: str, most: int) -> str:
    """Cut text to at most `most` characters, ending it with an ellipsis."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 record" or "1,200 records"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _visible(char: str) -> str:
    from unicodedata import category

    if char == "\t":
        return " "
    if char.isprintable() or char in _JOINERS or category(char) in ("Zs", "Cn"):
        return char
    return char.encode("unicode_escape").decode()


def _read_as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(STRAY_BYTES, _read_as_windows_text)
