"""Work out which lines an agent's edit adds and touches, and run the guard on them."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

from lorepipe.briefing import list_rulings
from lorepipe.errors import LINE_LIMIT, MIB
from lorepipe.files import read_if_present
from lorepipe.git.objects import read_file
from lorepipe.git.patch import DiffLine, FilePatch
from lorepipe.git.repository import Repository
from lorepipe.guard.advice import ASK_THE_PERSON
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.history.index import UNFINISHED
from lorepipe.history.memory import Memory
from lorepipe.history.query import relative_path
from lorepipe.hooks import review
from lorepipe.hooks.agent import PARSING_SECONDS
from lorepipe.hosts.events import Event, Host, Touch
from lorepipe.protocol.screen import shown
from lorepipe.text import decode_document, normalize_text
from lorepipe.wire import Gap, Match

_DENIED = "A recorded decision forbids text that this edit adds, so it was not applied."
_UNWEIGHED = Gap("oversized", "this edit adds over 1 MiB, so it was checked for tripwires alone")
_MOST_PLACES = 200
_MOST_COMPARISONS = 1_000_000  # Of lines. Past this, difflib would hold the agent up.

_MOST_WEIGHED = MIB  # More would outlast a host's patience, and is no one's hand-written code.


def touched_lines(
    touch: Touch, name: str, repo: Repository, *, is_done: bool
) -> list[tuple[int, int]]:
    """Return the ranges of the file on disk that a tool call reads or changes."""
    if touch.lines:
        first, last = touch.lines
        return [(first, last or sys.maxsize)]
    text = _read_work_tree(touch.path)
    if touch.content is not None:
        other = _read_staged(repo, name) if is_done else normalize_text(touch.content)
        return list(_differing_ranges(text, other, 1))
    ranges: list[tuple[int, int]] = []
    for replacement in touch.replacements:
        present, other = normalize_text(replacement.old), normalize_text(replacement.new)
        if is_done:
            present, other = other, present
        # An edit quotes lines around its own, and those may be the next function's.
        for line in islice(
            _find_lines(text, present), _MOST_PLACES if replacement.everywhere else 1
        ):
            ranges += _differing_ranges(present, other, line)
    return ranges


class EditCheck(NamedTuple):
    """What the guard says of an edit."""

    matches: list[Match]
    gaps: list[Gap]
    denial: str = ""
    """Why the edit may not happen, or not yet."""


def check_edit(memory: Memory, writes: Sequence[Touch], host: Host, event: Event) -> EditCheck:
    """Run the guard on the lines that an edit adds."""
    repo, is_done = memory.repo, event.kind == "after-tool"
    names = (memory.spellings(relative_path(repo, touch.path))[0] for touch in writes)
    patches = (_patch_of(*pair, repo, is_done=is_done) for pair in zip(writes, names, strict=True))
    if not (files := [patch for patch in patches if patch.added]):
        return EditCheck([], [])
    may_hold = not is_done and review.read_mode(repo) == "ask"
    size = sum(len(line.text) for file in files for line in file.added)
    tripwires_only = size > _MOST_WEIGHED or not (may_hold or host.hears(event))
    guard, proposal = (
        Guard(memory, tripwires_only=tripwires_only, budget=PARSING_SECONDS),
        Proposal("the edit", files=files),
    )
    result = guard.check(proposal)
    matches = list({(m.record_id, m.alternative, m.path): m for m in result.matches}.values())
    check = EditCheck(matches, result.gaps + [_UNWEIGHED] * (size > _MOST_WEIGHED))
    # The part of history that is still unread may retire the record.
    if is_done or UNFINISHED in memory.gaps:
        return check
    if denying := [match for match in matches if _denies(match, files)]:
        lines = [_DENIED, *list_rulings(denying[:5]), ASK_THE_PERSON]
        return check._replace(denial="\n".join(lines))
    held = review.hold_if_strong(memory, event, proposal, matches) if may_hold else ""
    return check._replace(denial=held)


def _patch_of(touch: Touch, name: str, repo: Repository, *, is_done: bool) -> FilePatch:
    """Return what an edit really adds and removes: the file as it will be, against the file now.

    `name` is the file's path in `repo`. `is_done` says that the tool has already run.
    """
    old = new = _read_work_tree(touch.moved_from or touch.path)
    if touch.content is not None:
        new = normalize_text(touch.content)
        if is_done and new == old:
            old = _read_staged(repo, name)
    for replacement in touch.replacements:
        before, after = normalize_text(replacement.old), normalize_text(replacement.new)
        if before and before in new:
            new = new.replace(before, after, -1 if replacement.everywhere else 1)
        else:
            # Appended, already applied, or matched loosely by the host: the pieces must do.
            old, new = f"{old}\n{before}", f"{new}\n{after}"
    return _difference(name, old.split("\n"), new.split("\n"))


def _difference(name: str, old: list[str], new: list[str]) -> FilePatch:
    """Compare in linear time. A line that only moves is neither added nor removed."""
    start, old, new = _trim(old, new)
    return FilePatch(name, _lines_beyond(new, old, start), _lines_beyond(old, new, start))


def _trim(old: list[str], new: list[str]) -> tuple[int, list[str], list[str]]:
    """Return how many lines the two begin with alike, and each without their common ends."""
    start = _count_equal(iter(old), iter(new))
    end = _count_equal(reversed(old[start:]), reversed(new[start:]))
    return start, old[start : len(old) - end], new[start : len(new) - end]


def _count_equal(one: Iterator[str], other: Iterator[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _lines_beyond(lines: list[str], others: list[str], start: int) -> list[DiffLine]:
    spare = Counter(others)
    found = []
    for number, text in enumerate(lines, start + 1):
        spare[text] -= 1
        if spare[text] < 0:
            found.append(DiffLine(number, text))
    return found


def _read_work_tree(path: str) -> str:
    with suppress(OSError):
        # Opening a pipe or a device could wait for ever.
        if os.path.isfile(path) and os.path.getsize(path) <= LINE_LIMIT.size:
            return decode_document(read_if_present(path) or b"")
    return ""


def _read_staged(repo: Repository, name: str) -> str:
    """Return the index's copy, the nearest to what an overwritten file held, or nothing."""
    return decode_document(read_file(repo, ":0", name))


