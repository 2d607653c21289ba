"""Whether the journal's claims agree with one another, and with the code as it is now."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from lorepipe.journal.rows import Row
from lorepipe.journal.state import SCHEME, State
from lorepipe.journal.verification.graph import cycles, dependents
from lorepipe.journal.verification.traces import Traces

Rule = Literal[
    "contradiction",
    "failed-claim",
    "unsupported-claim",
    "dangling-dependency",
    "ambiguous-id",
    "dependency-cycle",
    "stale-claim",
    "missing-evidence",
]
WARNINGS: tuple[Rule, ...] = ("stale-claim", "missing-evidence")


class Finding(Struct, frozen=True, gc=False):
    """Its text is the journal's own, unscreened: show it through `verification_report`."""

    rule: Rule
    trace: str
    claim: str
    """As written: in lower case, a secret would no longer be recognised."""
    others: tuple[str, ...] = ()
    """The ids that it disagrees with, rests on or cites, or all those of its cycle."""


class Verification(Struct, frozen=True):
    trace_count: int
    findings: list[Finding]
    """By rule, gravest first, and then oldest first."""

    @property
    def passed(self) -> bool:
        return all(finding.rule in WARNINGS for finding in self.findings)

    @property
    def status(self) -> str:
        return "PASS" if self.passed else "FAIL"


def verify(rows: Iterable[Row], state: State | None) -> Verification:
    """`state` is the work tree's now. Without one, nothing is stale."""
    traces = Traces(rows)
    standing = [trace for trace in traces.live if traces.latest[trace] == trace]
    findings = [
        *_contradictions(traces),
        *_failed(traces, standing),
        *_unsupported(traces, standing),
        *(_finding("dangling-dependency", traces, *citation) for citation in traces.dangling),
        *(_finding("ambiguous-id", traces, *citation) for citation in traces.ambiguous),
        *_cycles(traces),
        *(_stale(traces, standing, state.digest) if state else ()),
        *_without_evidence(traces),
    ]
    return Verification(len(traces.rows), findings)


def _finding(rule: Rule, traces: Traces, trace: int, *others: str) -> Finding:
    return Finding(rule, traces.names[trace], traces.rows[trace].claim, others)


def _contradictions(traces: Traces) -> Iterator[Finding]:
    """Outcomes may differ only where the code is known to have differed."""
    failures: dict[str, dict[str, int]] = {}
    for trace in traces.live:
        if traces.rows[trace].outcome == "failed" and (key := traces.keys[trace]):
            failures.setdefault(key, {})[_known_state(traces.rows[trace])] = trace
    for trace in traces.live if failures else ():
        row, key = traces.rows[trace], traces.keys[trace]
        if row.outcome != "confirmed" or not (failed_on := failures.get(key)):
            continue
        state = _known_state(row)
        failure = failed_on.get(state, failed_on.get("")) if state else max(failed_on.values())
        if failure is not None:
            del failures[key]
            yield _finding("contradiction", traces, trace, traces.names[failure])


def _known_state(row: Row) -> str:
    return row.state if row.state.startswith(SCHEME) else ""


def _failed(traces: Traces, standing: list[int]) -> Iterator[Finding]:
    for trace in standing:
        if traces.rows[trace].outcome == "failed" and traces.keys[trace]:
            yield _finding("failed-claim", traces, trace)


def _unsupported(traces: Traces, standing: list[int]) -> Iterator[Finding]:
    """A dependency is on a claim as it stands now, whichever of its traces was cited."""
    fallen = [trace for trace in standing if traces.rows[trace].outcome in ("failed", "retracted")]
    rests_on = (
        (trace, traces.latest[target])
        for trace, targets in traces.edges.items()
        if traces.latest[trace] == trace
        for target in targets
    )
    causes = dependents(rests_on, fallen)
    for trace in sorted(causes):
        if traces.rows[trace].outcome == "confirmed":
            yield _finding("unsupported-claim", traces, trace, traces.names[causes[trace]])


def _cycles(traces: Traces) -> Iterator[Finding]:
    for group in sorted(cycles(traces.edges)):
        members = [traces.names[trace] for trace in group]
        yield _finding("dependency-cycle", traces, group[0], *members)


def _stale(traces: Traces, standing: list[int], digest: str) -> Iterator[Finding]:
    current = {
        traces.latest[trace]
        for trace in traces.live
        if (row := traces.rows[trace]).state == digest and row.outcome == "confirmed"
    }
    for trace in standing:
        row = traces.rows[trace]
        if row.outcome == "confirmed" and trace not in current and _known_state(row):
            yield _finding("stale-claim", traces, trace)


def _without_evidence(traces: Traces) -> Iterator[Finding]:
    for trace in traces.live:
        row = traces.rows[trace]
        if row.outcome == "confirmed" and not (row.evidence or row.command):
            yield _finding("missing-evidence", traces, trace)
