"""Editing the trailers of a message or note, and no other line of it."""

from collections.abc import Iterable, Mapping


def without_lines(text: str, starts: Iterable[int]) -> str:
    """Drop the trailers that start on these lines, counted from 1."""
    return with_lines(text, dict.fromkeys(starts, ""), {})


def with_lines(text: str, replaced: Mapping[int, str], above: Mapping[int, str]) -> str:
    """Replace trailers, folded lines and all, and put text above lines. Texts end in a newline."""
    pieces: list[str] = []
    depth = None
    for number, line in enumerate(text.split("\n"), 1):
        indent = len(line) - len(line.lstrip(" \t"))
        if depth is not None and line.strip() and indent > depth and number not in replaced:
            continue
        depth = indent if number in replaced else None
        pieces += above.get(number, ""), replaced.get(number, f"{line}\n")
    return "".join(pieces).removesuffix("\n")
