"""Writing the four kinds of journal entry: note, checkpoint, trace and resolve.

Each function returns the row once it is on disk. `tell` is called with a notice for whatever is
stored otherwise than it was given.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.journal.append import (
    Appender,
    find_highest_number,
    find_opening,
    find_traces,
    open_for_append,
)
from lorepipe.journal.entries import find_open, task_key
from lorepipe.journal.file import FORMAT, OUTCOMES, Journal, Row
from lorepipe.protocol.secrets import mask, strip_private

Tell = Callable[[wire.Notice], None]
_STDERR = 2
_SIGNALLED = 128


def now() -> str:
    """Return the present time as the journal writes it."""
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())


def add(journal: Journal, note: str, *, tags: Iterable[str] = (), tell: Tell | None = None) -> Row:
    """Append a note."""
    intake = _Intake(tell)
    return _append(journal, intake.new_row("note", intake.require(note, "note"), tags))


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
    """Append the goal and the latest decision, and open a task for each next action."""
    intake = _Intake(tell)
    row = intake.new_row("checkpoint", note, tags)
    row.goal, row.decision = intake.require(goal, "goal"), intake.clean(decision)
    row.next_actions, row.files = intake.clean_all(next_actions), intake.clean_all(files)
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
    """Append a claim about the work tree at `directory`. A `command` is run for the outcome."""
    intake = _Intake(tell)
    row = intake.new_row("trace", note, tags)
    row.claim, row.trace_id = intake.require(claim, "claim"), intake.clean(trace_id)
    row.outcome, row.evidence = outcome, intake.clean_all(evidence)
    cited = intake.clean_all(depends_on)
    if not command and outcome not in OUTCOMES:
        raise LorepipeError(f"the outcome must be one of {', '.join(OUTCOMES)}")
    journal.check()  # Now, and not after a long command.
    row.commit, row.state = _read_tree_state(journal, directory, intake)
    if command:
        _check_claim(command, directory, row, intake)
        if _read_tree_state(journal, directory, intake)[1] != row.state:
            detail = "the work tree changed while the command ran; the trace is of the tree before"
            intake.notify("tree-changed", detail)
    with open_for_append(journal) as appender:
        _pin_dependencies(row, cited, appender, intake)
        if not row.trace_id:
            row.trace_id = f"t{find_highest_number(appender.blocks()) + 1}"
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
    """Close an open task. Raises, naming the nearest one, if it is not open."""
    intake = _Intake(tell)
    row = intake.new_row("resolve", note, tags)
    row.task = intake.require(task, "task")
    if not os.path.lexists(journal.path):
        raise LorepipeError(f"no task is open, since there is no journal at {journal.path}")
    with open_for_append(journal) as appender:
        if not (opening := find_opening(appender.blocks(), row.task)):
            stored, opening = find_open(journal.read()[0], row.task)
            row.task = row.task if task_key(stored) == task_key(row.task) else stored
        row.ts, row.opened_at = now(), opening.ts
        appender.append(row)
    return row


class _Intake:
    """Prepares a person's words for storage: trimmed, without repeats, secrets masked."""

    def __init__(self, tell: Tell | None) -> None:
        self._tell = tell

    def notify(self, reason: str, detail: str) -> None:
        if self._tell:
            self._tell(wire.Notice(reason, detail))

    def new_row(self, kind: str, note: str, tags: Iterable[str]) -> Row:
        lowered = dict.fromkeys(tag.lower() for tag in self.clean_all(tags))
        uid = os.urandom(8).hex()
        return Row(now(), kind, self.clean(note), list(lowered), uid=uid, format=FORMAT)

    def mask(self, given: str) -> str:
        given = given.encode(errors="replace").decode()
        if (masked := mask(strip_private(given))) != given:
            self.notify("masked", "the entry held a secret, which is stored masked")
        return masked

    def clean(self, given: str) -> str:
        return self.mask(given).strip()

    def require(self, given: str, name: str) -> str:
        if not given.strip():
            raise LorepipeError(f"the {name} is empty; say what it is")
        return self.clean(given)

    def clean_all(self, given: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.clean, given))))


def _append(journal: Journal, row: Row) -> Row:
    with open_for_append(journal) as appender:
        row.ts = now()
        appender.append(row)
    return row


def _read_tree_state(journal: Journal, directory: str, intake: _Intake) -> tuple[str, str]:
    """Return HEAD and the work tree's digest. A broken repository gives empty ones."""
    from lorepipe.journal.tree_hash import read_work_state

    try:
        state = read_work_state(directory, journal.path)
    except (LorepipeError, OSError) as error:
        intake.notify("no-state", f"the trace has no state of the work tree: {error}")
        return "", ""
    return (state.commit, state.digest) if state else ("", "")


def _check_claim(command: Sequence[str], directory: str, row: Row, intake: _Intake) -> None:
    """Run the command, and fill in the row's outcome and evidence."""
    import shlex

    row.exit_code, ending = _run_command(command, directory)
    row.outcome = "failed" if row.exit_code else "confirmed"
    row.command = [intake.mask(word) for word in command]
    line = intake.mask(shlex.join(row.command))
    if line != shlex.join(row.command):  # The secret was known as one only beside other words.
        row.command = [line]
    row.evidence.append(f"{line} ({ending})")


def _pin_dependencies(row: Row, cited: list[str], appender: Appender, intake: _Intake) -> None:
    """Pin each dependency to its uid. One cited by uid is stored by id, for CortexLog's sake."""
    if not cited and not row.trace_id:
        return
    named = find_traces(appender.blocks(), list(filter(None, [*cited, row.trace_id])))
    if named.get(row.trace_id):
        intake.notify("repeated-id", f"{row.trace_id} is in use; cite this trace as {row.uid}")
    for name in cited:
        traces = named[name]
        if len(traces) > 1:
            uids = ", ".join(trace.uid or "(none)" for trace in traces[:5])
            intake.notify("ambiguous-id", f"{name} names several traces; their uids are {uids}")
        elif not traces:
            intake.notify("dangling-dependency", f"{name} names no trace so far")
        is_settled = len(traces) == 1
        row.depends_on.append((is_settled and traces[0].trace_id) or name)
        row.depends_on_uids.append(traces[0].uid if is_settled else "")


def _run_command(command: Sequence[str], directory: str) -> tuple[int, str]:
    """Return the exit code, and that in words. Output goes to stderr, off the stream."""
    import signal
    import subprocess

    # SIGTERM must stop the command too, and says nothing about the claim.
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
