"""What is left to do: checkpoints open tasks, and resolves close them."""

from collections.abc import Iterable

from lorepipe.journal.rows import Row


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
