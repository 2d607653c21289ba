"""The file that git hands to a message hook: what it will store, and where trailers go."""

import os
import re
from functools import cache
from typing import NamedTuple

from lorepipe.errors import Limit
from lorepipe.git.repository import Config, Git, read_version

_CUT = " ------------------------ >8 ------------------------"
_AUTO_MARKS = "#;@!$%^&|:"
_SPACE = " \t\r"


class StoredMessage(NamedTuple):
    """A message as git will store it."""

    text: str
    lines: list[int]
    """For each line of `text`, its number in the file."""


def clean_message(content: str, config: Config, limit: Limit | None = None) -> StoredMessage:
    """Return the message as it will be after `commit.cleanup` and any scissors line."""
    mark = find_comment_mark(content, config)
    mode = _cleanup_mode(config)
    text = _above_scissors(content, mark) if is_cut(content, config) else content
    kept: list[str] = []
    numbers: list[int] = []
    size = 0
    for number, found in enumerate(re.finditer(r"(?m)^.*", text), 1):
        line = found[0] if mode == "verbatim" else found[0].rstrip(_SPACE)
        is_comment = mode == "strip" and found[0].startswith(mark)
        if not is_comment and (line or mode == "verbatim" or (kept and kept[-1])):
            size += len(line.encode(errors="replace")) + bool(kept)
            if limit:
                limit.check(size, "the message")
            kept.append(line)
            numbers.append(number)
    return StoredMessage("\n".join(kept), numbers)


def is_cut(content: str, config: Config) -> bool:
    """Whether git drops text at a scissors line, as only `--verbose` and `scissors` cleanup do.

    A hook cannot see git's flags, so this goes by the config and by what git wrote in the file.
    """
    mark = find_comment_mark(content, config)
    _, scissors, below = f"\n{content}".rpartition(f"\n{mark}{_CUT}")
    if not scissors or config.flag("commit.verbose"):
        return bool(scissors)
    if _is_unedited():
        return False
    # Git's comments follow the author's text. Under scissors of git's own, they precede the diff.
    comments = [line.startswith(mark) for line in below.split("\n") if line.strip(_SPACE)]
    return all(comments) or not comments[-1]


def insert_trailers(content: str, block: str, config: Config, *, joins_last: bool = False) -> str:
    """Add a block after the message, above git's closing comments and scissors.

    `joins_last` adds it to the last paragraph, for one that already holds trailers.
    """
    mark = find_comment_mark(content, config)
    lines = _above_scissors(content, mark).split("\n")
    while lines and (lines[-1].startswith(mark) or not lines[-1].strip(_SPACE)):
        lines.pop()
    message = "\n".join(lines)
    rest = content[len(message) + bool(lines) :]
    newline = "\r\n" if message.endswith("\r") else "\n"
    # An empty message keeps its first line free for the subject.
    gap = "" if joins_last and lines else "\n"
    added = f"{gap}{block.rstrip()}\n".replace("\n", newline)
    return f"{message}\n{added}{rest}"


def find_comment_mark(content: str, config: Config) -> str:
    """Return what starts a comment line in this message file."""
    names = [key for key in config if key in ("core.commentchar", "core.commentstring")]
    if "core.commentstring" in names and not _knows_comment_string():
        names.remove("core.commentstring")
    mark = (config.get(names[-1]) if names else None) or "#"
    return _chosen_mark(content) if mark.lower() == "auto" else mark


@cache
def _knows_comment_string() -> bool:
    """Whether git heeds `core.commentString`, which came with 2.45."""
    numbers = re.findall(r"\d+", read_version(Git(os.curdir)))
    return tuple(map(int, numbers[:2])) >= (2, 45)


def _chosen_mark(content: str) -> str:
    """Work out the mark that git picked under `auto`: one that starts no line of the message."""
    lines = [line.rstrip(_SPACE) for line in content.split("\n")]
    scissors = (line[0] for line in lines if line[1:] == _CUT)
    # Git's template always holds a line that is the mark alone.
    spacers = (line for line in reversed(lines) if len(line) == 1 and line in _AUTO_MARKS)
    starts = {line[:1] for line in lines}
    unused = (mark for mark in _AUTO_MARKS if mark not in starts)
    return next(scissors, None) or next(spacers, None) or next(unused, "#")


def _above_scissors(content: str, mark: str) -> str:
    padded = f"\n{content}\n"
    cuts = (padded.find(f"\n{mark}{_CUT}{ending}") for ending in ("\n", "\r\n"))
    return content[: min((cut for cut in cuts if cut >= 0), default=None)]


def _cleanup_mode(config: Config) -> str:
    mode = config.get("commit.cleanup") or "default"
    if mode != "default":
        return mode
    return "whitespace" if _is_unedited() else "strip"


def _is_unedited() -> bool:
    """Whether no editor ran, as with `-m` or `-F`. Git tells a hook by `GIT_EDITOR`."""
    return os.environ.get("GIT_EDITOR") == ":"
