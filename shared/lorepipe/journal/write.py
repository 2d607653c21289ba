"""The four kinds of entry. Each function returns the row once it is on the disk.

Adding a line under a lock, so that it is whole and on the disk, or not there at all.

People's words as the journal stores them: trimmed, without repeats, and without secrets.

What an append must know of earlier rows, found from the end without decoding them all.

Running the command that checks a claim.
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import FileIO

from lorepipe import wire
from lorepipe.errors import LINE_LIMIT, LorepipeError
from lorepipe.journal.entries import find_open, task_key
from lorepipe.journal.file import FORMAT, OUTCOMES, Journal, Row, decode_row, encode_row
from lorepipe.protocol.secrets import mask
from lorepipe.text import SIGNATURE_SIZE, as_utf8, encoding_of

_PATIENCE = 60.0
_BLOCK = 1 << 16


class Appender:
    """The journal, while no other writer has it."""

    def __init__(self, file: FileIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._encoding, self._mark = encoding_of(self._read(0, SIGNATURE_SIZE))
        self._newline, self._mend = self._ending()

    @property
    def next_offset(self) -> int:
        return self._size + len(self._mend)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines in UTF-8, last first, each with its offset."""
        if self._encoding != "utf-8":
            yield 0, b"".join(as_utf8([self._read(0, self._size)]))
            return
        end, width = self._size, _BLOCK
        while end:
            start = max(end - width, 0)
            block = self._read(start, end)
            cut = block.find(b"\n", 0, -1) + 1 if start else 0
            if start and not cut:
                width *= 2
                continue
            end = start + cut
            yield end, block[cut:]

    def append(self, row: Row) -> None:
        line = (encode_row(row) + self._newline).encode(self._encoding)
        LINE_LIMIT.check(len(line), "the entry")
        rest = self._mend + line
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except BaseException as error:
            with suppress(OSError):
                self._file.truncate(self._size)
            if isinstance(error, OSError):
                error.filename = self._file.name
            raise
        if not self._size:
            _sync_folder(os.path.dirname(os.path.realpath(self._file.name)))

    def _ending(self) -> tuple[str, bytes]:
        """The file's line ending, and what must come first if its last line is torn."""
        width = len("\n".encode(self._encoding))
        tail = self._read(max(self._size - 2 * width, 0), self._size)
        half = bytes(-self._size % width)
        for newline in ("\r\n", "\n"):
            if tail.endswith(newline.encode(self._encoding)) and not half:
                return newline, b""
        is_empty = self._size == len(self._mark)
        return "\n", b"" if is_empty else half + "\n".encode(self._encoding)

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)


@contextmanager
def appending(journal: Journal) -> Iterator[Appender]:
    path = journal.path
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    while True:
        journal.check()
        with FileIO(path, "a+") as file, _locked(file):
            # While we waited, a checkout or an editor may have put another file in its place.
            if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(file.fileno())):
                yield Appender(file)
                return


@contextmanager
def _locked(file: FileIO) -> Iterator[None]:
    """The file is its own lock, so nothing is left beside it. Closing it lets go."""
    if sys.platform == "win32":
        from tempfile import gettempdir

        from lorepipe.files import digest, locked

        name = f"lorepipe-{digest(os.path.normcase(os.path.realpath(file.name)))}.lock"
        with locked(os.path.join(gettempdir(), name), timeout=_PATIENCE):
            yield
    else:
        import fcntl

        deadline = time.monotonic() + _PATIENCE
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise LorepipeError(f"another process holds {file.name}; try again")
            time.sleep(0.005)
        yield


