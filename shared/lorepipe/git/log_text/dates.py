"""The moment that a log's date names."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_SECONDS = re.compile(r"(\d{9,11}|\d{1,11}(?= ))(?: [-+]\d{4})?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WITH_YEAR = re.compile(r"\w{3},? \w++ \w++ (?:[\d:]{8} \d{4}|\d{4} [\d:]{8})")


def read_date(text: str) -> int | None:
    """Seconds since 1970, or None for `relative`, `human` and formats of the user's own."""
    try:
        if seconds := _SECONDS.fullmatch(text):
            return int(seconds[1])
        if _DAY.fullmatch(text):
            return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())
        if _DAY.match(text):
            return int(datetime.fromisoformat(text).timestamp())
        if _WITH_YEAR.match(text):
            return int(parsedate_to_datetime(text).timestamp())
    except (ValueError, OverflowError, OSError):
        pass
    return None
