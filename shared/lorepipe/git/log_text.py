"""A streaming reader of what `git log`, `git show` and `git format-patch` print.

`recognise` tells what the input is and cuts a log into entries, in bounded memory. Cutting is cheap
and reading is not, so `read_entry` and `read_changes` are called only where the text is needed.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.git.changes import unquote
from lorepipe.text import decode, decode_document, decode_path

# Git indents messages and prefixes patch lines, so only a file's name could pass for the first
# line, and no header follows that. Signatures and reflog lines come before the author.
_PRETTY_START = re.compile(
    rb"\n(?=commit (?:[-+<>=] )?([0-9a-f]{4,64}+)(?:[ \t].*+)?\n"
    rb"(?:(?!commit ).++\n){0,40}?(?:Author: |tree [0-9a-f]{40}))"
)
_EMAIL_START = re.compile(rb"\n(?=From ([0-9a-f]{40,64}+) Mon Sep 17 00:00:00 2001\n.++\n.++\n)")
_PATCH_HEADER = re.compile(
    rb"\n(diff --git|diff --cc|diff --combined|rename from|rename to|copy to) (.*+)"
)
# Room for a message and a note at their limit, and for git's indentation of them.
_KEPT_WHOLE = 12 * MESSAGE_LIMIT.size
_LONGEST_HEADER = 1 << 14

# What comes before the names in --raw and --name-status, and in --numstat.
_STATUS = rb"(?::[:0-7 ]++[0-9a-f. ]*+)?[ACDMRTUXB]++\d{0,3}"
_COUNTS = rb"(?:\d++|-)\t(?:\d++|-)\t"
_STATUS_FIELD = re.compile(_STATUS)
_COUNTS_FIELD = re.compile(_COUNTS)
_STAT_LINE = re.compile(rb" (\S.*) \| ++(?:\d|Bin|Unmerged)")
_STAT_REMARK = re.compile(rb" \((?:new|gone|mode)(?: [-+][lx])?\)$")
_END_OF_LIST = re.compile(rb"^(?:diff --|Submodule |-- $|base-commit: |tag .*+\nTagger: )", re.M)

_SECONDS = re.compile(r"(\d{9,11}|\d{1,11}(?= ))(?: [-+]\d{4})?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WITH_YEAR = re.compile(r"\w{3},? \w++ \w++ (?:[\d:]{8} \d{4}|\d{4} [\d:]{8})")

_PARENTS = re.compile(rb"commit (?:[-+<>=] )?[0-9a-f]++((?: [0-9a-f]{4,64}+\b)*+)")
_INDENTED = re.compile(rb"(?:    .*+\n|\n)*+")
_NOTE_HEADING = re.compile(rb"Notes(?: \((.*)\))?:\n")
_OUR_NOTES = (b"commitlore", b"refs/notes/commitlore")
_STAT = rb" \S.* \| ++(?:\d|Bin)"
# An email's message is not indented and may hold `---` itself, so what follows the rule decides.
_RULE = re.compile(rb"^---\n(?=\nNotes.*+\n    |%s)" % _STAT, re.MULTILINE)
_UNRULED_END = re.compile(
    rb"^(?:diff --(?:git|cc) |-- \n.*+\n*+\Z|(?<=\n\n)(?:%s|%s[\t\0]|%s))"
    % (_STAT, _STATUS, _COUNTS),
    re.MULTILINE,
)
_PATCH_PREFIX = re.compile(r"\[(?=[^\]]*(?:PATCH|RFC))[^\]]*+\] *")
_SERIES_NUMBER = re.compile(r"\b(\d{1,9})/\d++\]")

_COLOUR = re.compile(rb"\x1b\[[0-9;]*+m")
_GRAPH_NODE = re.compile(
    rb"[|/\\ ]*+(?P<mark>[*<>o=])[-.|/\\_ ]*+(?<= )(?=(?:commit |From )?[0-9a-f]{4,64}\b)"
)
_EDGES = b"|/\\_. "
# Long enough for a message that holds a cut line to be seen as over its limit.
_LONGEST_LINE = 2 * MESSAGE_LIMIT.size

FULL_ID_LENGTHS = (40, 64)
_USUAL_ID_LENGTH = 7
_HEAD_SIZE = 1 << 14
_SHOWN_TAG = re.compile(rb"tag \S++\nTagger: ")
_LISTED = re.compile(rb"([0-9a-f]{4,64})(?:[ \t\0].*+)?")
_REFERENCE = re.compile(rb"[0-9a-f]++(?: \(.*, [^,]++)?")
_ONLY_COMMIT_LINES = re.compile(rb"(?:commit [0-9a-f]{40,64}+(?: \(.*+)?\n++)++(?:c.*+)?\Z")
_STREAM_LINE = re.compile(rb'\{\s*+"type"\s*+:')


class LogEntry(Struct, gc=False):
    """One commit's part of a log, still unread."""

    sha: str
    """As the log gives it, so perhaps abbreviated."""
    text: bytes = b""
    """Empty where the format has nothing but a line a commit."""
    clipped: bool = False
    """Something other than a patch's lines was dropped to bound memory."""