def _sync_folder(folder: str) -> None:
    """Make a new file's name durable too, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


Tell = Callable[[wire.Notice], None]


class Intake:
    """`tell` hears of whatever is stored otherwise than it was given."""

    def __init__(self, tell: Tell | None) -> None:
        self._tell = tell

    def notice(self, reason: str, detail: str) -> None:
        if self._tell:
            self._tell(wire.Notice(reason, detail))

    def row(self, kind: str, note: str, tags: Iterable[str]) -> Row:
        lowered = dict.fromkeys(tag.lower() for tag in self.items(tags))
        uid = os.urandom(8).hex()
        return Row(now(), kind, self.text(note), list(lowered), uid=uid, format=FORMAT)

    def masked(self, given: str) -> str:
        given = given.encode(errors="replace").decode()
        if (masked := mask(given)) != given:
            self.notice("masked", "the entry held a secret, which is stored masked")
        return masked

    def text(self, given: str) -> str:
        return self.masked(given).strip()

    def required(self, given: str, name: str) -> str:
        if not given.strip():
            raise LorepipeError(f"the {name} is empty; say what it is")
        return self.text(given)

    def items(self, given: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.text, given))))


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())


Blocks = Iterable[tuple[int, bytes]]

_NUMBER = r"t([0-9]{1,999})"
_NUMBERED = rf'_id"(?<="trace_id")\s*:\s*"{_NUMBER}"'.encode()
_VERBATIM = r"[ !#-%(-.0-;=?-\[\]-~]+"  # What no writer of JSON escapes.


def highest_number(blocks: Blocks) -> int:
    """The highest N of any `t<N>`."""
    highest = 0
    for offset, block in blocks:
        highest = max([highest, *map(int, re.findall(_NUMBERED, block))])
        if _record_number(offset, block):
            break
    return highest


def traces_named(blocks: Blocks, names: Sequence[str]) -> dict[str, list[Row]]:
    """The traces that have each name as their id or uid. A row that is there twice counts once."""
    found: dict[str, list[Row]] = {name: [] for name in names}
    sought = list(found)
    for offset, block in blocks:
        for name in sought:
            for row in _rows_naming(block, name):
                is_named = row.kind == "trace" and name in (row.trace_id, row.uid)
                if is_named and row not in found[name][-2:]:
                    found[name].append(row)
        record = _record_number(offset, block)
        sought = [name for name in sought if not record or _number(name) < record]
        if not sought:
            break
    return found


def find_opening(blocks: Blocks, task: str) -> Row | None:
    """The checkpoint that opened the task, if no resolve of it follows."""
    key = task_key(task)
    cue = max(re.findall(_VERBATIM, key), key=len, default="").encode()
    for _, block in blocks:
        if cue not in block.lower():
            continue
        for line in reversed(block.split(b"\n")):
            if cue in line.lower() and (row := decode_row(line)):
                if row.kind == "resolve" and task_key(row.task) == key:
                    return None
                if row.kind == "checkpoint" and key in map(task_key, row.next_actions):
                    return row
    return None


def _number(trace_id: str) -> int:
    return int(found[1]) if (found := re.fullmatch(_NUMBER, trace_id)) else 0


def _record_number(offset: int, block: bytes) -> int:
    """A number that nothing before this block reaches, or 0 if the block shows none.

    A trace that we numbered beat all before it. That holds while it stands where it was written,
    and a merge or an edit above it moves it.
    """
    if (at := block.rfind(b'"offset":')) < 0:
        return 0
    start, line = _line_at(block, at)
    row = decode_row(line)
    return _number(row.trace_id) if row and row.offset == offset + start else 0


def _rows_naming(block: bytes, name: str) -> Iterator[Row]:
    lines: Iterable[bytes] = ()
    if not re.fullmatch(_VERBATIM, name):
        lines = block.split(b"\n")
    elif block.rfind(f'{name}"'.encode()) >= 0:  # Backwards it skips by the name, not by quotes.
        places = re.finditer(rb'id"\s*:\s*' + re.escape(f'"{name}"'.encode()), block)
        lines = [_line_at(block, place.start())[1] for place in places]
    return filter(None, map(decode_row, lines))


def _line_at(block: bytes, at: int) -> tuple[int, bytes]:
    start, end = block.rfind(b"\n", 0, at) + 1, block.find(b"\n", at)
    return start, block[start : end if end >= 0 else None]


def add(journal: Journal, note: str, *, tags: Iterable[str] = (), tell: Tell | None = None) -> Row:
    intake = Intake(tell)
    return _append(journal, intake.row("note", intake.required(note, "note"), tags))


def checkpoint(
    journal: Journal,
    *,
    goal: str,
    decision: str,
    next_actions: Iterable[str] = (),
    files: Iterable[str] = (),
    tags: Iterable[str] = (),
    note: str = "",
    tell: Tell | None = None,
) -> Row:
    intake = Intake(tell)
    row = intake.row("checkpoint", note, tags)
    row.goal, row.decision = intake.required(goal, "goal"), intake.text(decision)
    row.next_actions, row.files = intake.items(next_actions), intake.items(files)
    return _append(journal, row)


def trace(
    journal: Journal,
    *,
    claim: str,
    outcome: str = "",
    command: Sequence[str] = (),
    evidence: Iterable[str] = (),
    depends_on: Iterable[str] = (),
    trace_id: str = "",
    tags: Iterable[str] = (),
    note: str = "",
    directory: str = ".",
    tell: Tell | None = None,
) -> Row:
    """A claim about the work tree at `directory`. A `command` is run, and gives the outcome."""
    intake = Intake(tell)
    row = intake.row("trace", note, tags)
    row.claim, row.trace_id = intake.required(claim, "claim"), intake.text(trace_id)
    row.outcome, row.evidence = outcome, intake.items(evidence)
    cited = intake.items(depends_on)
    if not command and outcome not in OUTCOMES:
        raise LorepipeError(f"the outcome must be one of {', '.join(OUTCOMES)}")
    journal.check()  # Now, and not after a long command.
    row.commit, row.state = _observe(journal, directory, intake)
    if command:
        _run(command, directory, row, intake)
        if _observe(journal, directory, intake)[1] != row.state:
            detail = "the work tree changed while the command ran; the trace is of the tree before"
            intake.notice("tree-changed", detail)
    with appending(journal) as appender:
        _link(row, cited, appender, intake)
        if not row.trace_id:
            row.trace_id = f"t{highest_number(appender.blocks()) + 1}"
            row.offset = appender.next_offset
        row.ts = now()
        appender.append(row)
    return row


def resolve(
    journal: Journal,
    task: str,
    *,
    note: str = "",
    tags: Iterable[str] = (),
    tell: Tell | None = None,
) -> Row:
    intake = Intake(tell)
    row = intake.row("resolve", note, tags)
    row.task = intake.required(task, "task")
    if not os.path.lexists(journal.path):
        raise LorepipeError(f"no task is open, since there is no journal at {journal.path}")
    with appending(journal) as appender:
        if not (opening := find_opening(appender.blocks(), row.task)):
            stored, opening = find_open(journal.read()[0], row.task)
            row.task = row.task if task_key(stored) == task_key(row.task) else stored
        row.ts, row.opened_at = now(), opening.ts
        appender.append(row)
    return row


def _append(journal: Journal, row: Row) -> Row:
    with appending(journal) as appender:
        row.ts = now()
        appender.append(row)
    return row


def _observe(journal: Journal, directory: str, intake: Intake) -> tuple[str, str]:
    """The commit and the state. A broken repository must not cost the entry."""
    from lorepipe.journal.tree_hash import work_state

    try:
        state = work_state(directory, journal.path)
    except (LorepipeError, OSError) as error:
        intake.notice("no-state", f"the trace has no state of the work tree: {error}")
        return "", ""
    return (state.commit, state.digest) if state else ("", "")


def _run(command: Sequence[str], directory: str, row: Row, intake: Intake) -> None:
    import shlex

    row.exit_code, ending = run(command, directory)
    row.outcome = "failed" if row.exit_code else "confirmed"
    row.command = [intake.masked(word) for word in command]
    line = intake.masked(shlex.join(row.command))
    if line != shlex.join(row.command):  # The secret was known as one only beside other words.
        row.command = [line]
    row.evidence.append(f"{line} ({ending})")


def _link(row: Row, cited: list[str], appender: Appender, intake: Intake) -> None:
    """Pin each dependency to its uid. One cited by uid is stored by id, for CortexLog's sake."""
    if not cited and not row.trace_id:
        return
    named = traces_named(appender.blocks(), list(filter(None, [*cited, row.trace_id])))
    if named.get(row.trace_id):
        intake.notice("repeated-id", f"{row.trace_id} is in use; cite this trace as {row.uid}")
    for name in cited:
        traces = named[name]
        if len(traces) > 1:
            uids = ", ".join(trace.uid or "(none)" for trace in traces[:5])
            intake.notice("ambiguous-id", f"{name} names several traces; their uids are {uids}")
        elif not traces:
            intake.notice("dangling-dependency", f"{name} names no trace so far")
        is_settled = len(traces) == 1
        row.depends_on.append((is_settled and traces[0].trace_id) or name)
        row.depends_on_uids.append(traces[0].uid if is_settled else "")


_STDERR = 2
_SIGNALLED = 128


def run(command: Sequence[str], directory: str) -> tuple[int, str]:
    """The exit code, and that in words. Its output goes to stderr, since stdout is the stream."""
    # Being told to stop must stop the command too, and says nothing about the claim.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        code = subprocess.run(command, cwd=directory, stdout=_STDERR, check=False).returncode
    except OSError as error:
        advice = "; for a shell line, use sh -c" if " " in command[0] else ""
        raise LorepipeError(
            f"cannot run '{command[0]}' ({error.strerror}), so nothing was recorded{advice}"
        ) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
    if code == -signal.SIGINT:
        raise KeyboardInterrupt
    return (code, f"exit {code}") if code >= 0 else (_SIGNALLED - code, f"killed by signal {-code}")
