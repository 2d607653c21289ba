"""What an append must know of earlier rows, found from the end without decoding them all."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lorepipe.journal.rows import Row, decode_row
from lorepipe.journal.tasks import task_key

Blocks = Iterable[tuple[int, bytes]]

_NUMBER = r"t([0-9]{1,999})"
_NUMBERED = rf'_id"(?<="trace_id")\s*:\s*"{_NUMBER}"'.encode()
_VERBATIM = r"[ !#-%(-.0-;=?-\[\]-~]+"  # What no writer of JSON escapes.


def highest_number(blocks: Blocks) -> int:
    """The highest N of any `t<N>`."""
    highest = 0
    for offset, block in blocks:
        highest = max([highest, *map(int, re.findall(_NUMBERED, block))])
        if _record_number(offset, block):
            break
    return highest


def traces_named(blocks: Blocks, names: Sequence[str]) -> dict[str, list[Row]]:
    """The traces that have each name as their id or uid. A row that is there twice counts once."""
    found: dict[str, list[Row]] = {name: [] for name in names}
    sought = list(found)
    for offset, block in blocks:
        for name in sought:
            for row in _rows_naming(block, name):
                is_named = row.kind == "trace" and name in (row.trace_id, row.uid)
                if is_named and row not in found[name][-2:]:
                    found[name].append(row)
        record = _record_number(offset, block)
        sought = [name for name in sought if not record or _number(name) < record]
        if not sought:
            break
    return found


def opening(blocks: Blocks, task: str) -> Row | None:
    """The checkpoint that opened the task, if no resolve of it follows."""
    key = task_key(task)
    cue = max(re.findall(_VERBATIM, key), key=len, default="").encode()
    for _, block in blocks:
        if cue not in block.lower():
            continue
        for line in reversed(block.split(b"\n")):
            if cue in line.lower() and (row := decode_row(line)):
                if row.kind == "resolve" and task_key(row.task) == key:
                    return None
                if row.kind == "checkpoint" and key in map(task_key, row.next_actions):
                    return row
    return None


def _number(trace_id: str) -> int:
    return int(found[1]) if (found := re.fullmatch(_NUMBER, trace_id)) else 0


def _record_number(offset: int, block: bytes) -> int:
    """A number that nothing before this block reaches, or 0 if the block shows none.

    A trace that we numbered beat all before it. That holds while it stands where it was written,
    and a merge or an edit above it moves it.
    """
    if (at := block.rfind(b'"offset":')) < 0:
        return 0
    start, line = _line_at(block, at)
    row = decode_row(line)
    return _number(row.trace_id) if row and row.offset == offset + start else 0


def _rows_naming(block: bytes, name: str) -> Iterator[Row]:
    lines: Iterable[bytes] = ()
    if not re.fullmatch(_VERBATIM, name):
        lines = block.split(b"\n")
    elif block.rfind(f'{name}"'.encode()) >= 0:  # Backwards it skips by the name, not by quotes.
        places = re.finditer(rb'id"\s*:\s*' + re.escape(f'"{name}"'.encode()), block)
        lines = [_line_at(block, place.start())[1] for place in places]
    return filter(None, map(decode_row, lines))


def _line_at(block: bytes, at: int) -> tuple[int, bytes]:
    start, end = block.rfind(b"\n", 0, at) + 1, block.find(b"\n", at)
    return start, block[start : end if end >= 0 else None]
