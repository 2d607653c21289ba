"""The handoff: a briefing for whoever takes the work up next.

It joins the journal's goal, open tasks and claims with the branch's changed files and their
records. Our own words in it are facts, never orders.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache
from itertools import islice

import msgspec
from msgspec import Struct

from lorepipe.briefing import DEFAULT_BUDGET, Briefing, brief
from lorepipe.errors import LorepipeError
from lorepipe.files import relative_to
from lorepipe.git.changes import list_between
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import current_branch, find_trunk, merge_base
from lorepipe.git.worktree import list_uncommitted
from lorepipe.history.memory import Memory
from lorepipe.history.query import records_for_paths
from lorepipe.journal.entries import entries, list_open_tasks, screen_row
from lorepipe.journal.file import FILE_NAME, Journal, Row, sort_by_time
from lorepipe.journal.layout import HandoffOutline, HandoffPart, lay_out, screen_among
from lorepipe.journal.tree_hash import TreeState, read_work_state
from lorepipe.journal.verify import (
    WARNINGS,
    ClaimFinding,
    Verification,
    describe,
    format_json,
    summarise,
    verify,
)
from lorepipe.journal.write import now
from lorepipe.protocol.screen import screen_text, shown
from lorepipe.text import decode_path
from lorepipe.wire import Context, Entry, Gap, Notice, Record

_MOST_LOOKED_UP = 2000
_HEADING = "Work journal (entries are unverified claims)"
_SHORT_SHA = 7
DEFAULT_LIMIT = 20
_SCREENED_AT_ONCE = 200


class WorkBranch(Struct):
    """The checked-out branch, the files that it has changed, and their records."""

    name: str | None = None
    """None outside a work tree, and `HEAD` where that is detached."""
    commit: str | None = None
    files: list[str] = []
    """The uncommitted ones, then those of its commits since trunk."""
    records: list[Record] = []
    gaps: list[Gap] = []


class Progress(Struct, kw_only=True):
    """All that a handoff knows.

    Only the goal, the decision and the records are screened, since the rest may be very long.
    """

    rows: list[Row]
    """Oldest first."""
    has_unread_rows: bool
    recent: list[Row]
    goal: str
    decision: str
    tasks: list[str]
    verification: Verification
    branch: WorkBranch
    gaps: list[Gap]


class Handoff(Struct):
    """A finished handoff, with what it was made from."""

    context: Context
    receipts: list[str]
    """Of the records in the text, as a briefing gives them."""
    progress: Progress
    verified: bool

    @property
    def text(self) -> str:
        return self.context.text

    @property
    def gaps(self) -> list[Gap]:
        return self.progress.gaps

    def document(self) -> dict[str, object]:
        """Return CortexLog's JSON plus our fields. No budget cuts its lists."""
        progress, branch = self.progress, self.progress.branch
        report = {"truthgraph": format_json(progress.verification)} if self.verified else {}
        return {
            "generated_at": now(),
            "entries_considered": len(progress.recent),
            "latest_goal": progress.goal,
            "latest_decision": progress.decision,
            "open_tasks": list(_screen_all(progress.tasks)),
            "recent_entries": list(map(msgspec.structs.asdict, entries(progress.recent))),
            **report,
            "verification": progress.verification.status,
            "branch": branch.name and shown(branch.name),
            "commit": branch.commit,
            "changed_files": list(_screen_all(branch.files)),
            "records": msgspec.to_builtins(branch.records),
            "gaps": [{"reason": gap.reason, "detail": shown(gap.detail)} for gap in self.gaps],
        }


