"""Adding and removing `[table.name]` sections of a TOML document, and nothing else."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import tomlkit


class _Section(NamedTuple):
    table: str
    name: str
    fields: dict[str, Any] | None
    """None removes it."""


class TomlText:
    """Raises ValueError for text that is not TOML, or that cannot take the change."""

    def __init__(self, text: str, *, newline: str = "\n") -> None:
        self._text, self._newline = text, newline
        self.value = _parse(text)

    def dumps(self) -> str:
        """The text, changed as `value` has been."""
        changes = list(self._changes())
        # tomlkit deletes a section's comments with it, and puts a new one among dotted keys, where
        # it captures those that follow. So it has only the layouts that lines cannot reach.
        for rewrite in (self._by_lines, self._by_tomlkit):
            with suppress(ValueError):
                text = rewrite(changes)
                if _meaning(_parse(text)) == _meaning(self.value):
                    return text
        raise ValueError("the change would alter other settings")

    def _changes(self) -> Iterator[_Section]:
        before = _parse(self._text)
        for table in before | self.value:
            old, new = before.get(table, {}), self.value.get(table, {})
            if old != new:
                names = (name for name in old | new if old.get(name) != new.get(name))
                yield from (_Section(table, name, new.get(name)) for name in names)

    def _by_lines(self, changes: list[_Section]) -> str:
        kept: list[str] = []
        is_going = False
        for line in self._text.splitlines(keepends=True):
            if (header := _header(line)) is not None:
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

    def _by_tomlkit(self, changes: list[_Section]) -> str:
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


def _meaning(value: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in value.items() if item != {}}


def _header(line: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        return _parse(line) if line.lstrip().startswith("[") else None
    return None
