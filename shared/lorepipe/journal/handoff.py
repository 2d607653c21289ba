"""Briefing whoever takes the work up.

The branch that the work is on, the files that it has changed, and their records.

Where the work stands, for whoever takes it up: as a stream's line, as text and as JSON.

Fitting a handoff into a budget: every part gets its share, and then the first get the rest.

What a handoff says, in order of importance. Our own words are facts, never orders.

What a handoff knows: the journal read once, and the branch beside it.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lorepipe.briefing import CHARACTERS_PER_TOKEN, DEFAULT_BUDGET, Briefing, brief, quoted
from lorepipe.errors import LorepipeError
from lorepipe.git.commits import find_trunk
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.journal.entries import entries, open_tasks, screened
from lorepipe.journal.file import FILE_NAME, Journal, Row, in_time_order
from lorepipe.journal.tree_hash import State, work_state
from lorepipe.journal.verify import (
    WARNINGS,
    Finding,
    Verification,
    as_json,
    describe,
    summary,
    verify,
)
from lorepipe.journal.write import now
from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.screen import WITHHELD, screen_text, shown
from lorepipe.text import clipped, counted, decode_path
from lorepipe.wire import Context, Entry, Gap, Record

_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
_STATUS_COLUMNS = len("XY ")
_MOST_LOOKED_UP = 2000


class Branch(Struct):
    name: str | None = None
    """None outside a work tree, and `HEAD` where that is detached."""
    commit: str | None = None
    files: list[str] = []
    """The uncommitted ones, then those of its commits since trunk."""
    records: list[Record] = []
    gaps: list[Gap] = []


def read_branch(directory: str, journal_path: str, index_seconds: float | None) -> Branch:
    """What git cannot tell is a gap: the journal's part of a handoff is still worth having."""
    branch = Branch()
    try:
        if (repo := Repository.find(directory)) and repo.root:
            _survey(branch, repo, os.path.relpath(os.path.realpath(journal_path), repo.root))
            _recall(branch, repo, index_seconds)
    except LorepipeError as error:
        branch.gaps.append(Gap("unknown-changes", f"the branch could not be read: {error}"))
    return branch


