"""Our own words around the records: facts, never orders, and at most 40 tokens in all."""

import re
from collections.abc import Sequence

from lorepipe.printable import one_line
from lorepipe.protocol.disguises import latinise, unveil

_LONGEST_NAME = 28
_OPENING = "[\uff3b\u3010\u3014\u27e6"
_CLOSING = "]\uff3d\u3011\u3015\u27e7"
_BRACKETED = "([{0}])([^{0}{1}]*+)([{1}]?)".format(re.escape(_OPENING), re.escape(_CLOSING))
_GRADE = r"\W*+(?:directive|claim|blocked|trusted|verified)\b"


def header(paths: Sequence[str]) -> str:
    return f"Decisions{_place(paths)} (directive: trusted author; claim: unverified)"


def footer(omitted: int, withheld: int, partial: bool) -> str:
    facts = (
        f"{omitted} omitted" if omitted else "",
        f"{withheld} withheld" if withheld else "",
        "partial answer" if partial else "",
    )
    return f"({', '.join(filter(None, facts))}: commitlore context)" if any(facts) else ""


def quoted(text: str) -> str:
    """Someone's words inside our frame: one line, where nothing passes for a trust label."""
    if any(bracket in text for bracket in _OPENING):
        text = re.sub(_BRACKETED, _escape_label, text)
    return one_line(text)


def _escape_label(found: re.Match[str]) -> str:
    """Escaped and not reworded, since `table[claim]` may be honest code."""
    opening, words, closing = found.groups()
    if not re.match(_GRADE, latinise(unveil(words))):
        return found[0]
    return f"\\{opening}{words}" + (closing and f"\\{closing}")


def _place(paths: Sequence[str]) -> str:
    """A file name is anyone's text, so only a short and plain one joins the frame."""
    if len(paths) == 1:
        for name in (paths[0], paths[0].rpartition("/")[2]):
            if len(name) <= _LONGEST_NAME and re.fullmatch(r"[\w./+@-]+", name):
                return f" on {name}"
    return ""