def _find_lines(text: str, piece: str) -> Iterator[int]:
    """Yield the line on which each occurrence of `piece` begins."""
    line, previous = 1, 0
    at = text.find(piece) if piece else -1
    while at >= 0:
        line += text.count("\n", previous, at)
        yield line
        previous, at = at, text.find(piece, at + len(piece))


def _differing_ranges(present: str, other: str, first: int) -> Iterator[tuple[int, int]]:
    """Yield where `present`, which begins on line `first`, is unlike `other`."""
    skipped, ours, theirs = _trim(present.split("\n"), other.split("\n"))
    blocks = [(0, len(ours))] if ours or theirs else []
    if len(ours) > 2 and 0 < len(ours) * len(theirs) <= _MOST_COMPARISONS:
        from difflib import SequenceMatcher

        steps = SequenceMatcher(None, ours, theirs).get_opcodes()
        blocks = [(start, end) for step, start, end, _, _ in steps if step != "equal"]
    for start, end in blocks:
        # Inserted lines belong with the quoted line above them, or else with the one below.
        last = max(first + skipped + end - 1, first)
        yield min(first + skipped + start, last), last


def _denies(match: Match, files: Sequence[FilePatch]) -> bool:
    """Whether a match stops the edit. A line that already held the text may still be edited."""
    if match.basis != "tripwire" or match.trust != "directive":
        return False
    own = [file for file in files if shown(file.path) == match.path]
    added = sum(line.text.count(match.alternative) for file in own for line in file.added)
    removed = sum(line.text.count(match.alternative) for file in own for line in file.removed)
    return added > removed