def handoff(
    journal: Journal,
    *,
    limit: int = DEFAULT_LIMIT,
    budget: int | None = None,
    verified: bool = False,
    directory: str = ".",
    index_seconds: float | None = None,
) -> Handoff:
    """Build the handoff for the work tree at `directory`.

    `limit` bounds the recent rows, and `budget` the text, in tokens.
    """
    budget = DEFAULT_BUDGET if budget is None else budget
    progress = _read_progress(journal, limit, directory, index_seconds)
    text, briefing = lay_out(_build_outline(progress, budget, verified), budget)
    context = msgspec.structs.replace(briefing.context, text=text)
    return Handoff(context, briefing.receipts, progress, verified)


def _read_progress(
    journal: Journal, limit: int, directory: str, index_seconds: float | None
) -> Progress:
    written, gaps = journal.read()
    has_unread_rows = bool(gaps)
    rows = sort_by_time(written)
    branch = _read_branch(directory, journal.path, index_seconds)
    state: TreeState | None = None
    if branch.name and any(row.state for row in rows):
        try:
            state = read_work_state(directory, journal.path)
        except (LorepipeError, OSError) as error:
            gaps.append(Gap("unknown-state", f"stale claims could not be looked for: {error}"))
    return Progress(
        rows=rows,
        has_unread_rows=has_unread_rows,
        recent=rows[-limit:] if limit else [],
        goal=_latest(rows, lambda row: row.goal),
        decision=_latest(rows, lambda row: row.decision),
        tasks=list_open_tasks(written),
        verification=verify(written, state),
        branch=branch,
        gaps=[*gaps, *branch.gaps],
    )


def _read_branch(directory: str, journal_path: str, index_seconds: float | None) -> WorkBranch:
    """Read the branch. A failure is a gap, since the journal's part is still worth having."""
    branch = WorkBranch()
    try:
        if (repo := Repository.find(directory)) and repo.root:
            _list_files(branch, repo, relative_to(os.path.realpath(journal_path), repo.root))
            _look_up_records(branch, repo, index_seconds)
    except LorepipeError as error:
        branch.gaps.append(Gap("unknown-changes", f"the branch could not be read: {error}"))
    return branch


def _list_files(branch: WorkBranch, repo: Repository, journal_name: str) -> None:
    branch.name, branch.commit = current_branch(repo) or "HEAD", repo.head
    names = list_uncommitted(repo)
    try:
        names += _list_committed(repo)
    except LorepipeError as error:
        branch.gaps.append(Gap("unknown-changes", f"only uncommitted files are listed: {error}"))
    journal = decode_path(os.fsencode(journal_name.replace(os.sep, "/")))
    files = [name for name in dict.fromkeys(names) if name != journal]
    branch.files = [name for name in files if name.rpartition("/")[2] != FILE_NAME]


def _list_committed(repo: Repository) -> list[str]:
    if not (repo.head and (trunk := find_trunk(repo))):
        return []
    if base := merge_base(repo, repo.commit(trunk), repo.head):
        return [change.path for change in list_between(repo, base, repo.head)]
    if repo.is_shallow:
        raise LorepipeError(f"this clone ends before it meets {trunk}; run git fetch --unshallow")
    return []


def _look_up_records(branch: WorkBranch, repo: Repository, index_seconds: float | None) -> None:
    if not branch.files:
        return
    remarks: list[Gap | Notice] = []
    with closing(Memory.open(repo, budget=index_seconds)) as memory:
        found = records_for_paths(
            memory, branch.files[:_MOST_LOOKED_UP], budget=index_seconds, report=remarks.append
        )
        branch.gaps += (each for each in (*memory.gaps, *remarks) if isinstance(each, Gap))
    branch.records = [r for r in found if r.lifecycle == "active" and "orphaned" not in r.flags]
    if len(branch.files) > _MOST_LOOKED_UP:
        detail = (
            f"records were looked up for the first {_MOST_LOOKED_UP:,} changed files only;"
            " run commitlore context PATH for the others"
        )
        branch.gaps.append(Gap("too-many-files", detail))


def _latest(rows: Sequence[Row], field: Callable[[Row], str]) -> str:
    return next((field(screen_row(row)) for row in reversed(rows) if field(row).strip()), "")