class Log(NamedTuple):
    """Input that is a log rather than a single message."""

    batches: Iterator[list[LogEntry]]
    """The entries that each chunk of the input completed."""


class Contents(Struct, kw_only=True):
    """What one entry of a log says about its commit."""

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


class LoggedFile(NamedTuple):
    """A file that a log shows under a commit."""

    path: str
    renamed_from: str | None = None


def recognise(chunks: Iterable[bytes], name: str) -> Log | str:
    """Return the input as a log, or else as a message's text. Errors call it `name`."""
    rest = iter(chunks)
    head = _read_head(rest)
    whole = chain([head], rest)
    blank = head.rfind(b"\n", 0, len(head) - len(head.lstrip())) + 1
    start = head[blank : blank + _HEAD_SIZE].replace(b"\r\n", b"\n")
    blocks = _whole_lines(whole)
    # A plain log is left as it is, since a message may hold escapes of its own.
    if _COLOUR.search(start.partition(b"\n")[0]):
        start, blocks = _COLOUR.sub(b"", start), _without_colour(blocks)
    if _GRAPH_NODE.match(start):
        # The first commit has no edges yet, so their colour may come later.
        start = next(_without_graph(_without_colour([start])))
        blocks = _without_graph(_without_colour(blocks))

    if _PRETTY_START.match(b"\n" + start) or _SHOWN_TAG.match(start):
        return Log(_cut_entries(blocks, _PRETTY_START))
    if _EMAIL_START.match(b"\n" + start):
        # Its headers are never coloured, even where its patches are.
        return Log(_cut_entries(_without_colour(blocks), _EMAIL_START))
    if _ONLY_COMMIT_LINES.match(start):
        # All that git prints when it cannot write `i18n.logOutputEncoding`.
        return Log(
            _cut_lines((block.replace(b"commit ", b"") for block in blocks), _USUAL_ID_LENGTH)
        )
    if id_length := _listed_id_length(start):
        return Log(_cut_lines(blocks, id_length))
    if _STREAM_LINE.match(start):
        raise LorepipeError(f"{name} is already JSON Lines; give git log's output or a message")
    return _bare_message(whole, name)


def read_entry(entry: LogEntry) -> Contents:
    """Parse an entry in one of git's pretty formats, or in its email format."""
    if not entry.text:
        return Contents(author=None, time=None, message=None)
    read = _read_email if entry.text.startswith(b"From ") else _read_pretty
    return read(entry.text + b"\n")


def read_changes(text: bytes) -> list[LoggedFile]:
    """List the files in what follows a message and its notes, in any of git's diff formats."""
    end = _END_OF_LIST.search(text)
    listing = text[: end.start()] if end else text
    read_listing = _from_fields if b"\0" in listing else _from_lines
    changes = (*read_listing(listing), *_from_patch(b"\n" + text))
    return [change for change in dict.fromkeys(changes) if change.path]


def has_shortened_names(text: bytes) -> bool:
    """Whether `--stat` cut a name short, so that `read_changes` may lack a file."""
    stats = [found[1] for line in text.split(b"\n") if (found := _STAT_LINE.match(line))]
    return any(name.startswith(b"...") for name in stats) and len(read_changes(text)) < len(stats)


def read_date(text: str) -> int | None:
    """Parse a date to seconds since 1970. None for `relative`, `human` and custom formats."""
    try:
        if seconds := _SECONDS.fullmatch(text):
            return int(seconds[1])
        if _DAY.fullmatch(text):
            return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())
        if _DAY.match(text):
            return int(datetime.fromisoformat(text).timestamp())
        if _WITH_YEAR.match(text):
            from email.utils import parsedate_to_datetime

            return int(parsedate_to_datetime(text).timestamp())
    except (ValueError, OverflowError, OSError):
        pass
    return None


def _read_head(chunks: Iterator[bytes]) -> bytes:
    """Read enough to tell the format by, without waiting on a slow log for more."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD_SIZE or _PRETTY_START.match(b"\n" + head):
            break
    return head


def _listed_id_length(start: bytes) -> int | None:
    """Return the ids' least length if the input has a line a commit, as `--oneline` does."""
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


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup chunks into blocks that end with a newline. The NUL of `-z` gains one."""
    unfinished = bytearray()
    for chunk in chunks:
        lines, newline, rest = chunk.replace(b"\0", b"\0\n").rpartition(b"\n")
        if newline:
            yield b"".join((unfinished, lines, newline)).replace(b"\r\n", b"\n")
            unfinished.clear()
        if len(unfinished) < _LONGEST_LINE:
            unfinished += rest
    if unfinished:
        yield bytes(unfinished) + b"\n"


def _without_colour(blocks: Iterable[bytes]) -> Iterator[bytes]:
    return (_COLOUR.sub(b"", block) for block in blocks)


def _without_graph(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Remove `--graph`'s drawing, which has one width for all the lines of a commit."""
    width, text_column = 0, _LONGEST_LINE
    for block in blocks:
        lines = block.split(b"\n")
        for number, line in enumerate(lines):
            node = _GRAPH_NODE.match(line)
            # A mark further right belongs to a graph that a message or patch quotes.
            if node and node.start("mark") < text_column:
                width = node.end()
                # Only an email's message starts at the graph's edge.
                text_column = width if line.startswith(b"From ", width) else width + 1
            text = line[width:]
            is_edges = not line.strip(_EDGES) and not text.startswith(b"  ")
            lines[number] = b"" if is_edges else text
        yield b"\n".join(lines)


