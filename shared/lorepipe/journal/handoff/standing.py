"""What a handoff knows: the journal read once, and the branch beside it."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from lorepipe.errors import LorepipeError
from lorepipe.journal.book import Journal
from lorepipe.journal.chronology import in_time_order
from lorepipe.journal.entries import screened
from lorepipe.journal.handoff.branch import Branch, read_branch
from lorepipe.journal.rows import Row
from lorepipe.journal.state import State, work_state
from lorepipe.journal.tasks import open_tasks
from lorepipe.journal.verification.findings import Verification, verify
from lorepipe.wire import Gap


class Standing(Struct, kw_only=True):
    """Only the goal, the decision and the records are screened: the rest may be very long."""

    rows: list[Row]
    """Oldest first."""
    has_unread_rows: bool
    recent: list[Row]
    goal: str
    decision: str
    tasks: list[str]
    verification: Verification
    branch: Branch
    gaps: list[Gap]


def survey(journal: Journal, limit: int, directory: str, index_seconds: float | None) -> Standing:
    written, gaps = journal.read()
    has_unread_rows = bool(gaps)
    rows = in_time_order(written)
    branch = read_branch(directory, journal.path, index_seconds)
    state: State | None = None
    if branch.name and any(row.state for row in rows):
        try:
            state = work_state(directory, journal.path)
        except (LorepipeError, OSError) as error:
            gaps.append(Gap("unknown-state", f"stale claims could not be looked for: {error}"))
    return Standing(
        rows=rows,
        has_unread_rows=has_unread_rows,
        recent=rows[-limit:] if limit else [],
        goal=_latest(rows, lambda row: row.goal),
        decision=_latest(rows, lambda row: row.decision),
        tasks=open_tasks(written),
        verification=verify(written, state),
        branch=branch,
        gaps=[*gaps, *branch.gaps],
    )


def _latest(rows: Sequence[Row], field: Callable[[Row], str]) -> str:
    return next((field(screened(row)) for row in reversed(rows) if field(row).strip()), "")
