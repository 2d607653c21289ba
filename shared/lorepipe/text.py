"""Bytes to text, for input as people really have it. Nothing here can fail.

Text that is safe to show: a value cannot start a line, move the cursor or hide.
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


class Encoding(NamedTuple):
    name: str = "utf-8"
    mark: bytes = b""

    @property
    def is_wide(self) -> bool:
        return self.name != "utf-8"


_PLAIN = Encoding()


def _read_as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


STRAY_BYTES = "lorepipe-cp1252"
codecs.register_error(STRAY_BYTES, _read_as_windows_text)


def decode(raw: bytes) -> str:
    """UTF-8. Stray bytes are read as cp1252, which covers Latin-1 too."""
    return raw.decode("utf-8", STRAY_BYTES)


def encoding_of(head: bytes) -> Encoding:
    """By the byte order mark. UTF-16 without one is known if its text starts in ASCII."""
    if head[:1].isascii() and 0 not in head[:2]:
        return _PLAIN
    for mark, name in _MARKS.items():
        if head.startswith(mark):
            return Encoding(name, mark)
    even, odd = head[0:SIGNATURE_SIZE:2], head[1:SIGNATURE_SIZE:2]
    for name, low, high in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
        if high == b"\0\0" and all(byte in b"\t\n\r\x1b" or 0x20 <= byte < 0x7F for byte in low):
            return Encoding(name)
    return _PLAIN


def decode_document(raw: bytes) -> str:
    """A whole file or message, whatever its byte order mark and line endings."""
    name, mark = encoding_of(raw)
    text = raw.removeprefix(mark).decode(name, STRAY_BYTES if name == "utf-8" else "replace")
    return text.replace("\r\n", "\n")


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Drop a byte order mark, and convert the UTF-16 that a PowerShell redirect writes."""
    rest = iter(chunks)
    head = b""
    while len(head) < SIGNATURE_SIZE and (chunk := next(rest, None)) is not None:
        head += chunk
    encoding = encoding_of(head)
    whole = chain([head.removeprefix(encoding.mark)], rest)
    if encoding.is_wide:
        yield from map(str.encode, codecs.iterdecode(whole, encoding.name, "replace"))
    else:
        yield from filter(None, whole)


def with_line_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """UTF-8 whose lines end in CR alone, as they do in some exports, gets LF in their place."""
    rest = iter(chunks)
    head = next(rest, b"")
    whole = filter(None, chain([head], rest))
    if ends_lines_with_cr(head):
        yield from (chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for chunk in whole)
    else:
        yield from whole


def ends_lines_with_cr(head: bytes) -> bool:
    return b"\n" not in head and b"\r" in head[:-1]


def decode_path(raw: bytes) -> str:
    r"""A file name fit for JSON. A byte that is not UTF-8 becomes `\xe9`, so names stay apart."""
    return raw.decode("utf-8", "backslashreplace")


def encode_path(path: str) -> bytes:
    """The bytes that `decode_path` was given."""
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes([int(m[1], 16)]), path.encode())


_JOINERS = "\u200c\u200d"  # Spelling in Persian and Indic scripts, and the glue of emoji.


def one_line(text: str) -> str:
    """Spell out control, direction and other invisible characters."""
    return text if text.isprintable() else "".join(map(_visible, text))


def _visible(char: str) -> str:
    from unicodedata import category

    if char == "\t":
        return " "
    if char.isprintable() or char in _JOINERS or category(char) in ("Zs", "Cn"):
        return char
    return char.encode("unicode_escape").decode()


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
