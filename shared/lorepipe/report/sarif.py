"""Findings as SARIF 2.1.0, for code scanning and for editors."""

from collections import Counter
from collections.abc import Iterable, Iterator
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
    "ruled-out": (
        "A change revives an alternative that a record ruled out",
        "Read the record's reason. Take another way, retire the ruling with commitlore retire, or"
        " waive a false alarm with commitlore allow.",
    ),
    "forbidden": (
        "A change adds what a record forbids",
        "Remove the text, or retire the record's X-Forbid line with commitlore retire.",
    ),
    "approval": (
        "A record needs a person's approval",
        "The record says that its change is wide or hard to undo. Review it before you merge.",
    ),
    "retired-by-claim": (
        "A directive is retired by a record that is only a claim",
        "Ask a trusted author whether the directive should end, before you merge.",
    ),
    "waived": (
        "A guard match was waived by a comment or an exception",
        "Check that the reason for the waiver holds.",
    ),
    "record": (
        "A recorded decision covers this file",
        "Check the change against the decision. commitlore show prints the whole record.",
    ),
}
"""Each rule's description, and what to do about a result."""
_VALIDATION_HELP = "Correct the commit's message as the result says. cl-validate checks it."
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
        "results": list(_list_results(kept, findings)),
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return f"{json.format(json.encode(log)).decode()}\n"


def _rule_id(remark: Remark) -> str:
    """Return the rule's name made safe, since a piped violation may name any."""
    return quote(remark.rule[:_RULE_LENGTH]) or "unnamed"


def _rule(name: str) -> Object:
    about, advice = _RULES.get(name, (f"A record fails the check {name}", _VALIDATION_HELP))
    return {
        "id": name,
        "shortDescription": {"text": about},
        "fullDescription": {"text": f"{about}. Records are decisions kept in git's history."},
        "help": {"text": advice},
    }


def _invocation(findings: Findings, left_out: int) -> Object:
    found = [("error", error.message) for error in findings.errors]
    found += [("warning", f"Not checked ({gap.reason}): {gap.detail}") for gap in findings.gaps]
    found += [("note", notice.detail) for notice in findings.other_notices]
    if left_out:
        found.append(("warning", f"{left_out:,} more results were left out"))
    return {
        "executionSuccessful": not findings.errors,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(shorten(words, _NOTIFICATION_LENGTH))}
            for level, words in found
        ],
    }


def _list_results(remarks: Iterable[Remark], findings: Findings) -> Iterator[Object]:
    """Yield the results with their fingerprints, which hold no commit and so survive a rebase."""
    seen: Counter[tuple[str, str]] = Counter()
    for remark in remarks:
        name = digest("\0".join([remark.rule, *remark.about]))
        seen[key := (_choose_file(remark, findings), name)] += 1
        # Code scanning reads this one alone, and merges the results of a file that share it.
        line_hash = f"{name}:{seen[key]}"
        fingerprints = {"lorepipe/v1": name, "primaryLocationLineHash": line_hash}
        yield _result(remark, findings) | {"partialFingerprints": fingerprints}


def _result(remark: Remark, findings: Findings) -> Object:
    is_fault = remark.level != "notice"
    return {
        "ruleId": _rule_id(remark),
        "kind": "fail" if is_fault else "informational",
        "level": remark.level if is_fault else "none",
        "message": _message(remark.message),
        "locations": [_location(remark, findings)],
    }


def _choose_file(remark: Remark, findings: Findings) -> str:
    """Return the remark's file. Code scanning needs one, so use its commit's, or the root."""
    return remark.path or next(iter(findings.commits.get(remark.commit or "", ())), ".")


def _location(remark: Remark, findings: Findings) -> Object:
    """Locate a remark. Code scanning needs a line too, so the first serves for a whole file."""
    uri = quote(_choose_file(remark, findings).lstrip("/"))
    place = {
        "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": (remark.path and remark.line) or 1},
    }
    location: Object = {"physicalLocation": place}
    if remark.commit:
        location["logicalLocations"] = [{"name": quote(remark.commit), "kind": "commit"}]
    return location


def _message(words: str) -> Object:
    return {"text": words.translate(_ESCAPES)}
