"""Our own words around the records: facts, never orders, and at most 40 tokens in all."""

import re
from collections.abc import Sequence

_LONGEST_NAME = 28


def header(paths: Sequence[str]) -> str:
    return f"Decisions{_place(paths)} (directive: trusted author; claim: unverified)"


def footer(omitted: int, withheld: int, partial: bool) -> str:
    facts = (
        f"{omitted} omitted" if omitted else "",
        f"{withheld} withheld" if withheld else "",
        "partial answer" if partial else "",
    )
    return f"({', '.join(filter(None, facts))}: commitlore context)" if any(facts) else ""


def _place(paths: Sequence[str]) -> str:
    """A file name is anyone's text, so only a short and plain one joins the frame."""
    if len(paths) == 1:
        for name in (paths[0], paths[0].rpartition("/")[2]):
            if len(name) <= _LONGEST_NAME and re.fullmatch(r"[\w./+@-]+", name):
                return f" on {name}"
    return ""
