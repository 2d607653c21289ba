"""Adding and removing `[table.name]` sections of a TOML document, and nothing else."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import tomlkit


class _SectionChange(NamedTuple):
    table: str
    name: str
    fields: dict[str, Any] | None
    """None removes it."""


class TomlText:
    """TOML text that keeps its layout and comments when `value` is changed.

    Raises ValueError for text that is not TOML, or that cannot take the change.
    """

    def __init__(self, text: str, *, newline: str = "\n") -> None:
        self._text, self._newline = text, newline
        self.value = _parse(text)

    def dumps(self) -> str:
        """Return the text, updated to match `value`."""
        changes = list(self._find_changes())
        # tomlkit deletes a section's comments with it, and puts a new one among dotted keys, where
        # it captures those that follow. So it is only the fallback, for inline tables.
        for rewrite in (self._rewrite_lines, self._rewrite_with_tomlkit):
            with suppress(ValueError):
                text = rewrite(changes)
                if _drop_empty_tables(_parse(text)) == _drop_empty_tables(self.value):
                    return text
        raise ValueError("the change would alter other settings")

    def _find_changes(self) -> Iterator[_SectionChange]:
        before = _parse(self._text)
        for table in before | self.value:
            old, new = before.get(table, {}), self.value.get(table, {})
            if old != new:
                names = (name for name in old | new if old.get(name) != new.get(name))
                yield from (_SectionChange(table, name, new.get(name)) for name in names)

    def _rewrite_lines(self, changes: list[_SectionChange]) -> str:
        kept: list[str] = []
        is_going = False
        for line in self._text.splitlines(keepends=True):
            if (header := _parse_header(line)) is not None:
                is_going = any(change.name in header.get(change.table, ()) for change in changes)
                if is_going and kept and not kept[-1].strip():
                    kept.pop()
            if not is_going or line.strip()[:1] in ("", "#"):
                kept.append(line)
        text = "".join(kept)
        for table, name, fields in changes:
            if fields is not None:
                gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
                text += (gap + tomlkit.dumps({table: {name: fields}})).replace("\n", self._newline)
        return text

    def _rewrite_with_tomlkit(self, changes: list[_SectionChange]) -> str:
        document: Any = tomlkit.parse(self._text)
        for table, name, fields in changes:
            if fields is None:
                del document[table][name]
            else:
                entry = tomlkit.inline_table()
                entry.update(fields)
                document[table][name] = entry
        return tomlkit.dumps(document)


def _parse(text: str) -> dict[str, Any]:
    return tomllib.loads(text, parse_float=str)  # As a float, nan would differ from itself.


def _drop_empty_tables(value: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in value.items() if item != {}}


def _parse_header(line: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        return _parse(line) if line.lstrip().startswith("[") else None
    return None
