"""Ask a person on the terminal: for a record's text in their editor, and whose words they are."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lorepipe.capture.authoring import NewRecord, describe_reach, make_scope
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.files import PRIVATE, State, read_if_present, write_whole
from lorepipe.git.repository import Repository, read_editor
from lorepipe.history.memory import Memory
from lorepipe.protocol.dialects import intended_key
from lorepipe.protocol.keys import is_ours
from lorepipe.protocol.trailers import split_trailer
from lorepipe.text import decode_file, escape_controls
from lorepipe.wire import Trailer

_HELP = """
# Limit: a constraint that the code must respect
# Ruled-out: what was considered | why it was dropped
# Warn: what would go wrong for whoever changes this
# X-Forbid: a glob | text that must not be added there
# Expires: 2030-12-31, or a condition
# Path: a file or folder that it is about, from the root of the repository
#
# Keys may repeat, and a long line may be wrapped. Empty keys and lines that
# start with # are ignored. To cancel, delete everything.
"""
_KEY_NAMES = {"path": "Path", "forbid": "X-Forbid", "x-forbid": "X-Forbid"}


def can_ask() -> bool:
    """Whether stdin and stderr are a terminal."""
    return os.isatty(0) and os.isatty(2)


def confirm_authorship(new: NewRecord) -> bool:
    """Show a record, and return whether the person typed that it is their own decision."""
    if not can_ask():
        return False
    said = (t for t in new.trailers if t.key not in ("Record-Id", "X-Scope"))
    rows = [*(f"  {t.key}: {t.value}" for t in said), f"It {describe_reach(new.paths)}."]
    print(*map(escape_controls, rows), sep="\n", file=sys.stderr)
    question = "Record it as authored by you? Otherwise it is drafted. [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.buffer.readline()):
        print(file=sys.stderr)
        raise LorepipeError("there was no answer, so nothing was written")
    return answer.strip().lower() in (b"y", b"yes")


@contextmanager
def edit_trailers(memory: Memory, name: str, start: Sequence[Trailer]) -> Iterator[list[Trailer]]:
    """Open the editor on `start`, and yield the trailers that were saved.

    The file is deleted only if the caller's block succeeds. Otherwise the next run under the same
    `name` opens it again, so typed text survives a typing error, an interrupt or a kill.
    """
    path = os.path.join(State.EDITS.under(memory.repo.git_dir), f"{name}.txt")
    template = "".join(f"{t.key}: {t.value}\n" for t in start) + _HELP
    if not os.path.exists(path):
        write_whole(path, template.encode(), mode=PRIVATE)
    is_typed = True
    try:
        status = _run_editor(memory.repo, path)
        raw = read_if_present(path) or b""
        text = decode_file(raw)
        is_typed = _list_rows(text) not in ([], _list_rows(template))
        if status:
            raise LorepipeError(f"the editor ended with exit code {status}, so nothing was written")
        if not is_typed:
            raise LorepipeError("the text is empty or unchanged, so nothing was written")
        MESSAGE_LIMIT.check(len(raw), "the text")
        yield _parse(text, memory)
        is_typed = False
    except (LorepipeError, OSError) as error:
        kept = f"; your text is kept in {path}, and the same command opens it again"
        raise LorepipeError(str(error).rstrip(".") + kept * is_typed) from None
    finally:
        if not is_typed:
            with suppress(FileNotFoundError):
                os.unlink(path)


def _run_editor(repo: Repository, path: str) -> int:
    """Run the editor as git does: through the shell, with Ctrl-C left to the editor."""
    editor = read_editor(repo)
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        # Stdout may be a pipe that expects JSON, so the editor draws on stderr's terminal.
        return subprocess.call(["sh", "-c", f'{editor} "$@"', editor, path], stdout=sys.stderr)
    finally:
        signal.signal(signal.SIGINT, handler)


def _list_rows(text: str) -> list[str]:
    return [row.rstrip() for row in text.split("\n") if row.strip() and not row.startswith("#")]


def _parse(text: str, memory: Memory) -> list[Trailer]:
    """Read `Key: value` lines. Any other line continues the one directly above it."""
    found: list[list[str]] = []
    is_open = False
    for number, row in enumerate(text.split("\n"), 1):
        if row.startswith("#") or not row.strip():
            is_open = False
        elif (pair := split_trailer(row.strip())) and (key := _spell_key(pair[0], row)):
            found.append([key, pair[1]])
            is_open = True
        elif is_open:
            found[-1].append(row)
        else:
            raise LorepipeError(f"line {number} starts with no key, such as Limit: or Warn:")
    pairs = ((key, " ".join(filter(None, map(str.strip, rows)))) for key, *rows in found)
    return [
        make_scope(memory, value, memory.repo.directory) if key == "Path" else Trailer(key, value)
        for key, value in pairs
        if value
    ]


def _spell_key(word: str, row: str) -> str | None:
    """Return the key that a line's first word means, or None if it is part of a sentence."""
    if key := _KEY_NAMES.get(word.lower()) or (word if is_ours(word) else intended_key(word)):
        return key
    # An unknown key is an error, unless it reads as wrapped text, such as the start of a URL.
    return word if row[0].isupper() and row.startswith(f"{word}: ") else None
