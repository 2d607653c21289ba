"""A verification as stream lines, as text and as CortexLog's JSON. All three are screened."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from lorepipe.journal.verification import WARNINGS, Finding, Rule, Verification
from lorepipe.journal.verification_traces import claim_key
from lorepipe.printable import counted, one_line
from lorepipe.protocol.screening import screen_text, shown
from lorepipe.wire import Check

_SHOWN_OF_A_RULE = 20
_CYCLE_MEMBERS_SHOWN = 10
_SCREENED_AT_ONCE = 256


class _Wording(NamedTuple):
    field: str
    item: str
    heading: str
    detail: str
    fix: str


_RETRACT = "commitlore trace --claim CLAIM --outcome retracted, then trace it again"
_CHECK = "commitlore trace --claim CLAIM --run -- COMMAND"
_WORDING: dict[Rule, _Wording] = {
    "contradiction": _Wording(
        "contradictions",
        "{claim}",
        "Contradictions",
        "{claim} ({trace} confirmed it and {others} failed, with no known change of code)",
        _RETRACT,
    ),
    "dangling-dependency": _Wording(
        "dangling_dependencies",
        "{trace} -> {others}",
        "Dangling dependencies",
        "{trace} -> {others} (the cited trace is not in this journal)",
        _RETRACT,
    ),
    "failed-claim": _Wording(
        "unresolved_failed_claims",
        "{claim}",
        "Unresolved failed claims",
        "{claim} ({trace} failed)",
        _CHECK,
    ),
    "missing-evidence": _Wording(
        "missing_evidence",
        "{trace}",
        "Confirmed claims without evidence (warning)",
        "{trace} ({claim})",
        "",
    ),
    "unsupported-claim": _Wording(
        "unsupported_claims",
        "{trace} -> {others}",
        "Confirmed claims that rest on a failed or retracted one",
        "{claim} ({trace} rests on {others}, which failed or was retracted)",
        "confirm what it rests on, or retract it",
    ),
    "ambiguous-id": _Wording(
        "ambiguous_ids",
        "{trace} -> {others}",
        "Ambiguous ids",
        "{trace} -> {others} (several claims have that id)",
        f"{_RETRACT}, citing a uid",
    ),
    "dependency-cycle": _Wording(
        "cycles", "{others}", "Dependency cycles", "a cycle through {others}", _RETRACT
    ),
    "stale-claim": _Wording(
        "stale_claims",
        "{claim}",
        "Stale confirmations (warning)",
        "{claim} (the code has changed since {trace} confirmed it)",
        _CHECK,
    ),
}


def as_json(verification: Verification) -> dict[str, object]:
    """CortexLog's fields and then ours. Every list is complete, sorted and without repeats."""
    safe = _screened(text for finding in verification.findings for text in _quoted(finding))
    lists: dict[str, set[str]] = {wording.field: set() for wording in _WORDING.values()}
    for finding in verification.findings:
        wording = _WORDING[finding.rule]
        lists[wording.field].add(_fill(wording.item, finding, safe))
    head = {"status": verification.status, "trace_count": verification.trace_count}
    return head | {field: sorted(items) for field, items in lists.items()}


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
    others = finding.others[:_CYCLE_MEMBERS_SHOWN]
    if rest := len(finding.others) - len(others):
        others += (f"and {rest:,} more",)
    brief = Finding(finding.rule, finding.trace, finding.claim, others)
    safe = _screened([brief.trace, brief.claim, *others])
    return one_line(_fill(_WORDING[finding.rule].detail, brief, safe))


def _by_rule(verification: Verification) -> Iterator[tuple[Rule, list[Finding], int]]:
    for rule, group in groupby(verification.findings, attrgetter("rule")):
        findings = list(group)
        yield rule, findings[-_SHOWN_OF_A_RULE:], max(len(findings) - _SHOWN_OF_A_RULE, 0)


def _more(number: int) -> str:
    return f"and {number:,} older; --format json lists them all"


def _quoted(finding: Finding) -> tuple[str, ...]:
    """The texts that its item in the JSON holds."""
    is_claim = _WORDING[finding.rule].item == "{claim}"
    return (finding.claim,) if is_claim else (finding.trace, *finding.others)


def _fill(template: str, finding: Finding, safe: dict[str, str]) -> str:
    return template.format(
        trace=safe.get(finding.trace, finding.trace),
        claim=claim_key(safe.get(finding.claim, finding.claim)),
        others=", ".join([safe.get(other, other) for other in finding.others]),
    )


def _screened(texts: Iterable[str]) -> dict[str, str]:
    """What to show in place of those that cannot be shown. Nearly all can, so they go in bulk."""
    distinct = [text for text in dict.fromkeys(texts) if not _is_serial(text)]
    safe = {}
    for start in range(0, len(distinct), _SCREENED_AT_ONCE):
        batch = distinct[start : start + _SCREENED_AT_ONCE]
        listing = ";\n".join(batch)
        if screen_text(listing) != listing:
            safe |= {text: shown(text) for text in batch}
    return safe


def _is_serial(text: str) -> bool:
    return text[:1] == "t" and text[1:].isdigit()
