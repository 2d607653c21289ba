"""Telling a log from a bare message, and one format of log from another, by how it starts."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.git.log_text import layout
from lorepipe.git.log_text.entries import EMAIL_START, PRETTY_START, Entry, cut, listed

FULL_ID_LENGTHS = (40, 64)
_USUAL_ID_LENGTH = 7
_HEAD_SIZE = 1 << 14
_SHOWN_TAG = re.compile(rb"tag \S++\nTagger: ")
_LISTED = re.compile(rb"([0-9a-f]{4,64})(?:[ \t\0].*+)?")
_REFERENCE = re.compile(rb"[0-9a-f]++(?: \(.*, [^,]++)?")
_ONLY_COMMIT_LINES = re.compile(rb"(?:commit [0-9a-f]{40,64}+(?: \(.*+)?\n++)++(?:c.*+)?\Z")
_STREAM_LINE = re.compile(rb'\{\s*+"type"\s*+:')


class Log(NamedTuple):
    batches: Iterator[list[Entry]]
    """The entries that each chunk of the input completed."""


def recognise(chunks: Iterable[bytes], name: str) -> Log | str:
    """A log, or the text of a bare message. `name` is what errors call the input."""
    rest = iter(chunks)
    head = _read_head(rest)
    whole = chain([head], rest)
    blank = head.rfind(b"\n", 0, len(head) - len(head.lstrip())) + 1
    start = head[blank : blank + _HEAD_SIZE].replace(b"\r\n", b"\n")
    blocks = layout.whole_lines(whole)
    # A plain log is left as it is, since a message may hold escapes of its own.
    if layout.COLOUR.search(start.partition(b"\n")[0]):
        start, blocks = layout.COLOUR.sub(b"", start), layout.without_colour(blocks)
    if layout.GRAPH_NODE.match(start):
        # The first commit has no edges yet, so their colour may come later.
        start = next(layout.without_graph(layout.without_colour([start])))
        blocks = layout.without_graph(layout.without_colour(blocks))

    if PRETTY_START.match(b"\n" + start) or _SHOWN_TAG.match(start):
        return Log(cut(blocks, PRETTY_START))
    if EMAIL_START.match(b"\n" + start):
        # Its headers are never coloured, even where its patches are.
        return Log(cut(layout.without_colour(blocks), EMAIL_START))
    if _ONLY_COMMIT_LINES.match(start):
        # All that git prints when it cannot write `i18n.logOutputEncoding`.
        return Log(listed((block.replace(b"commit ", b"") for block in blocks), _USUAL_ID_LENGTH))
    if id_length := _listed_id_length(start):
        return Log(listed(blocks, id_length))
    if _STREAM_LINE.match(start):
        raise LorepipeError(f"{name} is already JSON Lines; give git log's output or a message")
    return _bare_message(whole, name)


def _read_head(chunks: Iterator[bytes]) -> bytes:
    """Enough to tell the format by, without waiting on a slow log for more."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD_SIZE or PRETTY_START.match(b"\n" + head):
            break
    return head


def _listed_id_length(start: bytes) -> int | None:
    """The least length of the ids, if the input has a line a commit, as `--oneline` does."""
    first, _, rest = start.replace(b"\0", b"\n").partition(b"\n")
    if not (line := _LISTED.fullmatch(first)):
        return None
    sha = line[1]
    if len(sha) in FULL_ID_LENGTHS:
        return len(sha)
    # A subject may start with a number, or with a word such as "defaced".
    has_body = rest.startswith(b"\n") and rest.strip() and not _REFERENCE.fullmatch(first)
    looks_like_id = len(sha) >= _USUAL_ID_LENGTH and not sha.isalpha() and not has_body
    if looks_like_id or _LISTED.fullmatch(rest.partition(b"\n")[0]):
        return min(len(sha), _USUAL_ID_LENGTH)
    return None


def _bare_message(chunks: Iterable[bytes], name: str) -> str:
    message = bytearray()
    for chunk in chunks:
        message += chunk
        # `--format=%B -z` ends a message with one.
        if b"\0" in message.rstrip(b"\0\n"):
            raise LorepipeError(f"{name} is binary data; give git log's output or a message")
        MESSAGE_LIMIT.check(len(message), f"{name} is no git log, and")
    return decode_document(bytes(message).replace(b"\0", b""))
