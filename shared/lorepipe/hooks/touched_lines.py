"""The lines of a file, as it is on disk, that a tool call reads or changes."""

import sys
from collections.abc import Iterator
from itertools import islice

from lorepipe.git.repository import Repository
from lorepipe.hooks.edits import on_disk, plain, staged, trimmed
from lorepipe.hosts.events import Touch

_MOST_PLACES = 200
_MOST_COMPARISONS = 1_000_000  # Of lines. Past this, difflib would hold the agent up.


def touched_lines(
    touch: Touch, name: str, repo: Repository, *, is_done: bool
) -> list[tuple[int, int]]:
    """`name` is the file's in `repo`. `is_done` says that the tool has already run."""
    if touch.lines:
        first, last = touch.lines
        return [(first, last or sys.maxsize)]
    text = on_disk(touch.path)
    if touch.content is not None:
        other = staged(repo, name) if is_done else plain(touch.content).removeprefix("\ufeff")
        return list(_differing(text, other, 1))
    ranges: list[tuple[int, int]] = []
    for replacement in touch.replacements:
        present, other = plain(replacement.old), plain(replacement.new)
        if is_done:
            present, other = other, present
        # An edit quotes lines around its own, and those may be the next function's.
        for line in islice(_places(text, present), _MOST_PLACES if replacement.everywhere else 1):
            ranges += _differing(present, other, line)
    return ranges


def _places(text: str, piece: str) -> Iterator[int]:
    """The line on which each occurrence begins."""
    line, previous = 1, 0
    at = text.find(piece) if piece else -1
    while at >= 0:
        line += text.count("\n", previous, at)
        yield line
        previous, at = at, text.find(piece, at + len(piece))


def _differing(present: str, other: str, first: int) -> Iterator[tuple[int, int]]:
    """Where `present`, which begins on line `first`, is unlike `other`."""
    skipped, ours, theirs = trimmed(present.split("\n"), other.split("\n"))
    blocks = [(0, len(ours))] if ours or theirs else []
    if len(ours) > 2 and 0 < len(ours) * len(theirs) <= _MOST_COMPARISONS:
        from difflib import SequenceMatcher

        steps = SequenceMatcher(None, ours, theirs).get_opcodes()
        blocks = [(start, end) for step, start, end, _, _ in steps if step != "equal"]
    for start, end in blocks:
        # Inserted lines belong with the quoted line above them, or else with the one below.
        last = max(first + skipped + end - 1, first)
        yield min(first + skipped + start, last), last
