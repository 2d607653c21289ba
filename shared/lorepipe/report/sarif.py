"""Findings as SARIF 2.1.0, for code scanning and for editors."""

from urllib.parse import quote

from msgspec import json

from lorepipe import __version__
from lorepipe.files import digest
from lorepipe.report.findings import Findings
from lorepipe.report.remarks import Remark, make_remarks, shorten

Object = dict[str, object]

MAX_RESULTS = 25_000
"""GitHub refuses a run with more."""

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_RULES = {
    "ruled-out": "A change revives an alternative that a record ruled out",
    "forbidden": "A change adds what a record forbids",
    "approval": "A record needs a person's approval",
    "record": "A recorded decision covers this file",
}
# Brackets would make a link of a message's text, and braces a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_NOTIFICATION_LENGTH, _RULE_LENGTH = 1000, 100


def render(findings: Findings) -> str:
    """Return the SARIF log of one run."""
    found = list(make_remarks(findings))
    kept = found[:MAX_RESULTS]
    rules = dict.fromkeys(map(_rule_id, kept))
    driver = {"name": "lorepipe", "version": __version__, "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "invocations": [_invocation(findings, left_out=len(found) - len(kept))],
        "results": [_result(remark, findings) for remark in kept],
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return f"{json.format(json.encode(log)).decode()}\n"


def _rule_id(remark: Remark) -> str:
    """Return the rule's name made safe, since a piped violation may name any."""
    return quote(remark.rule[:_RULE_LENGTH]) or "unnamed"


def _rule(name: str) -> Object:
    about = _RULES.get(name, f"A record fails the check {name}")
    return {"id": name, "shortDescription": {"text": about}}


def _invocation(findings: Findings, left_out: int) -> Object:
    found = [("error", error.message) for error in findings.errors]
    found += [("warning", f"Not checked ({gap.reason}): {gap.detail}") for gap in findings.gaps]
    found += [("note", notice.detail) for notice in findings.notices]
    if left_out:
        found.append(("warning", f"{left_out:,} more results were left out"))
    return {
        "executionSuccessful": not findings.errors,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(shorten(words, _NOTIFICATION_LENGTH))}
            for level, words in found
        ],
    }


def _result(remark: Remark, findings: Findings) -> Object:
    is_fault = remark.level != "notice"
    return {
        "ruleId": _rule_id(remark),
        "kind": "fail" if is_fault else "informational",
        "level": remark.level if is_fault else "none",
        "message": _message(remark.message),
        "locations": [_location(remark, findings)],
        "partialFingerprints": {"lorepipe/v1": digest("\0".join([remark.rule, *remark.about]))},
    }


def _location(remark: Remark, findings: Findings) -> Object:
    """Locate a remark. Code scanning needs a file, so use one of the commit's, or the root."""
    path = remark.path or next(iter(findings.commits.get(remark.commit or "", ())), ".")
    place: Object = {"artifactLocation": {"uri": quote(path.lstrip("/")), "uriBaseId": "%SRCROOT%"}}
    if remark.path and remark.line:
        place["region"] = {"startLine": remark.line}
    location: Object = {"physicalLocation": place}
    if remark.commit:
        location["logicalLocations"] = [{"name": quote(remark.commit), "kind": "commit"}]
    return location


def _message(words: str) -> Object:
    return {"text": words.translate(_ESCAPES)}