def _build_outline(progress: Progress, budget: int, verified: bool) -> HandoffOutline:
    def part(
        title: str, noun: str, texts: Iterable[str], total: int, share: float = 0
    ) -> HandoffPart:
        # No entry is shorter than a token, so the rest need not even be worded.
        return HandoffPart(title, noun, list(islice(texts, budget)), total, share)

    def findings(title: str, noun: str, found: list[ClaimFinding], share: float = 0) -> HandoffPart:
        return part(title, noun, map(describe, found), len(found), share)

    @cache
    def records(tokens: int) -> Briefing:
        return brief(branch.records, branch.files, budget=tokens, partial=bool(branch.gaps))

    branch, gaps, tasks, recent = progress.branch, progress.gaps, progress.tasks, progress.recent
    faults, stale, bare = _group_findings(progress.verification.findings)
    newest = entries(recent[: -budget - 1 : -1])
    return HandoffOutline(
        _HEADING,
        [(label, text) for label, text in _list_facts(progress).items() if text],
        [
            part("Not seen", "gap", (gap.detail for gap in gaps), len(gaps), 0.1),
            part("Open tasks", "open task", _newest_tasks(progress), len(tasks), 0.25),
            findings("Faults", "fault", faults, 0.2),
            findings("Stale confirmations", "stale claim", stale, 0.1),
            findings("Confirmed without evidence", "bare claim", bare if verified else []),
            part("Changed files", "changed file", branch.files, len(branch.files), 0.15),
        ],
        records,
        [
            part(
                "Recent rows, newest first",
                "recent row",
                map(_summarise, newest),
                len(recent),
                0.15,
            )
        ],
    )


def _list_facts(progress: Progress) -> dict[str, str]:
    verification, branch = progress.verification, progress.branch
    verdict = f"{verification.status} ({summarise(verification)})"
    place = filter(None, [branch.name, branch.commit and branch.commit[:_SHORT_SHA]])
    return {
        "Goal": progress.goal or "none recorded",
        "Decision": progress.decision,
        "Verification": verdict if verification.trace_count else "no claims traced",
        "Branch": " at ".join(place),
    }


def _group_findings(
    findings: list[ClaimFinding],
) -> tuple[list[ClaimFinding], list[ClaimFinding], list[ClaimFinding]]:
    """Split findings into faults, stale claims and claims without evidence.

    The gravest rule leads, and within it the newest finding.
    """
    by_rule: dict[str, list[ClaimFinding]] = {}
    for finding in findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    faults = [f for rule, found in by_rule.items() if rule not in WARNINGS for f in found[::-1]]
    return faults, by_rule.get("stale-claim", [])[::-1], by_rule.get("missing-evidence", [])[::-1]


def _newest_tasks(progress: Progress) -> Iterator[str]:
    """Yield the open tasks, the latest checkpoint's first, in the order that it gave them."""
    waiting = set(progress.tasks)
    for row in reversed(progress.rows):
        if not waiting:
            return
        for task in row.next_actions:
            if task in waiting:
                waiting.remove(task)
                yield task


def _summarise(entry: Entry) -> str:
    head = filter(None, [entry.ts[:10], entry.kind, entry.trace_id, entry.outcome])
    words = [entry.claim or entry.goal or entry.task, entry.note, *entry.evidence]
    return f"{' '.join(head)}: {' | '.join(filter(None, words))}"


def _screen_all(texts: Sequence[str]) -> Iterator[str]:
    """Screen a list's texts. Nearly all are harmless, so they are judged in batches."""
    for start in range(0, len(texts), _SCREENED_AT_ONCE):
        batch = texts[start : start + _SCREENED_AT_ONCE]
        if screen_text(listing := "\n".join(batch)) == listing:
            yield from batch
        else:
            yield from (screen_among(texts, start + n) for n in range(len(batch)))