def _cut_entries(blocks: Iterable[bytes], start: re.Pattern[bytes]) -> Iterator[list[LogEntry]]:
    """Yield the entries that each block completes. What precedes the first is dropped."""
    sha, overflow, unsettled = b"", _Overflow(), b"\n"
    for block in blocks:
        unsettled, *found = start.split(unsettled + block)
        if found:
            batch = [overflow.entry(sha, unsettled)] if sha else []
            batch += map(LogEntry, map(bytes.decode, found[0:-2:2]), found[1:-2:2])
            sha, overflow, unsettled = found[-2], _Overflow(), found[-1]
            yield batch
        # The last lines are searched again with the next block, which may complete a header.
        if (settled := unsettled.rfind(b"\n", 0, -_LONGEST_HEADER)) > 0:
            overflow.add(unsettled[:settled])
            unsettled = unsettled[settled:]
    if sha:
        yield [overflow.entry(sha, unsettled)]


def _cut_lines(blocks: Iterable[bytes], id_length: int) -> Iterator[list[LogEntry]]:
    """Yield the commits of a format that starts a line with each id."""
    ids = re.compile(rb"^[0-9a-f]{%d,64}+(?=[ \t\0\n])" % id_length, re.MULTILINE)
    for block in blocks:
        yield [LogEntry(sha.decode()) for sha in ids.findall(block)]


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
            self._patch_headers += (header[0] for header in _PATCH_HEADER.finditer(text))

    def entry(self, sha: bytes, end: bytes) -> LogEntry:
        self.add(end)
        if self._patch_headers is None:
            return LogEntry(sha.decode(), bytes(self._text))
        text = b"".join((self._text, *self._patch_headers))
        return LogEntry(sha.decode(), text, clipped=b"\ndiff --" not in self._text)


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
    """Return the indented lines at `start` without their indentation, and where they end."""
    lines = _INDENTED.match(text, start)
    assert lines
    return lines[0].replace(b"\n    ", b"\n").removeprefix(b"    ").rstrip() + b"\n", lines.end()


def _notes(text: bytes, start: int) -> tuple[bytes, bytes]:
    """Return our note among those at `start`, and the text after them all."""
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


def _from_lines(listing: bytes) -> Iterator[LoggedFile]:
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
            yield LoggedFile(_unquote(line))


def _from_fields(listing: bytes) -> Iterator[LoggedFile]:
    """Read a `-z` listing, in which names are never quoted and each is a field."""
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
            yield LoggedFile(decode_path(field))


def _is_status(field: bytes) -> bool:
    """Whether a field is a status, and not a file named `BUM` under `--name-only`."""
    return field.startswith(b":") or len(field.rstrip(b"0123456789")) == 1 or not field.strip(b"AM")


def _from_patch(text: bytes) -> Iterator[LoggedFile]:
    source = None
    for kind, rest in _PATCH_HEADER.findall(text):
        if kind == b"rename from":
            source = _unquote(rest)
        elif kind == b"diff --git":
            yield LoggedFile(_named_twice(rest))
        else:
            yield LoggedFile(_unquote(rest), source if kind == b"rename to" else None)


def _named_twice(names: bytes) -> str:
    """Return the name in `a/NAME b/NAME`. Empty for a rename, whose own lines follow."""
    middle = len(names) // 2
    old, new = _unquote(names[:middle]), _unquote(names[middle + 1 :])
    if old != new:
        old, new = old.partition("/")[2], new.partition("/")[2]
    return new if old == new else ""


def _change(status: bytes, names: list[str]) -> LoggedFile:
    return LoggedFile(names[-1], names[0] if b"R" in status and len(names) > 1 else None)


def _from_arrow(name: bytes) -> LoggedFile:
    """Parse a name, `old => new`, or `folder/{old => new}/file`."""
    old, arrow, new = name.partition(b" => ")
    if not arrow:
        return LoggedFile(_unquote(name))
    if b"{" in old and b"}" in new:
        before, _, old = old.rpartition(b"{")
        new, _, after = new.partition(b"}")
        old, new = ((before + part + after).replace(b"//", b"/") for part in (old, new))
    return LoggedFile(_unquote(new), _unquote(old))


def _unquote(name: bytes) -> str:
    return decode_path(unquote(name))
