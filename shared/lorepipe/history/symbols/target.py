"""Parses arguments that name part of a file: `PATH#name`, `PATH:LINE` and `PATH:FIRST-LAST`."""

import os
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from lorepipe.errors import LorepipeError

LineRange = tuple[int, int]
"""The first and the last line, counted from 1."""

# Compilers and grep add a column or a colon, and people paste what they print.
_LINES = r":([0-9]{1,18})(?:-([0-9]{1,18})|:[0-9]+)?:?\Z"


class Target(NamedTuple):
    """A file, or a symbol or some lines of it."""

    path: str
    symbol: str | None = None
    lines: LineRange | None = None

    @property
    def is_whole(self) -> bool:
        return self.symbol is None and self.lines is None


def parse_target(argument: str, is_known: Callable[[str], bool] = os.path.lexists) -> Target:
    """Split an argument into its path and its part. A known path may hold `#` or `:`."""
    if ("#" not in argument and ":" not in argument) or is_known(argument):
        return Target(argument)
    readings = [
        Target(argument[:at], symbol=argument[at + 1 :].strip())
        for at, character in enumerate(argument)
        if character == "#" and at
    ]
    if (found := re.search(_LINES, argument)) and found.start():
        lines = int(found[1]), int(found[2] or found[1])
        readings.append(Target(argument[: found.start()], lines=lines))
    known = [reading for reading in readings if is_known(reading.path)]
    likely = [reading for reading in readings if "/" not in (reading.symbol or "")]
    target = known[-1] if known else likely[0] if likely else Target(argument)
    if target.symbol == "":
        raise LorepipeError(f"{argument} names no symbol; write PATH#name, or leave out the #")
    if target.lines and not 0 < target.lines[0] <= target.lines[1]:
        raise LorepipeError(f"{argument} names no line; count from 1, and write FIRST-LAST")
    return target


def bare(name: str) -> str:
    """Return a qualified name's last part: `push` for `Queue.push`."""
    return name.rpartition(".")[2]


def is_within(name: str, outer: str) -> bool:
    return name == outer or name.startswith(f"{outer}.")


def resolve(written: str, names: Collection[str]) -> set[str]:
    """Return the qualified names that `written` may mean: itself, and any that end with it."""
    dotted = written.replace("::", ".").removesuffix("()")
    return {name for name in names if name == written or f".{name}".endswith(f".{dotted}")}


def nearest(written: str, names: Collection[str]) -> list[str]:
    """Suggest up to three of `names` that are spelled much like `written`."""
    from difflib import get_close_matches

    spellings = {part.lower(): name for name in sorted(names) for part in (bare(name), name)}
    close = get_close_matches(written.lower(), spellings, n=5, cutoff=0.5)
    return list(dict.fromkeys(spellings[spelling] for spelling in close))[:3]
