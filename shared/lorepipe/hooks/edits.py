"""What an edit really adds: the file as it will be, against the file as it is."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from lorepipe.decoding import decode_document, encode_path
from lorepipe.errors import LINE_LIMIT
from lorepipe.git.patch import FilePatch, Line
from lorepipe.git.repository import Repository
from lorepipe.hosts.events import Touch
from lorepipe.storage import read_if_present


def patch_of(touch: Touch, name: str, repo: Repository, *, is_done: bool) -> FilePatch:
    """`name` is the file's in `repo`. `is_done` says that the tool has already run."""
    old = new = on_disk(touch.moved_from or touch.path)
    if touch.content is not None:
        new = plain(touch.content).removeprefix("\ufeff")
        if is_done and new == old:
            old = staged(repo, name)
    for replacement in touch.replacements:
        before, after = plain(replacement.old), plain(replacement.new)
        if before and before in new:
            new = new.replace(before, after, -1 if replacement.everywhere else 1)
        else:
            # Appended, already applied, or matched loosely by the host: the pieces must do.
            old, new = f"{old}\n{before}", f"{new}\n{after}"
    return _difference(name, old.split("\n"), new.split("\n"))


def _difference(name: str, old: list[str], new: list[str]) -> FilePatch:
    """In linear time. A line that only moves is neither added nor removed."""
    start, old, new = trimmed(old, new)
    return FilePatch(name, _beyond(new, old, start), _beyond(old, new, start))


def trimmed(old: list[str], new: list[str]) -> tuple[int, list[str], list[str]]:
    """How many lines the two begin with alike, and each without their common ends."""
    start = _shared(iter(old), iter(new))
    end = _shared(reversed(old[start:]), reversed(new[start:]))
    return start, old[start : len(old) - end], new[start : len(new) - end]


def _shared(one: Iterator[str], other: Iterator[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _beyond(lines: list[str], others: list[str], start: int) -> list[Line]:
    spare = Counter(others)
    found = []
    for number, text in enumerate(lines, start + 1):
        spare[text] -= 1
        if spare[text] < 0:
            found.append(Line(number, text))
    return found


def on_disk(path: str) -> str:
    with suppress(OSError):
        # Opening a pipe or a device could wait for ever.
        if os.path.isfile(path) and os.path.getsize(path) <= LINE_LIMIT.size:
            return decode_document(read_if_present(path) or b"")
    return ""


def staged(repo: Repository, name: str) -> str:
    """The nearest to what an overwritten file held. Empty if git does not know the file."""
    blob = f":0:{os.fsdecode(encode_path(name))}"
    return decode_document(repo.run("cat-file", "blob", blob, ok=(0, 128)))


def plain(text: str) -> str:
    return text.replace("\r\n", "\n")
