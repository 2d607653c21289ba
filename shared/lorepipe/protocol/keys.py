"""The protocol's keys, and what their values mean."""

import re
from collections.abc import Iterable

from lorepipe.wire import Trailer

KEYS = (
    "Limit",
    "Ruled-out",
    "Warn",
    "Blast",
    "Undo",
    "Certainty",
    "Verified",
    "Unverified",
    "Record-Id",
    "Follows",
    "Supersedes",
    "Expires",
    "Evidence",
    "Provenance",
    "CommitLore-Version",
)
"""In canonical order."""

SINGLE_KEYS = frozenset(
    {"Blast", "Undo", "Certainty", "Record-Id", "Expires", "Provenance", "CommitLore-Version"}
)
REFERENCE_KEYS = ("Follows", "Supersedes")
ENUMS = {
    "Blast": ("local", "module", "system"),
    "Undo": ("easy", "costly", "permanent"),
    "Certainty": ("firm", "tentative", "guess"),
}
"""Each from the safest value to the riskiest."""

EXTENSIONS = ("X-Scope", "X-Forbid", "X-Allow", "X-Intent", "X-Decision", "X-Summary", "X-Why")
"""The `X-` keys that we write or read, and that make a record by themselves."""

_KEY_SET = frozenset(KEYS)
_RECORD_KEYS = _KEY_SET.union(EXTENSIONS)
# What others put after our keys: a pull request, a tag or a commit, and Gerrit's voter or vote.
_FOREIGN_USES = {
    **dict.fromkeys(REFERENCE_KEYS, r"\A(?:.*(?:#|://)|!\d|v?\d++\.\d|[0-9a-f]{40})"),
    "Undo": r"[0-9a-f]{7,64}\b",
    "Verified": r"\A(?:[-+]\d|[^<]{1,60}<[^\s@]++@\S+>)$",
}


def is_ours(key: str) -> bool:
    """Return whether a key is the protocol's or an extension, unlike `Fixes` or `Signed-off-by`."""
    return key in _KEY_SET or key.startswith("X-")


def makes_record(key: str, value: str) -> bool:
    """Return whether a trailer shows that its block is a record, and not another project's."""
    return key in _RECORD_KEYS and not (
        key in _FOREIGN_USES and re.match(_FOREIGN_USES[key], value)
    )


def values(trailers: Iterable[Trailer], key: str) -> list[str]:
    return [trailer.value for trailer in trailers if trailer.key == key]


def split_ruling(value: str) -> tuple[str, str]:
    """Split a `Ruled-out` value into its alternative and its reason."""
    alternative, _, reason = value.partition("|")
    return alternative.strip(), reason.strip()
