"""Reads and writes trailers exactly as git does.

Reading follows `git interpret-trailers --parse --no-divider` under default settings. What is
written here reads back the same in git and in every other reader.
"""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from lorepipe.protocol.keys import KEYS
from lorepipe.protocol.records import Block
from lorepipe.wire import Trailer

SPACE = " \t\r"
"""All that git counts as white space within a line."""
FENCE = "```"

_SCISSORS = "# ------------------------ >8 ------------------------"
_GIT_PREFIXES = ("Signed-off-by: ", "(cherry picked from commit ")
_KEY = re.compile(r"([A-Za-z0-9-]++)[ \t]*+:")

Row = tuple[int, str]
"""A line, and its number counted from 1."""
Paragraph = list[Row]

MESSAGE_WIDTH = 100
"""What commitlint allows by default. Notes meet no linter, and are not folded."""

_RANKS = {key: rank for rank, key in enumerate(KEYS)}
_INDENT = "  "


class TrailerLine(NamedTuple):
    """A trailer and the line on which it starts."""

    line: int
    key: str
    value: str


def make_block(entries: list[TrailerLine], *, recovered: bool = False) -> Block:
    trailers = [Trailer(entry.key, entry.value) for entry in entries]
    return Block(trailers, [entry.line for entry in entries], recovered)


def split_trailer(line: str) -> tuple[str, str] | None:
    """Split a line into its key and its raw value, if it has the shape of a trailer."""
    match = _KEY.match(line)
    return (match[1], line[match.end() :]) if match else None


def is_blank(line: str) -> bool:
    return not line.strip(SPACE)


def readable_rows(text: str) -> list[Row]:
    """Number the lines in which a record may stand, turning examples and titles into prose."""
    lines = _strip_ending(text.split("\n"))
    if FENCE in text or "~~~" in text:
        _mask_fences(lines)
    if _holds_forge_title(text, lines):
        lines[2] = FENCE
    return list(enumerate(lines, 1))


def paragraphs(rows: list[Row], *, has_subject: bool) -> list[Paragraph]:
    """Split rows at blank lines, leaving out the subject and paragraphs that are all comment."""
    runs = groupby(rows, key=lambda row: is_blank(row[1]))
    found = [list(run) for blank, run in runs if not blank]
    if has_subject and rows and not is_blank(rows[0][1]):
        del found[0]
    return [run for run in found if not all(line.startswith("#") for _, line in run)]


def parse_paragraph(paragraph: Paragraph) -> list[TrailerLine]:
    """Return a paragraph's trailers, or none if git takes it for prose."""
    found: list[tuple[int, str, list[str]]] = []
    folds: list[str] | None = None
    trailer_lines = prose_lines = 0
    continues = by_git = False
    for number, line in paragraph:
        if line[0] in SPACE:
            prose_lines += not continues
            if folds is not None:
                folds.append(line.lstrip(SPACE))
            continue
        pair = split_trailer(line)
        folds = None
        if pair:
            folds = [pair[1]]
            found.append((number, pair[0], folds))
        is_gits = line.startswith(_GIT_PREFIXES)
        by_git |= is_gits
        continues = is_gits or pair is not None
        trailer_lines += continues
        prose_lines += not continues and line[0] != "#"
    # Beside a line that git itself writes, a quarter of trailers is enough.
    if prose_lines > (3 * trailer_lines if by_git else 0):
        return []
    return [TrailerLine(number, key, unfold(parts)) for number, key, parts in found]


def unfold(parts: list[str]) -> str:
    """Join a value's first line and its continuation lines."""
    if len(parts) == 1:
        return parts[0].strip(SPACE)
    # Git leaves the CR of a CRLF inside a folded value. No author means that.
    return " ".join(part.removesuffix("\r") for part in parts).strip(SPACE)


def fenced_spans(lines: list[str]) -> list[range]:
    """List the line ranges of code fences. One that is never closed does not count."""
    spans = []
    opening, start = "", 0
    for index, line in enumerate(lines):
        text = line.strip(SPACE)
        if not text.startswith((FENCE, "~~~")):
            continue
        info = text.lstrip(text[0])
        if not opening and text[0] not in info:
            opening, start = text.removesuffix(info), index
        elif opening and not info and text.startswith(opening):
            spans.append(range(start, index))
            opening = ""
    return spans


def format_block(trailers: Iterable[Trailer], *, width: int | None = None) -> str:
    """Write trailers, the protocol's keys first and in canonical order, folded to `width`."""
    ordered = sorted(trailers, key=lambda trailer: _RANKS.get(trailer.key, len(KEYS)))
    return "".join(f"{format_trailer(trailer, width=width)}\n" for trailer in ordered)


def format_trailer(trailer: Trailer, *, width: int | None = None) -> str:
    """Write one trailer, folded to `width`."""
    # A line break in a value would start a trailer that nobody wrote.
    pieces = (piece.strip(" \t") for piece in re.split(r"[\r\n]", trailer.value))
    value = " ".join(filter(None, pieces))
    if width is None or not value:
        return f"{trailer.key}: {value}".rstrip(" ")
    # Unfolding gives back one space, so only a lone space may become a fold.
    # A line that opened with a fence could hide the trailers below it.
    first, *words = re.split(r"(?<![ \t]) (?![ \t]|```|~~~)", value)
    lines = [f"{trailer.key}: {first}"]
    for word in words:
        if len(lines[-1]) + 1 + len(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(_INDENT + word)
    return "\n".join(lines)


def _strip_ending(lines: list[str]) -> list[str]:
    """Drop what follows scissors, then closing comments and an old-style list of conflicts."""
    if _SCISSORS in lines:
        lines = lines[: lines.index(_SCISSORS)]
    end, in_conflicts = 0, False
    for index, line in enumerate(lines):
        if not line or line[0] == "#" or line == "Conflicts:":
            end = end or index
            in_conflicts |= line == "Conflicts:"
        elif end and not (in_conflicts and line[0] == "\t"):
            end, in_conflicts = 0, False
    return lines[:end] if end else lines


def _mask_fences(lines: list[str]) -> None:
    for span in fenced_spans(lines):
        for inner in span:
            # An indented fence may be part of a folded value.
            if lines[inner][:1] not in SPACE:
                lines[inner] = FENCE


def _holds_forge_title(text: str, lines: list[str]) -> bool:
    """Return whether the third line is the title of a pull request, as a forge's merge puts it."""
    if not text.startswith("Merge") or len(lines) < 3 or is_blank(lines[2]):
        return False
    is_gitlab = text.startswith("Merge branch ") and "\nSee merge request " in text
    stands_alone = is_blank(lines[1]) and all(map(is_blank, lines[3:4]))
    return stands_alone and (is_gitlab or text.startswith(("Merge pull request #", "Merged in ")))
