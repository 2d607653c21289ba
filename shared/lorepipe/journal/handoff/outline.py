"""What a handoff says, in order of importance. Our own words are facts, never orders."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from lorepipe.delivery.briefing import Briefing, brief
from lorepipe.journal.entries import entries
from lorepipe.journal.handoff.layout import Outline, Part
from lorepipe.journal.handoff.standing import Standing
from lorepipe.journal.verification.findings import WARNINGS, Finding
from lorepipe.journal.verification.report import describe, summary
from lorepipe.wire import Entry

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
