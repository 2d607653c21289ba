"""What one entry of a log says about its commit."""

import re

from msgspec import Struct

from lorepipe.decoding import decode
from lorepipe.git.log_text.changes import COUNTS, STATUS
from lorepipe.git.log_text.dates import read_date
from lorepipe.git.log_text.entries import Entry

_PARENTS = re.compile(rb"commit (?:[-+<>=] )?[0-9a-f]++((?: [0-9a-f]{4,64}+\b)*+)")
_INDENTED = re.compile(rb"(?:    .*+\n|\n)*+")
_NOTE_HEADING = re.compile(rb"Notes(?: \((.*)\))?:\n")
_OUR_NOTES = (b"commitlore", b"refs/notes/commitlore")

_STAT = rb" \S.* \| ++(?:\d|Bin)"
# An email's message is not indented and may hold `---` itself, so what follows the rule decides.
_RULE = re.compile(rb"^---\n(?=\nNotes.*+\n    |%s)" % _STAT, re.MULTILINE)
_UNRULED_END = re.compile(
    rb"^(?:diff --(?:git|cc) |-- \n.*+\n*+\Z|(?<=\n\n)(?:%s|%s[\t\0]|%s))"
    % (_STAT, STATUS, COUNTS),
    re.MULTILINE,
)
_PATCH_PREFIX = re.compile(r"\[(?=[^\]]*(?:PATCH|RFC))[^\]]*+\] *")
_SERIES_NUMBER = re.compile(r"\b(\d{1,9})/\d++\]")


class Contents(Struct, kw_only=True):
    author: str | None
    time: int | None
    """The committer's where the format has it, and otherwise the author's."""
    message: bytes | None
    """None where the format shows only the subject."""
    parents: list[str] = []
    note: bytes = b""
    """From `refs/notes/commitlore`."""
    diff: bytes = b""
    number: int | None = None
    """A patch's place in its series, where 0 is the cover letter."""


def read_entry(entry: Entry) -> Contents:
    if not entry.text:
        return Contents(author=None, time=None, message=None)
    read = _read_email if entry.text.startswith(b"From ") else _read_pretty
    return read(entry.text + b"\n")


def _read_pretty(text: bytes) -> Contents:
    head, _, rest = text.partition(b"\n\n")
    first, *lines = head.split(b"\n")
    shown = _PARENTS.match(first)
    parents = shown[1].decode().split() if shown else []
    fields: dict[str, str] = {}
    for line in lines:
        key, _, value = decode(line).partition(" ")
        fields[key] = value.strip()
        if key == "parent" and value.isalnum() and value not in parents:
            parents.append(value)
    if "tree" in fields:
        author = fields.get("author", "").rpartition(">")[0] + ">"
        date = fields.get("committer", "").rpartition("> ")[2]
    else:
        author = fields.get("Author:", "")
        date = fields.get("CommitDate:") or fields.get("Date:", "")
    message, end = _indented(rest, 0)
    note, diff = _notes(rest, end)
    is_short = fields.keys().isdisjoint(("Date:", "Commit:", "tree"))
    return Contents(
        author=author,
        time=read_date(date),
        message=None if is_short else message,
        parents=parents,
        note=note,
        diff=diff,
    )


def _read_email(text: bytes) -> Contents:
    head, _, rest = text.partition(b"\n\n")
    lines = decode(head).replace("\n ", " ").replace("\n\t", " ").split("\n")
    fields = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    subject, number = _decode_header(fields.get("Subject", "")), None
    if prefix := _PATCH_PREFIX.match(subject):
        subject, number = subject[prefix.end() :], _SERIES_NUMBER.search(prefix[0])
    rest = b"\n\n" + rest
    end = _RULE.search(rest) or _UNRULED_END.search(rest)
    body, after = (rest[: end.start()], rest[end.start() :]) if end else (rest, b"")
    note, diff = _notes(after.removeprefix(b"---\n").lstrip(b"\n"), 0)
    return Contents(
        author=_unquote_name(_decode_header(fields.get("From", ""))),
        time=read_date(fields.get("Date", "")),
        message=subject.encode(errors="replace") + body.rstrip(b"\0\n ") + b"\n",
        note=note,
        diff=diff,
        number=int(number[1]) if number else None,
    )


def _indented(text: bytes, start: int) -> tuple[bytes, int]:
    """The indented lines at `start` without their indentation, and where they end."""
    lines = _INDENTED.match(text, start)
    assert lines
    return lines[0].replace(b"\n    ", b"\n").removeprefix(b"    ").rstrip() + b"\n", lines.end()


def _notes(text: bytes, start: int) -> tuple[bytes, bytes]:
    """Our note among those at `start`, and the text after them all."""
    ours = b""
    while heading := _NOTE_HEADING.match(text, start):
        note, start = _indented(text, heading.end())
        if heading[1] in _OUR_NOTES:
            ours = note
    return ours, text[start:]


def _decode_header(value: str) -> str:
    if "=?" not in value:
        return value
    from email.errors import MessageError
    from email.header import decode_header, make_header

    try:
        return str(make_header(decode_header(value)))
    except (MessageError, LookupError, ValueError):
        return value


def _unquote_name(author: str) -> str:
    name, closing, address = author.rpartition('" <')
    if not (closing and name.startswith('"')):
        return author
    return re.sub(r"\\(.)", r"\1", name[1:]) + f" <{address}"
