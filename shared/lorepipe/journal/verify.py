"""Checking that the journal's claims agree with one another and with the code as it is now.

The result can be written as stream lines, text or CortexLog's JSON, all of them screened.
Dependencies are walked without recursion, since a chain may be very long.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from lorepipe.journal.file import Row, sort_by_time
from lorepipe.journal.tree_hash import SCHEME, TreeState
from lorepipe.protocol.screen import screen_text, shown
from lorepipe.text import counted, escape_controls
from lorepipe.wire import Check

Edges = Mapping[int, Sequence[int]]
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
_SHOWN_OF_A_RULE = 20
_CYCLE_MEMBERS_SHOWN = 10
_SCREENED_AT_ONCE = 256


class ClaimFinding(Struct, frozen=True, gc=False):
    """One rule that a trace breaks. Its text is unscreened: show it through `describe`."""

    rule: Rule
    trace: str
    claim: str
    """As written: in lower case, a secret would no longer be recognised."""
    others: tuple[str, ...] = ()
    """The ids that it disagrees with, rests on or cites, or all those of its cycle."""


class Verification(Struct, frozen=True):
    """The outcome of checking a journal."""

    trace_count: int
    findings: list[ClaimFinding]
    """By rule, gravest first, and then oldest first."""

    @property
    def passed(self) -> bool:
        return all(finding.rule in WARNINGS for finding in self.findings)

    @property
    def status(self) -> str:
        return "PASS" if self.passed else "FAIL"


def verify(rows: Iterable[Row], state: TreeState | None) -> Verification:
    """Check every claim. `state` is the present work tree; without it, no claim is stale."""
    traces = _Traces(rows)
    latest = [trace for trace in traces.live if traces.latest[trace] == trace]
    findings = [
        *_find_contradictions(traces),
        *_find_failed(traces, latest),
        *_find_unsupported(traces, latest),
        *(_finding("dangling-dependency", traces, *citation) for citation in traces.dangling),
        *(_finding("ambiguous-id", traces, *citation) for citation in traces.ambiguous),
        *_find_circular(traces),
        *(_find_stale(traces, latest, state.digest) if state else ()),
        *_find_without_evidence(traces),
    ]
    return Verification(len(traces.rows), findings)


def format_json(verification: Verification) -> dict[str, object]:
    """Return CortexLog's report plus our fields. Each list is complete, sorted and distinct."""
    lists: dict[str, list[str]] = {wording.field: [] for wording in _WORDING.values()}
    for rule, findings in groupby(verification.findings, attrgetter("rule")):
        # A set would shuffle ids that are nearly in order already, and make the sort slow.
        lists[_WORDING[rule].field] = sorted(dict.fromkeys(_WORDING[rule].items(list(findings))))
    head = {"status": verification.status, "trace_count": verification.trace_count}
    return head | lists


def format_lines(verification: Verification) -> Iterator[Check]:
    """Yield a line for each rule's newest findings, then the verdict."""
    for rule, findings, rest in _group_by_rule(verification):
        status: Literal["warn", "fail"] = "warn" if rule in WARNINGS else "fail"
        for finding in findings:
            yield Check(rule, status, describe(finding), _WORDING[rule].fix)
        if rest:
            yield Check(rule, status, _more(rest))
    yield Check("journal", "pass" if verification.passed else "fail", summarise(verification))


def format_text(verification: Verification) -> str:
    """Return the report as CortexLog prints it."""
    rows = [
        f"TruthGraph status: {verification.status}",
        f"Trace events: {verification.trace_count}",
    ]
    for rule, findings, rest in _group_by_rule(verification):
        rows.append(f"{_WORDING[rule].heading}:")
        rows += [f"  - {describe(finding)}" for finding in findings]
        rows += [f"  {_more(rest)}"] if rest else []
    return "\n".join(rows) + "\n"


def summarise(verification: Verification) -> str:
    """Count the traces, faults and warnings in a phrase."""
    warnings = sum(finding.rule in WARNINGS for finding in verification.findings)
    faults = len(verification.findings) - warnings
    counts = {"trace": verification.trace_count, "fault": faults, "warning": warnings}
    return ", ".join(counted(number, noun) for noun, number in counts.items())


def describe(finding: ClaimFinding) -> str:
    """Word a finding as one line that is safe to show."""
    claim, trace, *others = _screen(
        [finding.claim, finding.trace, *finding.others[:_CYCLE_MEMBERS_SHOWN]]
    )
    if rest := len(finding.others) - len(others):
        others.append(f"and {rest:,} more")
    detail = _WORDING[finding.rule].detail
    return escape_controls(
        detail.format(claim=_claim_key(claim), trace=trace, others=", ".join(others))
    )


def find_cycles(edges: Edges) -> Iterator[list[int]]:
    """Yield each strongly connected group of nodes, sorted (Tarjan's algorithm)."""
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


