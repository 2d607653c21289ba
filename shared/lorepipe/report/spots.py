"""Following a line from the commit that wrote it to the tip, where a forge pins its annotations."""

import os
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from lorepipe.decoding import encode_path
from lorepipe.git.hunks import Hunk, hunks_between
from lorepipe.git.process import GitError
from lorepipe.history.memory import Memory
from lorepipe.protocol.screening import shown
from lorepipe.wire import Match


class Spot(NamedTuple):
    commit: str | None
    path: str | None
    line: int | None

    @classmethod
    def of(cls, match: Match) -> "Spot":
        return cls(match.commit, match.path, match.line)


def follow(memory: Memory, tip: str, spots: Iterable[Spot]) -> dict[Spot, Spot]:
    """A line that was rewritten keeps only its file, and one in a deleted file nothing."""

    def content(commit: str, path: str) -> bytes:
        return memory.repo.run("cat-file", "blob", f"{commit}:{os.fsdecode(encode_path(path))}")

    @cache
    def changes(commit: str, path: str) -> tuple[str | None, list[Hunk]]:
        for name in (path, *memory.successors(path)):
            try:
                return shown(name), hunks_between(content(commit, path), content(tip, name))
            except GitError:
                continue  # The tip has no such file.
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
