"""The four kinds of entry. Each function returns the row once it is on the disk."""

import os
from collections.abc import Iterable, Sequence

from lorepipe.errors import LorepipeError
from lorepipe.journal import lookback
from lorepipe.journal.appending import Appender, appending
from lorepipe.journal.book import Journal
from lorepipe.journal.intake import Intake, Tell, now
from lorepipe.journal.rows import OUTCOMES, Row
from lorepipe.journal.tasks import find_open, task_key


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
            row.trace_id = f"t{lookback.highest_number(appender.blocks()) + 1}"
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
        if not (opening := lookback.opening(appender.blocks(), row.task)):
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
    from lorepipe.journal.state import work_state

    try:
        state = work_state(directory, journal.path)
    except (LorepipeError, OSError) as error:
        intake.notice("no-state", f"the trace has no state of the work tree: {error}")
        return "", ""
    return (state.commit, state.digest) if state else ("", "")


def _run(command: Sequence[str], directory: str, row: Row, intake: Intake) -> None:
    import shlex

    from lorepipe.journal.running import run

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
    named = lookback.traces_named(appender.blocks(), list(filter(None, [*cited, row.trace_id])))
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