class _Traces:
    """The traces in time order, with what each cites. A trace is known by its place in `rows`."""

    def __init__(self, rows: Iterable[Row]) -> None:
        # A merge by union repeats a row that both sides picked.
        distinct = {row.uid or id(row): row for row in rows if row.kind == "trace"}
        self.rows = sort_by_time(list(distinct.values()))
        self.names = [row.trace_id or row.uid for row in self.rows]
        self.keys = [_claim_key(row.claim) for row in self.rows]
        self.latest = list(range(len(self.rows)))
        """For each trace, the last one of the same claim."""
        self.live: list[int] = []
        """The traces that no later retraction withdrew."""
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
        """Map each id to its first trace, or one that reuses and cites it would cite itself."""
        return dict(zip(reversed(self.names), reversed(range(len(self.names))), strict=True))

    @cached_property
    def _shared_ids(self) -> set[str]:
        """Return the ids that different claims have. Repeats within a claim are harmless."""
        if len(self._by_id) == len(self.names):
            return set()
        claims = zip(self.names, self.latest, strict=True)
        return {name for name, latest in claims if self.latest[self._by_id[name]] != latest}


def _find_dependents(links: Iterable[tuple[int, int]], roots: Iterable[int]) -> dict[int, int]:
    """Map each node that leads to a root to the nearest such root, itself included."""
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


def _claim_key(claim: str) -> str:
    return " ".join(claim.lower().split())


def _finding(rule: Rule, traces: _Traces, trace: int, *others: str) -> ClaimFinding:
    return ClaimFinding(rule, traces.names[trace], traces.rows[trace].claim, others)


def _find_contradictions(traces: _Traces) -> Iterator[ClaimFinding]:
    """Yield the claims both confirmed and failed with no known change of code."""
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


def _find_failed(traces: _Traces, latest: list[int]) -> Iterator[ClaimFinding]:
    for trace in latest:
        if traces.rows[trace].outcome == "failed" and traces.keys[trace]:
            yield _finding("failed-claim", traces, trace)


def _find_unsupported(traces: _Traces, latest: list[int]) -> Iterator[ClaimFinding]:
    """Yield the confirmed claims that rest on one whose latest trace failed."""
    fallen = [trace for trace in latest if traces.rows[trace].outcome in ("failed", "retracted")]
    rests_on = (
        (trace, traces.latest[target])
        for trace, targets in traces.edges.items()
        if traces.latest[trace] == trace
        for target in targets
    )
    causes = _find_dependents(rests_on, fallen)
    for trace in sorted(causes):
        if traces.rows[trace].outcome == "confirmed":
            yield _finding("unsupported-claim", traces, trace, traces.names[causes[trace]])


def _find_circular(traces: _Traces) -> Iterator[ClaimFinding]:
    for group in sorted(find_cycles(traces.edges)):
        members = [traces.names[trace] for trace in group]
        yield _finding("dependency-cycle", traces, group[0], *members)


def _find_stale(traces: _Traces, latest: list[int], digest: str) -> Iterator[ClaimFinding]:
    current = {
        traces.latest[trace]
        for trace in traces.live
        if (row := traces.rows[trace]).state == digest and row.outcome == "confirmed"
    }
    for trace in latest:
        row = traces.rows[trace]
        if row.outcome == "confirmed" and trace not in current and _known_state(row):
            yield _finding("stale-claim", traces, trace)


def _find_without_evidence(traces: _Traces) -> Iterator[ClaimFinding]:
    for trace in traces.live:
        row = traces.rows[trace]
        if row.outcome == "confirmed" and not (row.evidence or row.command):
            yield _finding("missing-evidence", traces, trace)


def _screen(texts: list[str]) -> list[str]:
    """Screen texts for showing. Nearly all are harmless, so they are judged in batches."""
    distinct = list(dict.fromkeys([text for text in texts if not text.lstrip("t").isdigit()]))
    changed: dict[str, str] = {}
    for start in range(0, len(distinct), _SCREENED_AT_ONCE):
        batch = distinct[start : start + _SCREENED_AT_ONCE]
        listing = ";\n".join(batch)
        if screen_text(listing) != listing:
            changed |= {text: shown(text) for text in batch}
    return [changed.get(text, text) for text in texts] if changed else texts


def _claims(findings: list[ClaimFinding]) -> Iterable[str]:
    return map(_claim_key, _screen([finding.claim for finding in findings]))


def _ids(findings: list[ClaimFinding]) -> Iterable[str]:
    return _screen([finding.trace for finding in findings])


def _citations(findings: list[ClaimFinding]) -> Iterable[str]:
    cited = _screen([finding.others[0] for finding in findings])
    return map(" -> ".join, zip(_ids(findings), cited, strict=True))


def _members(findings: list[ClaimFinding]) -> Iterable[str]:
    return (", ".join(_screen(list(finding.others))) for finding in findings)


def _group_by_rule(verification: Verification) -> Iterator[tuple[Rule, list[ClaimFinding], int]]:
    for rule, group in groupby(verification.findings, attrgetter("rule")):
        findings = list(group)
        yield rule, findings[-_SHOWN_OF_A_RULE:], max(len(findings) - _SHOWN_OF_A_RULE, 0)


def _more(number: int) -> str:
    return f"and {number:,} older; --format json lists them all"


class _Wording(NamedTuple):
    field: str
    items: Callable[[list[ClaimFinding]], Iterable[str]]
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
