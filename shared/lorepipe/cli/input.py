"""Reading a tool's input: the files that users name, and another tool's stream on stdin.

The file name `-` means stdin.
"""

import argparse
import io
import os
import stat
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from lorepipe import wire
from lorepipe.cli.tool import Output
from lorepipe.errors import LINE_LIMIT, Limit, LorepipeError
from lorepipe.text import as_utf8, decode, decode_document, decode_stream, detect_encoding

CHUNK_SIZE = 1 << 20

_LINE_TYPES = {kind.__struct_config__.tag: kind for kind in wire.LINE_TYPES}


class _Tagged(msgspec.Struct):
    type: str


def name_input(name: str) -> str:
    """Return what to call the file in a message."""
    return "stdin" if name == "-" else name


def read_chunks(name: str) -> Iterator[bytes]:
    """Yield the file as UTF-8, in pieces, each as soon as it arrives."""
    return decode_stream(_read_raw(name))


def read_bytes(name: str, limit: Limit) -> bytes:
    """Read the whole file as UTF-8, and refuse one that is over the limit."""
    return _join(decode_stream(_read_raw(name, limit)), name, limit)


def read_text(name: str, limit: Limit) -> str:
    """Read the whole file as text with LF line endings."""
    return decode_document(read_bytes(name, limit))


def read_words(name: str, limit: Limit) -> str:
    """Read prose. Binary data is refused, since it would pass for text that says nothing."""
    return _refuse_binary(read_text(name, limit), name)


def read_message_text(name: str, limit: Limit) -> str:
    """Read a commit message. A lone CR ends no line, as it ends none for git."""
    raw = _join(as_utf8(_read_raw(name, limit)), name, limit)
    return _refuse_binary(decode_document(raw), name)


def parse_text(value: str) -> str:
    """Parse an argument as UTF-8 text, whatever the locale made of its bytes."""
    return decode(os.fsencode(value))


def add_stdin_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdin",
        action=argparse.BooleanOptionalAction,
        help="read records from stdin, or from the repository (default: stdin if it is piped)",
    )


def wants_stdin(args: argparse.Namespace) -> bool:
    """Whether records are to come from stdin: by a flag, or since it is a pipe or a file."""
    if args.stdin is not None:
        return bool(args.stdin)
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return not args.front_door and (stat.S_ISFIFO(mode) or stat.S_ISREG(mode))


def read_piped_records(
    args: argparse.Namespace, out: Output, *, empty_means_repository: bool = True
) -> list[wire.Record] | None:
    """Return the records on stdin, or None when the repository is to supply them."""
    lines = read_piped_lines(args, out, empty_means_repository=empty_means_repository)
    return None if lines is None else [line for line in lines if isinstance(line, wire.Record)]


def read_piped_lines(
    args: argparse.Namespace, out: Output, *, empty_means_repository: bool = True
) -> Iterator[wire.Line] | None:
    """Return the payload on stdin, of any type, or None when the repository is to be read."""
    if not wants_stdin(args):
        return None
    lines = list(_split_lines(read_chunks("-")))
    if not lines and empty_means_repository and not args.stdin:
        # CI runners attach an empty pipe to every step.
        out.write(wire.Notice("empty-stdin", "stdin was empty, so the repository was read"))
        return None
    return _forward(lines, out)


def read_stream(chunks: Iterable[bytes], out: Output) -> Iterator[wire.Line]:
    """Yield a stream's screened payload. Its gaps, errors and exit status pass on to `out`."""
    return _forward(_split_lines(chunks), out)


def _refuse_binary(text: str, name: str) -> str:
    if "\0" not in text:
        return text
    # `git log -z` ends a message with one.
    if "\0" in (text := text.rstrip("\0\n")):
        raise LorepipeError(f"{name_input(name)} holds NUL bytes; save it as UTF-8 text")
    return text


def _join(chunks: Iterable[bytes], name: str, limit: Limit) -> bytes:
    content = io.BytesIO()  # It hands its bytes over without a copy.
    for chunk in chunks:
        limit.check(content.tell() + len(chunk), name_input(name))
        content.write(chunk)
    return content.getvalue()


def _read_raw(name: str, limit: Limit | None = None) -> Iterator[bytes]:
    """Yield the file's bytes. A regular file that is over the limit is refused unread."""
    if name == "-" and sys.stdin is None:
        return
    with open(0 if name == "-" else name, "rb", buffering=0, closefd=name != "-") as file:
        _widen_pipe(file.fileno())
        head, status = file.read(CHUNK_SIZE), os.fstat(file.fileno())
        if limit and stat.S_ISREG(status.st_mode) and not detect_encoding(head).is_wide:
            limit.check(status.st_size - len(detect_encoding(head).mark), name_input(name))
        if head:
            yield head
            yield from iter(lambda: file.read(CHUNK_SIZE), b"")


def _widen_pipe(descriptor: int) -> None:
    """Let `git log` run ahead of us, instead of stopping every 64 KiB."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, CHUNK_SIZE)


def _forward(lines: Iterable[tuple[int, bytes]], out: Output) -> Iterator[wire.Line]:
    from lorepipe.protocol.screen import screen, shown  # An idle hook reads input, but no stream.

    unfinished: list[str] = []
    for number, raw in lines:
        if unfinished and not raw.endswith(b"\n") and not raw.rstrip().endswith(b"}"):
            break  # The writer died in mid-line: a cut stream, not a malformed one.
        try:
            line = _decode(raw)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            cause = shown(str(error)) + _suggest_fix(raw)  # The error may quote the line.
            raise LorepipeError(f"line {number} of stdin is malformed: {cause}") from None
        match line:
            case wire.Begin():
                unfinished.append(shown(line.tool))
            case wire.End():
                del unfinished[-1:]
                out.worsen(line.status)
            case wire.Gap() | wire.Notice():
                out.write(type(line)(shown(line.reason), shown(line.detail)))
            case wire.Error():
                out.write(wire.Error(shown(line.message)))
            case wire.Record():
                yield screen(line)
            case wire.Line():
                yield line
    for tool in unfinished:
        out.write(wire.Gap("cut-short", f"the stream from {tool} has no end; run it again"))


def _decode(raw: bytes) -> wire.Line | None:
    """Decode a line. One that is blank, or of a type that we do not know, is None."""
    raw = raw.removeprefix(BOM_UTF8)  # Each of several files that were joined may have one.
    if not raw or raw.isspace():
        return None
    # A known type in other letter case is then refused, and not passed over as unknown.
    kind = _LINE_TYPES.get(msgspec.json.decode(raw, type=_Tagged).type.lower())
    return msgspec.json.decode(raw, type=kind) if kind else None


def _suggest_fix(raw: bytes) -> str:
    if raw.startswith(b"commit "):
        return "; a git log goes through cl-parse first"
    if raw.startswith((b"r-", b"record ")):
        return "; records came as text, so give --json to the command that prints them"
    return ""


def _split_lines(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    number = 1
    pending = bytearray()
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            LINE_LIMIT.check(len(pending) + len(piece), f"line {number} of stdin")
            yield number, b"".join((pending, piece, b"\n"))
            number += 1
            pending.clear()
        pending += rest
        LINE_LIMIT.check(len(pending), f"line {number} of stdin")
    if pending:
        yield number, bytes(pending)