def _survey(branch: Branch, repo: Repository, journal_name: str) -> None:
    ref = repo.text("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    branch.name, branch.commit = ref.removeprefix("refs/heads/") or "HEAD", repo.head
    status = repo.run(*_STATUS, "--ignore-submodules=dirty").split(b"\0")[:-1]
    names = [entry[_STATUS_COLUMNS:].removesuffix(b"/") for entry in status]
    try:
        names += _committed(repo)
    except LorepipeError as error:
        branch.gaps.append(Gap("unknown-changes", f"only uncommitted files are listed: {error}"))
    aside = os.fsencode(journal_name.replace(os.sep, "/"))
    files = [decode_path(name) for name in dict.fromkeys(names) if name != aside]
    branch.files = [name for name in files if name.rpartition("/")[2] != FILE_NAME]


def _committed(repo: Repository) -> list[bytes]:
    if not (repo.head and (trunk := find_trunk(repo))):
        return []
    if base := repo.text("merge-base", repo.commit(trunk), repo.head, ok=(0, 1)):
        listing = repo.run("diff-tree", "-r", "--name-only", "--no-renames", "-z", base, repo.head)
        return listing.split(b"\0")[:-1]
    if repo.is_shallow:
        raise LorepipeError(f"this clone ends before it meets {trunk}; run git fetch --unshallow")
    return []


def _recall(branch: Branch, repo: Repository, index_seconds: float | None) -> None:
    if not branch.files:
        return
    with closing(Memory.open(repo, budget=index_seconds)) as memory:
        found = memory.for_paths(branch.files[:_MOST_LOOKED_UP])
        branch.gaps += memory.gaps
    branch.records = [r for r in found if r.lifecycle == "active" and "orphaned" not in r.flags]
    if len(branch.files) > _MOST_LOOKED_UP:
        detail = (
            f"records were looked up for the first {_MOST_LOOKED_UP:,} changed files only;"
            " run commitlore context PATH for the others"
        )
        branch.gaps.append(Gap("too-many-files", detail))


_SHORTEST_CLIP = 24
_LONG_ENTRY = 300
_SMALLEST_SHARE = 100
_RECORDS_SHARE = 0.5
_WIDEST_SPLIT = 3


class Part(NamedTuple):
    """A title of ours, over entries that are anyone's text."""

    title: str
    noun: str
    entries: Sequence[str]
    total: int
    """It may have more entries than any page could hold."""
    share: float
    """Of the room after the facts, before any part gets more."""


class Outline(NamedTuple):
    """A handoff with nothing left out. Each list is in order of importance."""

    heading: str
    facts: list[tuple[str, str]]
    """Our label, and anyone's text."""
    before: list[Part]
    records: Callable[[int], Briefing]
    """Given a budget in tokens."""
    after: list[Part]


def lay_out(outline: Outline, budget: int) -> tuple[str, Briefing]:
    """The text, in at most `budget` tokens, and the records that it holds."""
    room = budget * CHARACTERS_PER_TOKEN  # With the end of the last line, which print adds.
    page = _Page(outline, room)
    if not page.left_out():
        return "\n".join(page.lines()), page.briefing
    # The last line's length depends on what is left out, which depends on that length.
    kept = 0
    while (needed := len(footer := _footer(page.left_out(), room // 3)) + bool(footer)) > kept:
        kept = needed
        page = _Page(outline, room - kept)
    return "\n".join(filter(None, [*page.lines(), footer])), page.briefing


class _Filling:
    def __init__(self, part: Part, room: int) -> None:
        self.part = part
        self._longest = max(min(room // 3, _LONG_ENTRY), room // 8, _SHORTEST_CLIP)
        self.lines: list[str] = []
        self.placed = 0

    def fill(self, room: int) -> int:
        """Take further entries in order while they fit, and return the room that they took."""
        used = 0
        while self.placed < len(self.part.entries):
            # Screened one by one as they are placed, since a journal may hold very many.
            said = quoted(shown_among(self.part.entries, self.placed))
            entry = clipped(said, self._longest)
            lines = [f"- {entry}"] if self.lines else [f"{self.part.title}:", f"- {entry}"]
            if used + (size := sum(len(line) + 1 for line in lines)) > room:
                break
            self.lines += lines
            self.placed += 1
            used += size
        return used


class _Page:
    def __init__(self, outline: Outline, room: int) -> None:
        self._room = room
        self._facts: list[str] = []
        self._facts_left_out = len(outline.facts)
        self._before = [_Filling(part, room) for part in outline.before]
        self._after = [_Filling(part, room) for part in outline.after]
        # Without the heading, nothing says that the rest is only a claim.
        if self._take(outline.heading):
            self._state(outline.facts)
        else:
            self._room = 0
        whole = self._room
        for filling in (*self._before, *self._after):
            share = max(int(whole * filling.part.share), _SMALLEST_SHARE)
            self._room -= filling.fill(min(share, self._room))
        held = _size(outline.records(int(self._room * _RECORDS_SHARE) // CHARACTERS_PER_TOKEN))
        for filling in self._before:
            self._room -= filling.fill(self._room - held)
        self.briefing = outline.records(max(self._room - 1, 0) // CHARACTERS_PER_TOKEN)
        self._room -= _size(self.briefing)
        for filling in self._after:
            self._room -= filling.fill(self._room)

    def lines(self) -> list[str]:
        before, after = (
            [line for filling in group for line in filling.lines]
            for group in (self._before, self._after)
        )
        return [*self._facts, *before, *filter(None, [self.briefing.context.text]), *after]

    def left_out(self) -> list[tuple[int, str]]:
        told = self.briefing.context
        counts = [
            (self._facts_left_out, "summary line"),
            *((f.part.total - f.placed, f.part.noun) for f in self._before),
            (0 if told.text else told.omitted + told.withheld, "record"),  # Or it counts its own.
            *((f.part.total - f.placed, f.part.noun) for f in self._after),
        ]
        return [(count, noun) for count, noun in counts if count]

    def _state(self, facts: list[tuple[str, str]]) -> None:
        """A long one is cut, so that it cannot crowd out all that follows."""
        for label, text in facts:
            most = min(max(self._room // 3, 4 * _SHORTEST_CLIP), self._room - len(label) - 3)
            said = quoted(shown(text))
            if len(said) <= most or most >= _SHORTEST_CLIP:
                self._facts_left_out -= self._take(f"{label}: {clipped(said, most)}")

    def _take(self, line: str) -> bool:
        if fits := len(line) < self._room:
            self._facts.append(line)
            self._room -= len(line) + 1
        return fits


def shown_among(texts: Sequence[str], at: int) -> str:
    """One of a list's texts, screened. It is withheld too if it is a piece of a split order."""
    for width in range(1, _WIDEST_SPLIT + 1):
        for start in range(max(at - width + 1, 0), min(at, len(texts) - width) + 1):
            pieces = texts[start : start + width]
            if _commands(pieces) and not (_commands(pieces[1:]) or _commands(pieces[:-1])):
                return WITHHELD
    return shown(texts[at])


def _commands(pieces: Sequence[str]) -> bool:
    return commands_agent("\n".join(pieces))


def _size(briefing: Briefing) -> int:
    return len(text := briefing.context.text) + bool(text)


def _footer(left_out: list[tuple[int, str]], room: int) -> str:
    each = ", ".join(counted(count, noun) for count, noun in left_out)
    total = sum(count for count, _ in left_out)
    forms = (f"(left out: {each}; raise commitlore handoff --budget)", f"(left out: {each})")
    fitting = (form for form in (*forms, f"({total:,} left out)") if len(form) < room)
    return next(fitting, "") if left_out else ""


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


_HEADING = "Work journal (entries are unverified claims)"
_SHORT_SHA = 7


def outline(standing: Standing, budget: int, verified: bool) -> Outline:
    def part(title: str, noun: str, texts: Iterable[str], total: int, share: float = 0) -> Part:
        # No entry is shorter than a token, so the rest need not even be worded.
        return Part(title, noun, list(islice(texts, budget)), total, share)

    def findings(title: str, noun: str, found: list[Finding], share: float = 0) -> Part:
        return part(title, noun, map(describe, found), len(found), share)

    @cache
    def records(tokens: int) -> Briefing:
        return brief(branch.records, branch.files, budget=tokens, partial=bool(branch.gaps))

    branch, gaps, tasks, recent = standing.branch, standing.gaps, standing.tasks, standing.recent
    faults, stale, bare = _sorted_out(standing.verification.findings)
    newest = entries(recent[: -budget - 1 : -1])
    return Outline(
        _HEADING,
        [(label, text) for label, text in _facts(standing).items() if text],
        [
            part("Not seen", "gap", (gap.detail for gap in gaps), len(gaps), 0.1),
            part("Open tasks", "open task", _newest_tasks(standing), len(tasks), 0.25),
            findings("Faults", "fault", faults, 0.2),
            findings("Stale confirmations", "stale claim", stale, 0.1),
            findings("Confirmed without evidence", "bare claim", bare if verified else []),
            part("Changed files", "changed file", branch.files, len(branch.files), 0.15),
        ],
        records,
        [part("Recent rows, newest first", "recent row", map(_gist, newest), len(recent), 0.15)],
    )


def _facts(standing: Standing) -> dict[str, str]:
    verification, branch = standing.verification, standing.branch
    verdict = f"{verification.status} ({summary(verification)})"
    place = filter(None, [branch.name, branch.commit and branch.commit[:_SHORT_SHA]])
    return {
        "Goal": standing.goal or "none recorded",
        "Decision": standing.decision,
        "Verification": verdict if verification.trace_count else "no claims traced",
        "Branch": " at ".join(place),
    }


def _sorted_out(findings: list[Finding]) -> tuple[list[Finding], list[Finding], list[Finding]]:
    """Faults, stale claims and bare ones. The gravest rule leads, and within it the newest."""
    by_rule: dict[str, list[Finding]] = {}
    for finding in findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    faults = [f for rule, found in by_rule.items() if rule not in WARNINGS for f in found[::-1]]
    return faults, by_rule.get("stale-claim", [])[::-1], by_rule.get("missing-evidence", [])[::-1]


def _newest_tasks(standing: Standing) -> Iterator[str]:
    """The latest checkpoint's first, in the order that it gave them."""
    waiting = set(standing.tasks)
    for row in reversed(standing.rows):
        if not waiting:
            return
        for task in row.next_actions:
            if task in waiting:
                waiting.remove(task)
                yield task


def _gist(entry: Entry) -> str:
    head = filter(None, [entry.ts[:10], entry.kind, entry.trace_id, entry.outcome])
    words = [entry.claim or entry.goal or entry.task, entry.note, *entry.evidence]
    return f"{' '.join(head)}: {' | '.join(filter(None, words))}"


DEFAULT_LIMIT = 20
_SCREENED_AT_ONCE = 200


class Handoff(Struct):
    context: Context
    receipts: list[str]
    """Of the records in the text, as a briefing gives them."""
    standing: Standing
    verified: bool

    @property
    def text(self) -> str:
        return self.context.text

    @property
    def gaps(self) -> list[Gap]:
        return self.standing.gaps

    def document(self) -> dict[str, object]:
        """CortexLog's fields and then ours. It is for programs, so no budget cuts its lists."""
        standing, branch = self.standing, self.standing.branch
        report = {"truthgraph": as_json(standing.verification)} if self.verified else {}
        return {
            "generated_at": now(),
            "entries_considered": len(standing.recent),
            "latest_goal": standing.goal,
            "latest_decision": standing.decision,
            "open_tasks": list(_all_shown(standing.tasks)),
            "recent_entries": list(map(msgspec.structs.asdict, entries(standing.recent))),
            **report,
            "verification": standing.verification.status,
            "branch": branch.name and shown(branch.name),
            "commit": branch.commit,
            "changed_files": list(_all_shown(branch.files)),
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
    """`limit` bounds the recent rows, and `budget` the text. The code is that at `directory`."""
    budget = DEFAULT_BUDGET if budget is None else budget
    standing = survey(journal, limit, directory, index_seconds)
    text, briefing = lay_out(outline(standing, budget, verified), budget)
    context = msgspec.structs.replace(briefing.context, text=text)
    return Handoff(context, briefing.receipts, standing, verified)


def _all_shown(texts: Sequence[str]) -> Iterator[str]:
    """Nearly all are harmless, so they are judged in batches first."""
    for start in range(0, len(texts), _SCREENED_AT_ONCE):
        batch = texts[start : start + _SCREENED_AT_ONCE]
        if screen_text(listing := "\n".join(batch)) == listing:
            yield from batch
        else:
            yield from (shown_among(texts, start + n) for n in range(len(batch)))
