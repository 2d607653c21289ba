"""Parses the values that have a syntax of their own: scopes, dates, globs and reverts.

Paths are named from the root. Times are UTC, counted in seconds since 1970.
"""

import re
import time
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, date, datetime
from typing import NamedTuple

from lorepipe.errors import LorepipeError

ROOT = ""

DAY = 86_400
_LAST_INSTANT = 253_402_300_799  # RFC 3339 ends with the year 9999; git's dates do not.

MOST_CHOICES = 256
"""How many of the globs that braces spell out are tried."""
_BRACES = r"\{([^{}]*+)\}"
_GLOB_TOKEN = (
    r"\\(?P<escaped>.)"
    r"|\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\[:\w{1,8}+:\]|[^\]]){0,100}+)\]"
)
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": " \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": "$-/!-#:-@[-`{-~",
    "space": " \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}

_REVERT = re.compile(
    r"^(?:This )?[Rr]everts commit ([0-9a-f]{7,64})\b"
    r"(?:[^\n]{0,300}, reversing\s+changes made to ([0-9a-f]{7,64}))?",
    re.MULTILINE,
)


class Tripwire(NamedTuple):
    """An `X-Forbid: glob | literal text` value: what may not be added, and where."""

    glob: str
    text: str

    @classmethod
    def parse(cls, value: str) -> "Tripwire | None":
        glob, _, text = map(str.strip, value.partition("|"))
        return cls(glob, text) if glob and text else None

    def watches(self, path: str) -> bool:
        return matches_glob(self.glob, path)


class Allowance(NamedTuple):
    """An `X-Allow: id | glob | reason` value: where a record's matches are waived, and why."""

    ref: str
    glob: str
    reason: str

    @classmethod
    def parse(cls, value: str) -> "Allowance | None":
        parts = [part.strip() for part in value.split("|", 2)]
        return cls(*parts) if len(parts) == 3 and all(parts) else None

    def covers(self, path: str) -> bool:
        return matches_glob(self.glob, path)


def matches_glob(glob: str, path: str) -> bool:
    """Return whether a glob matches `path`, as in `.gitignore`. `{a,b}` offers a choice."""
    return any(_matches(choice, path.split("/")) for choice in _expand_braces(glob))


def count_choices(glob: str) -> int:
    """Count the globs that a glob's braces spell out."""
    count = 1
    for options in re.findall(_BRACES, glob):
        count *= options.count(",") + 1
    return count


def covers(scope: str, path: str) -> bool:
    """Return whether `path` is `scope` or lies inside it. Names are literal, never patterns."""
    return scope in (path, ROOT) or path.startswith(f"{scope}/")


def overlapping(paths: Collection[str]) -> Callable[[str], bool]:
    """Make a test for whether a scope is one of `paths`, holds one, or lies inside one."""
    around = with_folders(paths)
    prefixes = tuple(f"{path}/" if path else ROOT for path in paths)
    return lambda scope: scope in around or scope.startswith(prefixes)


def with_folders(paths: Collection[str]) -> set[str]:
    """Return the paths with every folder around them, and the root."""
    return {ROOT, *paths, *(folder for path in paths for folder in folders_of(path))}


def folders_of(path: str) -> Iterator[str]:
    """Yield the folders that hold `path`, innermost first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def parse_scope(value: str) -> tuple[str, str | None]:
    """Split an `X-Scope` value into its path and its symbol."""
    path, _, symbol = value.partition("#")
    parts = (part for part in _unquote(path).split("/") if part not in ("", "."))
    return "/".join(parts), _unquote(symbol) or None


def format_scope(path: str, symbol: str | None = None) -> str:
    """Write the `X-Scope` value that `parse_scope` reads back."""
    return (_quote(path) or ".") + (f"#{_quote(symbol)}" if symbol else "")


def format_instant(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), _LAST_INSTANT)))


def end_of_day(text: str) -> float | None:
    """Return the last second of a real, zero-padded `YYYY-MM-DD`, and None for other text."""
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        return None
    try:
        return (date.fromisoformat(text) - date(1970, 1, 1)).days * DAY + DAY - 1
    except ValueError:
        return None


def parse_moment(text: str) -> float:
    """Parse an RFC 3339 instant, or a date, which means the end of that day."""
    if (day := end_of_day(text)) is not None:
        return day
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise LorepipeError(
            f"{text} is not a date; write 2026-12-31 or 2026-12-31T09:00:00Z"
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def may_revert(raw: bytes) -> bool:
    return b"everts commit " in raw


def reverted_commits(message: str) -> list[tuple[str, str | None]]:
    """List the commits that a revert's message names, each with the parent kept of a merge.

    Ids may be abbreviated.
    """
    return [(found[1], found[2]) for found in _REVERT.finditer(message)]


def reverted_subject(subject: str) -> str | None:
    """Return the subject that git quotes in a revert's own. Unlike the id, it survives a rebase."""
    verb, _, quoted = subject.partition(" ")
    if verb == "Reapply":
        return f"Revert {quoted}"
    is_quoted = verb == "Revert" and quoted.startswith('"') and quoted.endswith('"')
    return quoted[1:-1] if is_quoted else None


def _quote(name: str) -> str:
    """Percent-encode what a trailer would lose or misread, such as a space at either end."""
    return re.sub(r"[%#\x00-\x1f\x7f]|^ | $", lambda found: f"%{ord(found[0]):02X}", name)


def _unquote(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote

    return unquote(text, errors="backslashreplace")


def _expand_braces(glob: str) -> list[str]:
    globs = [""]
    for index, piece in enumerate(re.split(_BRACES, glob)):
        options = piece.split(",") if index % 2 else [piece]
        globs = [start + option for start in globs for option in options][:MOST_CHOICES]
    return [glob, *globs]


def _matches(glob: str, names: list[str]) -> bool:
    """Return whether a glob matches a path or one of its folders."""
    parts = [part for part in glob.split("/") if part not in ("", ".")]
    anchored = "/" in glob.rstrip("/")
    depths = {0}
    for part in parts if anchored else ["**", *parts]:
        depths = set(_advance(part, names, depths))
    return bool(depths)


def _advance(part: str, names: list[str], depths: set[int]) -> Iterator[int]:
    from fnmatch import fnmatchcase

    if part == "**":
        return iter(range(min(depths, default=len(names) + 1), len(names) + 1))
    within = (depth for depth in depths if depth < len(names))
    pattern = _translate_glob(part)
    # A name such as `[id].py` should match itself, though it reads as a pattern.
    return (
        depth + 1 for depth in within if names[depth] == part or fnmatchcase(names[depth], pattern)
    )


def _translate_glob(part: str) -> str:
    """Rewrite what git's globs have and fnmatch's lack: `[^a]`, `[[:digit:]]` and escapes."""

    def translate(found: re.Match[str]) -> str:
        if found["escaped"]:
            return f"[{found['escaped']}]" if found["escaped"] in "*?[" else found["escaped"]
        members = re.sub(r"\[:(\w+):\]", lambda name: _CLASSES.get(name[1], ""), found["members"])
        return f"[{'!' if found['negated'] else ''}{members}]"

    return re.sub(_GLOB_TOKEN, translate, part)
