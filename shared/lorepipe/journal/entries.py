"""Reading the journal's rows: selecting, screening and counting them, and finding open tasks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict, astuple, replace

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.journal.file import Row, day_of, sort_by_time
from lorepipe.protocol.screen import WITHHELD, screen_text, shown
from lorepipe.protocol.secrets import mask

_BATCH = 200
_PROSE = ("note", "goal", "decision", "next_actions", "task", "claim", "evidence", "tags", "files")
_SEARCHED = ("kind", *_PROSE, "trace_id", "outcome", "depends_on", "uid")
_COMPARED = 200


def select(rows: Iterable[Row], *, day: str = "", kind: str = "", query: str = "") -> list[Row]:
    """Return the rows of this day and kind that contain `query`. An empty filter passes all."""
    query = query.casefold()
    return [
        row
        for row in rows
        if (not day or day_of(row) == day)
        and kind in ("", row.kind)
        and (not query or query in _join(" ", [getattr(row, f) for f in _SEARCHED]).casefold())
    ]


def entries(rows: Sequence[Row]) -> Iterator[wire.Entry]:
    """Yield the rows as screened stream lines."""
    # Nearly all rows are harmless, so they are judged in batches first.
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        words = ";\n".join([_all_text(row) for row in batch])
        for row in batch if screen_text(words) == words else map(screen_row, batch):
            yield wire.Entry(**{name: getattr(row, name) for name in wire.Entry.__struct_fields__})


def screen_row(row: Row) -> Row:
    """Return the row with secrets masked, and any value that commands an agent withheld."""
    if screen_text(words := _all_text(row)) == words:
        return row
    row = replace(row, **{name: _screen_value(value) for name, value in asdict(row).items()})
    if screen_text(_all_text(row)) is None:  # The order is spread over several values.
        held = [name for name in (*_PROSE, "depends_on", "command") if getattr(row, name)]
        is_text = {name: isinstance(getattr(row, name), str) for name in held}
        row = replace(row, **{name: WITHHELD if is_text[name] else [WITHHELD] for name in held})
    return row


def tally(rows: Sequence[Row]) -> wire.Tally:
    """Count the rows by day, kind and tag."""
    return wire.Tally(
        entries=len(rows),
        by_day=dict(sorted(_count_screened(map(day_of, rows)).items())),
        by_kind=dict(sorted(_count_screened(row.kind for row in rows).items())),
        by_tag=dict(_count_screened(tag for row in rows for tag in row.tags).most_common()),
    )


def task_key(task: str) -> str:
    """Return the form in which two spellings of a task are compared."""
    return task.strip().lower()


def list_open_tasks(rows: Iterable[Row]) -> list[str]:
    """Return the unresolved tasks, oldest first. A later checkpoint reopens a task."""
    return [task for task, _ in _find_openings(rows).values()]


def find_open(rows: Sequence[Row], masked: str) -> tuple[str, Row]:
    """Return the open task that reads as `masked` once masked, and its checkpoint.

    Raises, naming the nearest open task, if there is none.
    """
    key = task_key(masked)
    openings = _find_openings(rows)
    tasks = _rank_by_likeness([task for task, _ in openings.values()], key)
    for task in tasks:
        if task_key(mask(task)) == key:
            return openings[task_key(task)]
    was_resolved = any(row.kind == "resolve" and task_key(row.task) == key for row in rows)
    fault = "is already resolved" if was_resolved else "is not an open task"
    advice = f"the nearest open task is '{shown(tasks[0])}'" if tasks else "none is open"
    raise LorepipeError(f"'{shown(masked)}' {fault}; {advice}")


def _count_screened(names: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, count in Counter(names).items():
        counts[shown(name)] += count
    return counts


def _screen_value(value: object) -> object:
    if isinstance(value, list):
        return [shown(item) for item in value]
    return shown(value) if isinstance(value, str) else value


def _all_text(row: Row) -> str:
    """Join all of a row's text. Even a time or an id is untrusted in a cloned journal."""
    return _join("\n", astuple(row))


def _join(separator: str, values: Iterable[object]) -> str:
    texts: list[str] = []
    for value in filter(None, values):
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, list):
            texts += value
    return separator.join(texts)


def _find_openings(rows: Iterable[Row]) -> dict[str, tuple[str, Row]]:
    """Map each open task's key to the task and the checkpoint that last opened it."""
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
    """Whether a resolve closes the task as this checkpoint opened it.

    A merge may put a resolve below a checkpoint that reopened its task afterwards. Times alone
    cannot tell, since a slow clock also makes a resolve look older.
    """
    has_seen_it = resolve.opened_at in ("", checkpoint.ts)
    return has_seen_it or sort_by_time([checkpoint, resolve])[-1] is resolve


def _rank_by_likeness(tasks: list[str], key: str) -> list[str]:
    """Sort tasks best first. Shared trigrams make a shortlist, since difflib is slow."""
    from difflib import SequenceMatcher
    from heapq import nlargest

    pieces = {key[at : at + 3] for at in range(0, min(len(key), _COMPARED), 2)}

    def overlap(task: str) -> tuple[int, int]:
        return sum(map(task.lower().__contains__, pieces)), -len(task)

    def likeness(task: str) -> tuple[bool, float]:
        other = task_key(task)
        return key in other, SequenceMatcher(None, key[:_COMPARED], other[:_COMPARED]).ratio()

    return sorted(nlargest(_COMPARED, tasks, key=overlap), key=likeness, reverse=True)
