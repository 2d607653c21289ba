"""Cutting a log into one entry a commit, in bounded memory."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from lorepipe.errors import MESSAGE_LIMIT

# Git indents messages and prefixes patch lines, so only a file's name could pass for the first
# line, and no header follows that. Signatures and reflog lines come before the author.
PRETTY_START = re.compile(
    rb"\n(?=commit (?:[-+<>=] )?([0-9a-f]{4,64}+)(?:[ \t].*+)?\n"
    rb"(?:(?!commit ).++\n){0,40}?(?:Author: |tree [0-9a-f]{40}))"
)
EMAIL_START = re.compile(rb"\n(?=From ([0-9a-f]{40,64}+) Mon Sep 17 00:00:00 2001\n.++\n.++\n)")
PATCH_HEADER = re.compile(
    rb"\n(diff --git|diff --cc|diff --combined|rename from|rename to|copy to) (.*+)"
)
# Room for a message and a note at their limit, and for git's indentation of them.
_KEPT_WHOLE = 12 * MESSAGE_LIMIT.size
_LONGEST_HEADER = 1 << 14


class Entry(Struct, gc=False):
    sha: str
    """As the log gives it, so perhaps abbreviated."""
    text: bytes = b""
    """Empty where the format has nothing but a line a commit."""
    clipped: bool = False
    """Something other than a patch's lines was dropped to bound memory."""


class _Overflow:
    """The start of an entry that spans many blocks. Of a long patch it keeps the file names."""

    def __init__(self) -> None:
        self._text = bytearray()
        self._patch_headers: list[bytes] | None = None

    def add(self, text: bytes) -> None:
        if self._patch_headers is None and len(self._text) < _KEPT_WHOLE:
            self._text += text
        else:
            self._patch_headers = self._patch_headers or []
            self._patch_headers += (header[0] for header in PATCH_HEADER.finditer(text))

    def entry(self, sha: bytes, end: bytes) -> Entry:
        self.add(end)
        if self._patch_headers is None:
            return Entry(sha.decode(), bytes(self._text))
        text = b"".join((self._text, *self._patch_headers))
        return Entry(sha.decode(), text, clipped=b"\ndiff --" not in self._text)


def cut(blocks: Iterable[bytes], start: re.Pattern[bytes]) -> Iterator[list[Entry]]:
    """The entries that each block completes. What comes before the first is dropped."""
    sha, overflow, unsettled = b"", _Overflow(), b"\n"
    for block in blocks:
        unsettled, *found = start.split(unsettled + block)
        if found:
            batch = [overflow.entry(sha, unsettled)] if sha else []
            batch += map(Entry, map(bytes.decode, found[0:-2:2]), found[1:-2:2])
            sha, overflow, unsettled = found[-2], _Overflow(), found[-1]
            yield batch
        # The last lines are searched again with the next block, which may complete a header.
        if (settled := unsettled.rfind(b"\n", 0, -_LONGEST_HEADER)) > 0:
            overflow.add(unsettled[:settled])
            unsettled = unsettled[settled:]
    if sha:
        yield [overflow.entry(sha, unsettled)]


def listed(blocks: Iterable[bytes], id_length: int) -> Iterator[list[Entry]]:
    """The commits of a format that starts a line with each id."""
    ids = re.compile(rb"^[0-9a-f]{%d,64}+(?=[ \t\0\n])" % id_length, re.MULTILINE)
    for block in blocks:
        yield [Entry(sha.decode()) for sha in ids.findall(block)]
