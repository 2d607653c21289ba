"""The guard's findings and the gaps, as an agent reads them: facts, never orders."""

import re
from collections.abc import Sequence

from lorepipe.delivery.framing import quoted
from lorepipe.printable import clipped
from lorepipe.wire import Gap, Match

_REVIVES = "This edit may revive what was ruled out (directive: trusted author; claim: unverified)"
_DENIED = "A recorded decision forbids text that this edit adds, so it was not applied."
_WAY_OUT = "It holds until a commit supersedes the record (Supersedes: and its id)."
_LONGEST_VALUE = 400
_LONGEST_PATH = 120


def warning(matches: Sequence[Match], room: int) -> str:
    """As many matches as fit in `room` characters, and a count of the rest."""
    for shown in range(min(len(matches), room // len(_REVIVES)), 0, -1):
        rest = [f"({len(matches) - shown} more: commitlore guard)"] if matches[shown:] else []
        if len(text := "\n".join([_REVIVES, *map(_entry, matches[:shown]), *rest])) <= room:
            return text
    brief = f"This edit may revive a ruling of {quoted(matches[0].record_id)}" if matches else ""
    return brief if len(brief) <= room else ""


def denial(matches: Sequence[Match]) -> str:
    return "\n".join([_DENIED, *map(_entry, matches[:5]), _WAY_OUT])


def blind_spot(gap: Gap) -> str:
    return f"(Recorded decisions may be missing: {quoted(gap.detail)})"


def _entry(match: Match) -> str:
    key = "Forbidden" if match.basis == "tripwire" else "Ruled-out"
    value = " | ".join(map(_shortened, filter(None, [match.alternative, match.reason])))
    return f"[{match.trust}] {quoted(match.record_id)}{_place(match.path)}\n {key}: {value}"


def _shortened(text: str) -> str:
    text = quoted(text)
    return clipped(text, _LONGEST_VALUE)


def _place(path: str | None) -> str:
    """A file name is anyone's text, so only a plain one is repeated."""
    is_plain = path and len(path) <= _LONGEST_PATH and re.fullmatch(r"[\w./+@-]+", path)
    return f" in {path}" if is_plain else ""
