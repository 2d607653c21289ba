"""Which files and folders a record is about."""

import re
from collections.abc import Callable, Collection, Iterator

ROOT = ""


def covers(scope: str, path: str) -> bool:
    """Whether `path` is `scope` or lies inside it. Names are literal, never patterns."""
    return scope in (path, ROOT) or path.startswith(f"{scope}/")


def overlapping(paths: Collection[str]) -> Callable[[str], bool]:
    """A test for whether a scope is one of `paths`, holds one, or lies inside one."""
    around = with_folders(paths)
    prefixes = tuple(f"{path}/" if path else ROOT for path in paths)
    return lambda scope: scope in around or scope.startswith(prefixes)


def with_folders(paths: Collection[str]) -> set[str]:
    return {ROOT, *paths, *(folder for path in paths for folder in folders_of(path))}


def folders_of(path: str) -> Iterator[str]:
    """The folders that hold `path`, innermost first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def parse_scope(value: str) -> tuple[str, str | None]:
    """An `X-Scope` value as its path and its symbol."""
    path, _, symbol = value.partition("#")
    parts = (part for part in _unquote(path).split("/") if part not in ("", "."))
    return "/".join(parts), _unquote(symbol) or None


def format_scope(path: str, symbol: str | None = None) -> str:
    """The `X-Scope` value that `parse_scope` reads back."""
    return (_quote(path) or ".") + (f"#{_quote(symbol)}" if symbol else "")


def _quote(name: str) -> str:
    """A trailer's value loses the spaces at its ends, so those are encoded too."""
    return re.sub(r"[%#\x00-\x1f\x7f]|^ | $", lambda found: f"%{ord(found[0]):02X}", name)


def _unquote(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote

    return unquote(text, errors="backslashreplace")
