"""When rows were written. After a merge, that is not the file's order."""

from contextlib import suppress
from operator import attrgetter

from lorepipe.journal.rows import Row


def in_time_order(rows: list[Row]) -> list[Row]:
    """A merge puts one branch's rows after the other's. Within a second, the file's order holds."""
    if all(row.ts.endswith("+00:00") for row in rows):
        return sorted(rows, key=attrgetter("ts"))
    from datetime import UTC, datetime

    moment, timed = datetime.min.replace(tzinfo=UTC), []
    for place, row in enumerate(rows):
        with suppress(ValueError):  # Then it stays behind the row above it.
            moment = datetime.fromisoformat(row.ts)
        timed.append((moment if moment.tzinfo else moment.replace(tzinfo=UTC), place))
    return [rows[place] for _, place in sorted(timed)]


def day_of(row: Row) -> str:
    """In UTC, whatever zone the row was written in."""
    if not row.ts.endswith(("+00:00", "Z")):
        from datetime import UTC, datetime

        with suppress(ValueError, OverflowError):
            if (moment := datetime.fromisoformat(row.ts)).tzinfo:
                return moment.astimezone(UTC).date().isoformat()
    return row.ts[:10]
