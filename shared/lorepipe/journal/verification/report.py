"""A verification as stream lines, as text and as CortexLog's JSON. All three are screened."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from lorepipe.journal.verification.findings import WARNINGS, Finding, Rule, Verification
from lorepipe.journal.verification.traces import claim_key
from lorepipe.printable import counted, one_line
from lorepipe.protocol.screening import screen_text, shown
from lorepipe.wire import Check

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
