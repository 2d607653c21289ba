"""`X-Forbid: glob | literal text`: an exact rule for what may not be added, and where."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

_MAX_ALTERNATIVES = 64


class Tripwire(NamedTuple):
    glob: str
    text: str

    @classmethod
    def parse(cls, value: str) -> "Tripwire | None":
        glob, _, text = map(str.strip, value.partition("|"))
        return cls(glob, text) if glob and text else None

    def watches(self, path: str) -> bool:
        """Globs read as in `.gitignore`, and `{a,b}` offers a choice."""
        return any(_matches(glob, path.split("/")) for glob in _choices(self.glob))


def _choices(glob: str) -> list[str]:
    globs = [""]
    for index, piece in enumerate(re.split(r"\{([^{}]*+)\}", glob)):
        options = piece.split(",") if index % 2 else [piece]
        globs = [start + option for start in globs for option in options][:_MAX_ALTERNATIVES]
    return [glob, *globs]


def _matches(glob: str, names: list[str]) -> bool:
    """A glob that matches a folder matches all that it holds."""
    parts = [part for part in glob.split("/") if part not in ("", ".")]
    anchored = "/" in glob.rstrip("/")
    depths = {0}
    for part in parts if anchored else ["**", *parts]:
        depths = set(_advance(part, names, depths))
    return bool(depths)


def _advance(part: str, names: list[str], depths: set[int]) -> Iterator[int]:
    if part == "**":
        return iter(range(min(depths, default=len(names) + 1), len(names) + 1))
    within = (depth for depth in depths if depth < len(names))
    # A name such as `[id].py` should match itself, though it reads as a pattern.
    return (
        depth + 1 for depth in within if names[depth] == part or fnmatchcase(names[depth], part)
    )
