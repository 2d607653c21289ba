"""Which files and folders a record is about."""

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


def _unquote(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote

    return unquote(text, errors="backslashreplace")
