"""Lays out the answer of `cl-why`, within the rows that a screen has."""

from collections.abc import Sequence
from textwrap import wrap

from lorepipe.render.text import Brush, Style, plain
from lorepipe.text import counted
from lorepipe.wire import Reason

_INDENT = "  "
_WIDEST = 100
_FRAME = 3  # Rows for a reason's heading, its facts and the blank line after it.
_LEAST_TEXT = 1
_NO_REASON = "The commit says no more than its subject."


def fit_reasons(
    reasons: Sequence[Reason], brush: Brush, columns: int, rows: int | None, *, keep_all: bool
) -> list[str]:
    """Return the rows for some reasons. The best gets the most room, and the last may be dropped.

    With `keep_all` none is dropped, even if they overflow. With no `rows` nothing is cut.
    """
    width = max(min(columns, _WIDEST), 20)
    if rows is not None and not keep_all:
        reasons = reasons[: max(rows // (_FRAME + 3), 1)]
    texts = [_wrap_text(reason, width - len(_INDENT)) for reason in reasons]
    sizes = [len(text) for text in texts]
    if rows is not None:
        sizes = _share_rows(sizes, rows + 1 - _FRAME * len(reasons))
    lines = []
    for reason, text, size in zip(reasons, texts, sizes, strict=True):
        lines += _render_heading(reason, brush, width)
        shown = text[:size]
        if size < len(text):
            shown[-1] = _cut(f"{shown[-1]} …", width - len(_INDENT))
        style: Style | None = "dim" if reason.text == reason.subject else None
        lines += [*(_INDENT + brush(row, style) for row in shown), ""]
    return lines[:-1]


def _render_heading(reason: Reason, brush: Brush, width: int) -> list[str]:
    name = plain(reason.sha or "")[:8]
    subject = _cut(plain(reason.subject), width - len(name) - 2)
    facts = [
        reason.lifecycle if reason.lifecycle != "active" else None,
        reason.document,
        reason.record_id,
        (reason.author or "").rpartition(" <")[0] or reason.author,
        (reason.committed_at or "")[:10],
        counted(reason.files, "file") if reason.files else None,
    ]
    listed = _cut(plain(", ".join(filter(None, facts))), width - len(_INDENT))
    heading = f"{brush(name, 'yellow')}  {brush(subject, 'bold')}".rstrip()
    return [heading, _INDENT + brush(listed, "dim")]


def _wrap_text(reason: Reason, width: int) -> list[str]:
    text = _NO_REASON if reason.text == reason.subject else reason.text
    paragraphs = [plain(paragraph) for paragraph in text.split("\n")]
    # Where characters take two columns, half as many fit.
    return [
        row
        for paragraph in paragraphs
        for row in wrap(paragraph, width if _measure(paragraph) == len(paragraph) else width // 2)
    ]


def _share_rows(wanted: Sequence[int], room: int) -> list[int]:
    """Deal rows out one at a time, the earlier reasons getting more than the later."""
    sizes = [min(size, _LEAST_TEXT) for size in wanted]
    for _ in range(room - sum(sizes)):
        if not (short := [n for n, size in enumerate(sizes) if size < wanted[n]]):
            break
        sizes[min(short, key=lambda n: sizes[n] * (n + 1))] += 1
    return sizes


def _cut(text: str, width: int) -> str:
    if _measure(text) <= width:
        return text
    text = text[: width - 1]
    while _measure(text) >= width:
        text = text[:-1]
    return f"{text}…"


def _measure(text: str) -> int:
    """Return the columns that a text takes on a terminal."""
    if text.isascii():
        return len(text)
    from unicodedata import east_asian_width

    return len(text) + sum(east_asian_width(char) in "WF" for char in text)
