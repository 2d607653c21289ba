"""Rows on their way out: selected, counted and screened.

What is left to do: checkpoints open tasks, and resolves close them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict, astuple, replace

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.journal.file import Row, day_of, in_time_order
from lorepipe.protocol.screen import WITHHELD, screen_text, shown

_BATCH = 200
_PROSE = ("note", "goal", "decision", "next_actions", "task", "claim", "evidence", "tags", "files")
_SEARCHED = ("kind", *_PROSE, "trace_id", "outcome", "depends_on", "uid")


def select(rows: Iterable[Row], *, day: str = "", kind: str = "", query: str = "") -> list[Row]:
    query = query.casefold()
    return [
        row
        for row in rows
        if (not day or day_of(row) == day)
        and kind in ("", row.kind)
        and (not query or query in _joined(" ", [getattr(row, f) for f in _SEARCHED]).casefold())
    ]


def entries(rows: Sequence[Row]) -> Iterator[wire.Entry]:
    """Nearly all rows are harmless, so they are judged in batches first."""
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        words = ";\n".join([_words(row) for row in batch])
        for row in batch if screen_text(words) == words else map(screened, batch):
            yield wire.Entry(**{name: getattr(row, name) for name in wire.Entry.__struct_fields__})


def screened(row: Row) -> Row:
    """Secrets are masked, and a value that commands an agent is withheld."""
    if screen_text(words := _words(row)) == words:
        return row
    row = replace(row, **{name: _shown(value) for name, value in asdict(row).items()})
    if screen_text(_words(row)) is None:  # The order is spread over several values.
        held = [name for name in (*_PROSE, "depends_on", "command") if getattr(row, name)]
        is_text = {name: isinstance(getattr(row, name), str) for name in held}
        row = replace(row, **{name: WITHHELD if is_text[name] else [WITHHELD] for name in held})
    return row


def tally(rows: Sequence[Row]) -> wire.Tally:
    return wire.Tally(
        entries=len(rows),
        by_day=dict(sorted(_counted(map(day_of, rows)).items())),
        by_kind=dict(sorted(_counted(row.kind for row in rows).items())),
        by_tag=dict(_counted(tag for row in rows for tag in row.tags).most_common()),
    )


def _counted(names: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, count in Counter(names).items():
        counts[shown(name)] += count
    return counts


def _shown(value: object) -> object:
    if isinstance(value, list):
        return [shown(item) for item in value]
    return shown(value) if isinstance(value, str) else value


def _words(row: Row) -> str:
    """Even a time or an id is anyone's text in a journal that came with a clone."""
    return _joined("\n", astuple(row))


def _joined(separator: str, values: Iterable[object]) -> str:
    texts: list[str] = []
    for value in filter(None, values):
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, list):
            texts += value
    return separator.join(texts)


_COMPARED = 200


def task_key(task: str) -> str:
    return task.strip().lower()


def open_tasks(rows: Iterable[Row]) -> list[str]:
    """In the order in which they were opened. A later checkpoint reopens a task."""
    return [task for task, _ in _openings(rows).values()]


def _openings(rows: Iterable[Row]) -> dict[str, tuple[str, Row]]:
    """By key, each open task and the checkpoint that last opened it."""
    tasks: dict[str, tuple[str, Row]] = {}
    for row in rows:
        if row.kind == "checkpoint":
            for task in row.next_actions:
                tasks[task_key(task)] = task, row
        elif row.kind == "resolve":
            key = task_key(row.task)
            if key in tasks and _closes(row, tasks[key][1]):
                del tasks[key]
    tasks.pop("", None)
    return tasks


def _closes(resolve: Row, checkpoint: Row) -> bool:
    """A merge may put a resolve below a checkpoint that reopened its task afterwards.

    Times alone cannot tell, since a slow clock also makes a resolve look older.
    """
    has_seen_it = resolve.opened_at in ("", checkpoint.ts)
    return has_seen_it or in_time_order([checkpoint, resolve])[-1] is resolve


def find_open(rows: Sequence[Row], masked: str) -> tuple[str, Row]:
    """The open task that reads so once masked, and its checkpoint; or an error with the nearest."""
    from lorepipe.protocol.screen import shown
    from lorepipe.protocol.secrets import mask

    key = task_key(masked)
    openings = _openings(rows)
    tasks = _nearest([task for task, _ in openings.values()], key)
    for task in tasks:
        if task_key(mask(task)) == key:
            return openings[task_key(task)]
    was_resolved = any(row.kind == "resolve" and task_key(row.task) == key for row in rows)
    fault = "is already resolved" if was_resolved else "is not an open task"
    advice = f"the nearest open task is '{shown(tasks[0])}'" if tasks else "none is open"
    raise LorepipeError(f"'{shown(masked)}' {fault}; {advice}")


def _nearest(tasks: list[str], key: str) -> list[str]:
    """Best first. Shared pieces make a shortlist, since a close comparison is slow."""
    from difflib import SequenceMatcher
    from heapq import nlargest

    pieces = {key[at : at + 3] for at in range(0, min(len(key), _COMPARED), 2)}

    def overlap(task: str) -> tuple[int, int]:
        return sum(map(task.lower().__contains__, pieces)), -len(task)

    def likeness(task: str) -> tuple[bool, float]:
        other = task_key(task)
        return key in other, SequenceMatcher(None, key[:_COMPARED], other[:_COMPARED]).ratio()

    return sorted(nlargest(_COMPARED, tasks, key=overlap), key=likeness, reverse=True)
