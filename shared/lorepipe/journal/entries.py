"""Rows on their way out: selected, counted and screened."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict, astuple, replace

from lorepipe import wire
from lorepipe.journal.chronology import day_of
from lorepipe.journal.rows import Row
from lorepipe.protocol.screening import WITHHELD, screen_text, shown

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
