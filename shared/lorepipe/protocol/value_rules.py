"""What each key's value must look like, and how to mend one that does not."""

import re
from datetime import date
from typing import NamedTuple

from lorepipe.protocol.dialects import LORE_VALUES, is_record_id
from lorepipe.protocol.vocabulary import ENUMS, KEYS, REFERENCE_KEYS, split_ruling


class Fault(NamedTuple):
    want: str
    fix: str
    rule: str = "format"


_RULING = "alternative | reason"
_SPLIT_CODE_SPAN = (
    f"{_RULING} \N{EM DASH} the alternative opens a code span that closes after the separator, so"
    ' the first "|" sits inside quoted text; there is no escape, so rephrase the alternative to'
    ' hold no "|"'
)
_NUMBER = r"(?:0|[1-9][0-9]*+)"
_LABELS = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"
_PATTERNS = {
    "Evidence": (
        r"\S+",
        Fault(
            "path, path#anchor, or a URL",
            "Cite one file or URL, without spaces. Put a description under Verified.",
        ),
    ),
    "Provenance": (
        r"authored|drafted|reconstructed|unknown|inherited [0-9a-fA-F]{4,64}",
        Fault(
            "authored | drafted | inherited <sha> | reconstructed | unknown",
            "Write authored, drafted, reconstructed, unknown, or inherited and a commit's id.",
        ),
    ),
    "CommitLore-Version": (
        rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABELS})?(?:\+{_LABELS})?",
        Fault("semver", "Write all three numbers, such as 2.0.0."),
    ),
}


def find_fault(key: str, value: str) -> Fault | None:
    if key in ENUMS:
        return _enum_fault(key, value)
    if key == "Ruled-out":
        return _ruling_fault(value)
    if key == "Expires" and value:
        return _expiry_fault(value)
    if key in ("Record-Id", *REFERENCE_KEYS) and not is_record_id(value):
        fix = "Write one id a line: r- and six or more lower-case letters or digits."
        return Fault("r-[a-z0-9]{6,}", fix)
    if key in _PATTERNS:
        pattern, fault = _PATTERNS[key]
        return None if re.fullmatch(pattern, value) else fault
    if key in KEYS and not value:
        return Fault("text", "Write a value after the colon, or remove the line.")
    return None


def _enum_fault(key: str, value: str) -> Fault | None:
    allowed = ENUMS[key]
    if value in allowed:
        return None
    meant = LORE_VALUES[key].get(value.lower(), value.lower())
    fix = f'Write "{key}: {meant}".' if meant in allowed else f"Write one of {', '.join(allowed)}."
    return Fault("|".join(allowed), fix, "enum")


def _ruling_fault(value: str) -> Fault | None:
    alternative, reason = split_ruling(value)
    if not alternative or not reason:
        return Fault(_RULING, 'Write what was ruled out, then " | ", then why.')
    if alternative.count("`") % 2:
        return Fault(_SPLIT_CODE_SPAN, 'Reword the alternative so that it holds no "|".')
    return None


def _expiry_fault(value: str) -> Fault | None:
    if not (match := re.fullmatch(r"(\d{4})-(\d{1,2})-(\d{1,2})", value)):
        return None
    want = "YYYY-MM-DD or a free-text condition"
    try:
        day = date(*map(int, match.groups())).isoformat()
    except ValueError:
        return Fault(want, "The calendar has no such day. Write a real one as YYYY-MM-DD.")
    return None if day == value else Fault(want, f'Write "Expires: {day}".')
