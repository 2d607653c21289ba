"""Colour, which is ours alone: a value cannot bring its own."""

from collections.abc import Callable
from typing import Literal

from lorepipe.printable import one_line

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
Brush = Callable[[str, Style | None], str]

KEY_STYLES: dict[str, Style] = {"Ruled-out": "red", "Warn": "yellow", "Limit": "cyan"}

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def paint(text: str, style: Style | None = None) -> str:
    safe = one_line(text)
    return f"\x1b[{_CODES[style]}m{safe}\x1b[0m" if style and safe else safe


def plain(text: str, style: Style | None = None) -> str:
    """`paint`, where there is no colour."""
    return one_line(text)
