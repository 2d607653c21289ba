"""Checking the journal's claims.

Whether the journal's claims agree with one another, and with the code as it is now.

Walks over dependencies, in linear time and without recursion: a chain may be very long.

A verification as stream lines, as text and as CortexLog's JSON. All three are screened.

The journal's traces in time order: which still count, and what each of them cites.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from lorepipe.journal.file import Row, in_time_order
from lorepipe.journal.tree_hash import SCHEME, State
from lorepipe.protocol.screen import screen_text, shown
from lorepipe.text import counted, one_line
from lorepipe.wire import Check

Edges = Mapping[int, Sequence[int]]


def cycles(edges: Edges) -> Iterator[list[int]]:
    """Each group of nodes that all lead to one another, in order (Tarjan's algorithm)."""
    # Every cycle has an edge that does not point back in time, and most journals have none.
    starts = [node for node, targets in edges.items() if max(targets) >= node]
    rank: dict[int, int] = {}
    lowest: dict[int, int] = {}  # Of the nodes that are in no group yet.
    for start in starts:
        if start in rank:
            continue
        rank[start] = lowest[start] = len(rank)
        path = [(start, iter(edges[start]))]
        while path:
            node, targets = path[-1]
            for target in targets:
                if target not in rank:
                    rank[target] = lowest[target] = len(rank)
                    path.append((target, iter(edges.get(target, ()))))
                    break
                if target in lowest:
                    lowest[node] = min(lowest[node], rank[target])
            else:
                path.pop()
                if lowest[node] < rank[node]:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])
                    continue
                group = [lowest.popitem()[0]]
                while group[-1] != node:
                    group.append(lowest.popitem()[0])
                if len(group) > 1 or node in edges.get(node, ()):
                    yield sorted(group)


def dependents(links: Iterable[tuple[int, int]], roots: Iterable[int]) -> dict[int, int]:
    """Each node that leads to a root, and the nearest such root. A root is its own."""
    nearest = {root: root for root in roots}
    if not nearest:
        return nearest
    sources: dict[int, list[int]] = {}
    for node, target in links:
        sources.setdefault(target, []).append(node)
    queue = list(nearest)
    for node in queue:
        for source in sources.get(node, ()):
            if source not in nearest:
                nearest[source] = nearest[node]
                queue.append(source)
    return nearest


def claim_key(claim: str) -> str:
    return " ".join(claim.lower().split())


class Traces:
    """A trace is known by its place in `rows`."""

    def __init__(self, rows: Iterable[Row]) -> None:
        # A merge by union repeats a row that both sides picked.
        distinct = {row.uid or id(row): row for row in rows if row.kind == "trace"}
        self.rows = in_time_order(list(distinct.values()))
        self.names = [row.trace_id or row.uid for row in self.rows]
        self.keys = [claim_key(row.claim) for row in self.rows]
        self.latest = list(range(len(self.rows)))
        """For each trace, the last one of the same claim."""
        self.live: list[int] = []
        """Those that no later retraction withdrew."""
        self.edges: dict[int, list[int]] = {}
        self.dangling: list[tuple[int, str]] = []
        self.ambiguous: list[tuple[int, str]] = []
        self._follow_claims()
        self._follow_citations()

    def _follow_claims(self) -> None:
        last: dict[str, int] = {}
        retracted = set()
        for trace in reversed(range(len(self.rows))):
            key = self.keys[trace]
            if key not in retracted:
                self.live.append(trace)
            if key:
                self.latest[trace] = last.setdefault(key, trace)
                if self.rows[trace].outcome == "retracted":
                    retracted.add(key)
        self.live.reverse()

    def _follow_citations(self) -> None:
        citing = [trace for trace in self.live if self.rows[trace].depends_on]
        for trace in citing:
            row, targets = self.rows[trace], []
            # Once someone has edited one of the two lists, the uids no longer line up.
            are_paired = len(row.depends_on_uids) == len(row.depends_on)
            for place, cited in enumerate(row.depends_on):
                if are_paired and (uid := row.depends_on_uids[place]):
                    target = self._by_uid.get(uid)
                elif cited in self._shared_ids:
                    self.ambiguous.append((trace, cited))
                    continue
                elif (target := self._by_id.get(cited)) is None:
                    target = self._by_uid.get(cited)
                if target is None:
                    self.dangling.append((trace, cited))
                else:
                    targets.append(target)
            if targets:
                self.edges[trace] = targets

    @cached_property
    def _by_uid(self) -> dict[str, int]:
        return {row.uid: trace for trace, row in enumerate(self.rows) if row.uid}

    @cached_property
    def _by_id(self) -> dict[str, int]:
        """The first of each, or a trace that reuses an id and cites it would cite itself."""
        return dict(zip(reversed(self.names), reversed(range(len(self.names))), strict=True))

    @cached_property
    def _shared_ids(self) -> set[str]:
        """Those that different claims have. Within one claim, it is all the same which is meant."""
        if len(self._by_id) == len(self.names):
            return set()
        claims = zip(self.names, self.latest, strict=True)
        return {name for name, latest in claims if self.latest[self._by_id[name]] != latest}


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


_SHOWN_OF_A_RULE = 20
_CYCLE_MEMBERS_SHOWN = 10
_SCREENED_AT_ONCE = 256


def _screened(texts: list[str]) -> list[str]:
    """Nearly all are harmless, so they are read in bulk."""
    distinct = list(dict.fromkeys([text for text in texts if not text.lstrip("t").isdigit()]))
    changed: dict[str, str] = {}
    for start in range(0, len(distinct), _SCREENED_AT_ONCE):
        batch = distinct[start : start + _SCREENED_AT_ONCE]
        listing = ";\n".join(batch)
        if screen_text(listing) != listing:
            changed |= {text: shown(text) for text in batch}
    return [changed.get(text, text) for text in texts] if changed else texts


