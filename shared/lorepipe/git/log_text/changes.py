"""The files that a log shows under a commit, in any of git's diff formats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.decoding import decode_path
from lorepipe.git.log_text.entries import PATCH_HEADER
from lorepipe.git.quoting import unquote

# What comes before the names in --raw and --name-status, and in --numstat.
STATUS = rb"(?::[:0-7 ]++[0-9a-f. ]*+)?[ACDMRTUXB]++\d{0,3}"
COUNTS = rb"(?:\d++|-)\t(?:\d++|-)\t"
_STATUS_FIELD = re.compile(STATUS)
_COUNTS_FIELD = re.compile(COUNTS)
_STAT_LINE = re.compile(rb" (\S.*) \| ++(?:\d|Bin|Unmerged)")
_STAT_REMARK = re.compile(rb" \((?:new|gone|mode)(?: [-+][lx])?\)$")
_END_OF_LIST = re.compile(rb"^(?:diff --|Submodule |-- $|base-commit: |tag .*+\nTagger: )", re.M)


class Change(NamedTuple):
    path: str
    renamed_from: str | None = None


def read_changes(text: bytes) -> list[Change]:
    """`text` is what follows a commit's message and notes."""
    end = _END_OF_LIST.search(text)
    listing = text[: end.start()] if end else text
    read_listing = _from_fields if b"\0" in listing else _from_lines
    changes = (*read_listing(listing), *_from_patch(b"\n" + text))
    return [change for change in dict.fromkeys(changes) if change.path]


def _from_lines(listing: bytes) -> Iterator[Change]:
    for line in listing.split(b"\n"):
        status, *names = line.split(b"\t")
        if counts := _COUNTS_FIELD.match(line):
            yield _from_arrow(line[counts.end() :])
        elif names and _STATUS_FIELD.fullmatch(status):
            yield _change(status, [_unquote(name) for name in names])
        elif stat := _STAT_LINE.match(line):
            # Git shortens a long name from the left, and the rest is no path.
            if not stat[1].startswith(b"..."):
                yield _from_arrow(_STAT_REMARK.sub(b"", stat[1].rstrip()))
        elif line != b"---" and not line.startswith(b" "):
            yield Change(_unquote(line))


def _from_fields(listing: bytes) -> Iterator[Change]:
    """With `-z`, names are never quoted and each is a field of its own."""
    fields = iter(listing.removeprefix(b"---").strip(b"\0\n").split(b"\0\n"))
    for field in fields:
        if counts := _COUNTS_FIELD.match(field):
            name = field[counts.end() :]
            names = [name] if name else [next(fields, b""), next(fields, b"")]
            yield _change(b"R", list(map(decode_path, names)))
        elif _STATUS_FIELD.fullmatch(field) and _is_status(field):
            names = [next(fields, b"") for _ in range(2 if field[-1:].isdigit() else 1)]
            yield _change(field, list(map(decode_path, names)))
        elif field.startswith(b" "):
            yield from _from_lines(field)
        else:
            yield Change(decode_path(field))


def _is_status(field: bytes) -> bool:
    """As opposed to a file named `BUM` under `--name-only`."""
    return field.startswith(b":") or len(field.rstrip(b"0123456789")) == 1 or not field.strip(b"AM")


def _from_patch(text: bytes) -> Iterator[Change]:
    source = None
    for kind, rest in PATCH_HEADER.findall(text):
        if kind == b"rename from":
            source = _unquote(rest)
        elif kind == b"diff --git":
            yield Change(_named_twice(rest))
        else:
            yield Change(_unquote(rest), source if kind == b"rename to" else None)


def _named_twice(names: bytes) -> str:
    """The name in `a/NAME b/NAME`. Empty for a rename, whose own lines follow."""
    middle = len(names) // 2
    old, new = _unquote(names[:middle]), _unquote(names[middle + 1 :])
    if old != new:
        old, new = old.partition("/")[2], new.partition("/")[2]
    return new if old == new else ""


def _change(status: bytes, names: list[str]) -> Change:
    return Change(names[-1], names[0] if b"R" in status and len(names) > 1 else None)


def _from_arrow(name: bytes) -> Change:
    """A name, `old => new`, or `folder/{old => new}/file`."""
    old, arrow, new = name.partition(b" => ")
    if not arrow:
        return Change(_unquote(name))
    if b"{" in old and b"}" in new:
        before, _, old = old.rpartition(b"{")
        new, _, after = new.partition(b"}")
        old, new = ((before + part + after).replace(b"//", b"/") for part in (old, new))
    return Change(_unquote(new), _unquote(old))


def _unquote(name: bytes) -> str:
    return decode_path(unquote(name))
