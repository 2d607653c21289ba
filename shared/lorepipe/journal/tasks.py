"""What is left to do: checkpoints open tasks, and resolves close them."""

from collections.abc import Iterable, Sequence

from lorepipe.errors import LorepipeError
from lorepipe.journal.chronology import in_time_order
from lorepipe.journal.rows import Row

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
    from lorepipe.protocol.screening import shown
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
