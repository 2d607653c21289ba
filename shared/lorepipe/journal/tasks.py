"""What is left to do: checkpoints open tasks, and resolves close them."""

from collections.abc import Iterable, Sequence

from lorepipe.errors import LorepipeError
from lorepipe.journal.rows import Row

_COMPARED = 200


def task_key(task: str) -> str:
    return task.strip().lower()


def open_tasks(rows: Iterable[Row]) -> list[str]:
    """In the order in which they were opened. A later checkpoint reopens a task."""
    tasks: dict[str, str] = {}
    for row in rows:
        if row.kind == "checkpoint":
            for task in row.next_actions:
                tasks[task_key(task)] = task
        elif row.kind == "resolve":
            tasks.pop(task_key(row.task), None)
    tasks.pop("", None)
    return list(tasks.values())


def find_open(rows: Sequence[Row], masked: str) -> str:
    """The open task that reads so once its secrets are masked; else an error with the nearest."""
    from lorepipe.protocol.screening import shown
    from lorepipe.protocol.secrets import mask

    key = task_key(masked)
    tasks = _nearest(open_tasks(rows), key)
    for task in tasks:
        if task_key(mask(task)) == key:
            return task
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
