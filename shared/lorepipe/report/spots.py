"""Following a line from the commit that wrote it to the tip, where a forge pins its annotations."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from lorepipe.git.process import GitError
from lorepipe.history.memory import Memory
from lorepipe.protocol.screening import shown
from lorepipe.wire import Match

_DIFF = (
    "diff",
    "--unified=0",
    "--inter-hunk-context=0",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
)
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)


class Spot(NamedTuple):
    commit: str | None
    path: str | None
    line: int | None

    @classmethod
    def of(cls, match: Match) -> "Spot":
        return cls(match.commit, match.path, match.line)


class Hunk(NamedTuple):
    start: int
    removed: int
    added: int


def follow(memory: Memory, tip: str, spots: Iterable[Spot]) -> dict[Spot, Spot]:
    """A line that was rewritten keeps only its file, and one in a deleted file nothing."""

    @cache
    def changes(commit: str, path: str) -> tuple[str | None, list[Hunk]]:
        for name in (path, *memory.successors(path)):
            try:
                diff = memory.repo.run(*_DIFF, f"{commit}:{path}", f"{tip}:{name}", "--")
            except GitError:
                continue  # The tip has no such file.
            return shown(name), [Hunk(*(int(n or 1) for n in hunk)) for hunk in _HUNK.findall(diff)]
        return None, []

    followed = {}
    for spot in spots:
        if spot.commit and spot.commit != tip and spot.path and spot.line:
            name, hunks = changes(spot.commit, spot.path)
            followed[spot] = Spot(tip, name, _shifted(spot.line, hunks) if name else None)
    return followed


def _shifted(line: int, hunks: list[Hunk]) -> int | None:
    if any(hunk.start <= line < hunk.start + hunk.removed for hunk in hunks):
        return None
    return line + sum(hunk.added - hunk.removed for hunk in hunks if hunk.start < line)
