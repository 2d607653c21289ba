"""Dates and instants. Everything is UTC, counted in seconds since 1970."""

import re
import time
from datetime import UTC, date, datetime

from lorepipe.errors import LorepipeError

DAY = 86_400
_LAST_INSTANT = 253_402_300_799  # RFC 3339 ends with the year 9999; git's dates do not.


def format_instant(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), _LAST_INSTANT)))


def end_of_day(text: str) -> float | None:
    """The last second of a real, zero-padded `YYYY-MM-DD`, and None for any other text."""
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        return None
    try:
        return (date.fromisoformat(text) - date(1970, 1, 1)).days * DAY + DAY - 1
    except ValueError:
        return None


def parse_moment(text: str) -> float:
    """A date, which means the end of that day, or an RFC 3339 instant."""
    if (day := end_of_day(text)) is not None:
        return day
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise LorepipeError(
            f"{text} is not a date; write 2026-12-31 or 2026-12-31T09:00:00Z"
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
