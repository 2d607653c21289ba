"""Text that is safe to show: colour is ours alone, and a value cannot start a line."""

from typing import Literal

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_JOINERS = "\u200c\u200d"  # Spelling in Persian and Indic scripts, and the glue of emoji.


def one_line(text: str) -> str:
    """Spell out control, direction and other invisible characters."""
    return text if text.isprintable() else "".join(map(_visible, text))


def _visible(char: str) -> str:
    from unicodedata import category

    if char == "\t":
        return " "
    if char.isprintable() or char in _JOINERS or category(char) in ("Zs", "Cn"):
        return char
    return char.encode("unicode_escape").decode()


def paint(text: str, style: Style | None = None) -> str:
    safe = one_line(text)
    return f"\x1b[{_CODES[style]}m{safe}\x1b[0m" if style and safe else safe


def plain(text: str, style: Style | None = None) -> str:
    """`paint`, where there is no colour."""
    return one_line(text)