def _claims(findings: list[Finding]) -> Iterable[str]:
    return map(claim_key, _screened([finding.claim for finding in findings]))


def _ids(findings: list[Finding]) -> Iterable[str]:
    return _screened([finding.trace for finding in findings])


def _citations(findings: list[Finding]) -> Iterable[str]:
    cited = _screened([finding.others[0] for finding in findings])
    return map(" -> ".join, zip(_ids(findings), cited, strict=True))


def _members(findings: list[Finding]) -> Iterable[str]:
    return (", ".join(_screened(list(finding.others))) for finding in findings)


class _Wording(NamedTuple):
    field: str
    items: Callable[[list[Finding]], Iterable[str]]
    heading: str
    detail: str
    fix: str


_RETRACT = "commitlore trace --claim CLAIM --outcome retracted, then trace it again"
_CHECK = "commitlore trace --claim CLAIM --run -- COMMAND"
_WORDING: dict[Rule, _Wording] = {
    "contradiction": _Wording(
        "contradictions",
        _claims,
        "Contradictions",
        "{claim} ({trace} confirmed it and {others} failed, with no known change of code)",
        _RETRACT,
    ),
    "dangling-dependency": _Wording(
        "dangling_dependencies",
        _citations,
        "Dangling dependencies",
        "{trace} -> {others} (the cited trace is not in this journal)",
        _RETRACT,
    ),
    "failed-claim": _Wording(
        "unresolved_failed_claims",
        _claims,
        "Unresolved failed claims",
        "{claim} ({trace} failed)",
        _CHECK,
    ),
    "missing-evidence": _Wording(
        "missing_evidence",
        _ids,
        "Confirmed claims without evidence (warning)",
        "{trace} ({claim})",
        "",
    ),
    "unsupported-claim": _Wording(
        "unsupported_claims",
        _citations,
        "Confirmed claims that rest on a failed or retracted one",
        "{claim} ({trace} rests on {others}, which failed or was retracted)",
        "confirm what it rests on, or retract it",
    ),
    "ambiguous-id": _Wording(
        "ambiguous_ids",
        _citations,
        "Ambiguous ids",
        "{trace} -> {others} (several claims have that id)",
        f"{_RETRACT}, citing a uid",
    ),
    "dependency-cycle": _Wording(
        "cycles", _members, "Dependency cycles", "a cycle through {others}", _RETRACT
    ),
    "stale-claim": _Wording(
        "stale_claims",
        _claims,
        "Stale confirmations (warning)",
        "{claim} (the code has changed since {trace} confirmed it)",
        _CHECK,
    ),
}


def as_json(verification: Verification) -> dict[str, object]:
    """CortexLog's fields and then ours. Every list is complete, sorted and without repeats."""
    lists: dict[str, list[str]] = {wording.field: [] for wording in _WORDING.values()}
    for rule, findings in groupby(verification.findings, attrgetter("rule")):
        # A set would shuffle ids that are nearly in order already, and make the sort slow.
        lists[_WORDING[rule].field] = sorted(dict.fromkeys(_WORDING[rule].items(list(findings))))
    head = {"status": verification.status, "trace_count": verification.trace_count}
    return head | lists


def as_lines(verification: Verification) -> Iterator[Check]:
    """A line for each of the newest findings of a rule, and then the verdict."""
    for rule, findings, rest in _by_rule(verification):
        status: Literal["warn", "fail"] = "warn" if rule in WARNINGS else "fail"
        for finding in findings:
            yield Check(rule, status, describe(finding), _WORDING[rule].fix)
        if rest:
            yield Check(rule, status, _more(rest))
    yield Check("journal", "pass" if verification.passed else "fail", summary(verification))


def as_text(verification: Verification) -> str:
    rows = [
        f"TruthGraph status: {verification.status}",
        f"Trace events: {verification.trace_count}",
    ]
    for rule, findings, rest in _by_rule(verification):
        rows.append(f"{_WORDING[rule].heading}:")
        rows += [f"  - {describe(finding)}" for finding in findings]
        rows += [f"  {_more(rest)}"] if rest else []
    return "\n".join(rows) + "\n"


def summary(verification: Verification) -> str:
    warnings = sum(finding.rule in WARNINGS for finding in verification.findings)
    faults = len(verification.findings) - warnings
    counts = {"trace": verification.trace_count, "fault": faults, "warning": warnings}
    return ", ".join(counted(number, noun) for noun, number in counts.items())


def describe(finding: Finding) -> str:
    """One line that is safe to show."""
    claim, trace, *others = _screened(
        [finding.claim, finding.trace, *finding.others[:_CYCLE_MEMBERS_SHOWN]]
    )
    if rest := len(finding.others) - len(others):
        others.append(f"and {rest:,} more")
    detail = _WORDING[finding.rule].detail
    return one_line(detail.format(claim=claim_key(claim), trace=trace, others=", ".join(others)))


def _by_rule(verification: Verification) -> Iterator[tuple[Rule, list[Finding], int]]:
    for rule, group in groupby(verification.findings, attrgetter("rule")):
        findings = list(group)
        yield rule, findings[-_SHOWN_OF_A_RULE:], max(len(findings) - _SHOWN_OF_A_RULE, 0)


def _more(number: int) -> str:
    return f"and {number:,} older; --format json lists them all"
