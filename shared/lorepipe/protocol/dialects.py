"""Maps other spellings to the protocol's keys: other conventions for decisions, and typos."""

import re

from lorepipe.protocol.keys import KEYS, REFERENCE_KEYS

_BY_LETTERS = {key.lower().replace("-", ""): key for key in KEYS}
_BY_LETTERS |= {"warning": "Warn", "limitation": "Limit", "expiry": "Expires"}
_LONG_KEY = 9

LORE_KEYS = {
    "Constraint": "Limit",
    "Rejected": "Ruled-out",
    "Directive": "Warn",
    "Scope-risk": "Blast",
    "Reversibility": "Undo",
    "Confidence": "Certainty",
    "Tested": "Verified",
    "Not-tested": "Unverified",
    "Lore-id": "Record-Id",
    "Related": "Evidence",
    "Depends-on": "Follows",
}
CONTEXTUAL_KEYS = {
    "constraint": "Limit",
    "rejected": "Ruled-out",
    "learned": "Warn",
    "intent": "X-Intent",
    "decision": "X-Decision",
}
LORE_VALUES = {
    "Blast": {"narrow": "local", "moderate": "module", "wide": "system", "broad": "system"},
    "Undo": {
        "clean": "easy",
        "migration-needed": "costly",
        "messy": "costly",
        "irreversible": "permanent",
    },
    "Certainty": {"high": "firm", "medium": "tentative", "low": "guess"},
}
SPELLINGS = {key.lower(): key for key in (*KEYS, *LORE_KEYS)}
"""The usual spelling of each known key, by its lower case."""

_PLACEHOLDERS = frozenset({"", "none", "n/a", "na", "nothing", "-", "(none)", "not applicable"})
_DASHES = ("\N{EM DASH}", " \N{EN DASH} ", " -- ", " - ")


def intended_key(key: str) -> str | None:
    """Return the protocol key that `key` is probably a typo for."""
    letters = key.lower().replace("-", "")
    if letters in _BY_LETTERS:
        return _BY_LETTERS[letters]
    for known, spelling in _BY_LETTERS.items():
        slips = 2 if len(known) >= _LONG_KEY else 1
        # With another first letter it is another word: `Last` is not `Blast`.
        if letters[:1] == known[0] and _is_within_slips(letters, known, slips):
            return spelling
    return None


def is_record_id(text: str) -> bool:
    return re.fullmatch(r"r-[a-z0-9]{6,}", text) is not None


def is_lore_id(text: str) -> bool:
    return len(text) == 8 and not text.strip("0123456789abcdef")


def split_contextual(line: str) -> tuple[str, str] | None:
    """Split `rejected(topic): text` into its key, topic included, and its value."""
    key, found, value = line.partition("):")
    kind, opened, topic = key.partition("(")
    if found and opened and kind in CONTEXTUAL_KEYS and ")" not in topic:
        return f"{key})", value
    return None


def protocol_key(key: str) -> str | None:
    """Return the protocol's key or extension for one as written, or None for a foreign key."""
    if key.startswith("X-"):
        return key
    if key.endswith(")"):
        return CONTEXTUAL_KEYS[key.partition("(")[0]]
    known = SPELLINGS.get(key.lower())
    return known and LORE_KEYS.get(known, known)


def translate(key: str, value: str) -> tuple[str, str] | None:
    """Translate a trailer to the protocol's terms. None is a dialect's way of saying nothing."""
    target = protocol_key(key)
    if target is None:
        return key, value
    if target != key and value.lower().rstrip(".") in _PLACEHOLDERS:
        return None
    spelling = SPELLINGS.get(key.lower())
    if is_lore_id(value) and (target in REFERENCE_KEYS or spelling in ("Lore-id", "Related")):
        value = f"r-{value}"
    if spelling in ("Related", "Depends-on") and is_record_id(value):
        return "Follows", value
    if spelling == "Depends-on":
        return key, value  # Gerrit and Zuul use this key for changes under review.
    if target in LORE_VALUES and target != key:
        first_word = value.split()[0].rstrip(".,;:").lower() if value.split() else ""
        return target, LORE_VALUES[target].get(first_word, value)
    if target == "Ruled-out" and key.endswith(")"):
        return target, _split_at_dash(value)
    return target, value


def _is_within_slips(a: str, b: str, slips: int) -> bool:
    """Return whether that many added, lost, changed or swapped letters turn one into the other."""
    if a == b:
        return True
    if not slips or abs(len(a) - len(b)) > slips:
        return False
    while a[:1] == b[:1]:
        a, b = a[1:], b[1:]
    repairs = (a[1:], b), (a, b[1:]), (a[1:], b[1:]), (a[1:2] + a[:1] + a[2:], b)
    return any(_is_within_slips(x, y, slips - 1) for x, y in repairs)


def _split_at_dash(value: str) -> str:
    for dash in _DASHES:
        alternative, found, reason = value.partition(dash)
        if found:
            return f"{alternative.strip()} | {reason.strip()}"
    return value
