"""Editing a user's JSON or TOML settings without changing the text of anything that stays."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, Protocol

from lorepipe.errors import LorepipeError
from lorepipe.text import Encoding, detect_encoding

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|(//[^\r\n]*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?)')
_STRING_OR_LAST_COMMA = re.compile(r'"(?:[^"\\]|\\.)*+"?|(,)(?=\s*+[]}])')
_SPACE = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)


Table = dict[str, Any]


_Matching = tuple[dict[int, Any], list[tuple[str | None, Any]]]
"""The new value of each item that stays, by its place, and the items to append."""


class SettingsError(LorepipeError):
    """A file cannot be edited safely. The message continues a sentence that names the file."""


class SavedText(NamedTuple):
    """A file's text, with the encoding and line ending needed to write it back unchanged."""

    text: str
    encoding: Encoding
    newline: str

    @classmethod
    def of(cls, raw: bytes | None) -> "SavedText":
        raw = raw or b""
        encoding = detect_encoding(raw)
        try:
            text = raw.removeprefix(encoding.mark).decode(encoding.name, "surrogateescape")
        except UnicodeError:
            raise SettingsError(f"is not valid {encoding.name.upper()}") from None
        return cls(text, encoding, "\r\n" if "\r\n" in text else "\n")

    def encode(self, text: str) -> bytes:
        return self.encoding.mark + text.encode(self.encoding.name, "surrogateescape")


class _Text(Protocol):
    value: Any

    def dumps(self) -> str: ...


class SettingsFile:
    """A JSON or TOML settings file. Change `settings`, then write `content()`."""

    def __init__(
        self,
        name: str,
        raw: bytes | None,
        *,
        allow_comments: bool = False,
        allow_commas: bool = False,
    ) -> None:
        self.is_toml = name.endswith(".toml")
        self._raw, self._saved = raw or b"", SavedText.of(raw)
        try:
            self._text = self._parse(allow_comments, allow_commas)
        except (ValueError, RecursionError) as error:
            kind = "TOML" if self.is_toml else "JSON"
            raise SettingsError(f"is not valid {kind} ({error})") from None
        if not isinstance(self._text.value, dict):
            raise SettingsError("does not hold a JSON object")
        self.settings: Table = self._text.value
        self._unchanged = self._text.dumps()

    def content(self) -> bytes:
        """Return the file's bytes, updated to match `settings`."""
        try:
            text = self._text.dumps()
        except ValueError:
            raise SettingsError("is laid out in a way that we cannot edit") from None
        return self._raw if text == self._unchanged else self._saved.encode(text)

    def _parse(self, allow_comments: bool, allow_commas: bool) -> _Text:
        text, _, newline = self._saved
        if not self.is_toml:
            return JsonText(
                text,
                newline=newline,
                allow_comments=allow_comments,
                allow_commas=allow_commas,
            )
        return TomlText(text, newline=newline)


def get_table(settings: Table, key: str) -> Table:
    """Return the table under a key, or a new, unattached one if there is none."""
    table = settings.get(key)
    if table is None:
        return {}
    if not isinstance(table, dict):
        raise SettingsError(f"has a value for {key} that is not a table of names")
    return table


class _Item(NamedTuple):
    """A member of an object or an element of an array, and where its text is."""

    key: str | None
    value: Any
    lead: str
    start: int
    value_start: int
    end: int
    trail: str


class JsonText:
    """JSON text that keeps its layout and comments when `value` is changed.

    Raises ValueError for text that is not JSON.
    """

    def __init__(
        self,
        text: str,
        *,
        newline: str = "\n",
        allow_comments: bool = False,
        allow_commas: bool = False,
    ) -> None:
        """`allow_commas` accepts a comma after the last item of an object or array."""
        self._text = text if text.strip() else "{}" + newline
        self._bare = _blank(_STRING_OR_COMMENT, self._text) if allow_comments else self._text
        self._with_commas = self._bare
        if allow_commas:
            self._bare = _blank(_STRING_OR_LAST_COMMA, self._bare)
        self._newline = newline
        indent = _INDENT.search(self._bare)
        self._indent = indent[0] if indent else "  "
        self.value = _DECODER.decode(self._bare)

    def dumps(self) -> str:
        """Return the text, updated to match `value`."""
        start = self._skip_space(0)
        end = _DECODER.raw_decode(self._bare, start)[1]
        return self._text[:start] + self._rewrite(start, self.value) + self._text[end:]

    def _rewrite(self, start: int, new: Any) -> str:
        old, end = _DECODER.raw_decode(self._bare, start)
        if old == new:
            return self._text[start:end]
        margin = self._find_margin(start)
        if type(old) is not type(new) or not isinstance(new, dict | list):
            return self._dump(new, margin)
        items = self._read_items(start) if old else []
        last_comma, closing = self._split_closing(items[-1].end if items else start + 1, end - 1)
        if items:
            items[-1] = items[-1]._replace(trail="")
        kept, added = (
            _match_members(items, new) if isinstance(new, dict) else _match_elements(items, new)
        )

        parts, comments = [], ""
        for index, item in enumerate(items):
            lead = self._join_comments(comments, item.lead)
            if index in kept:
                name = self._text[item.start : item.value_start]
                parts.append(
                    lead + name + self._rewrite(item.value_start, kept[index]) + item.trail
                )
                comments = ""
            else:
                comments = self._join_comments(lead.rstrip(), item.trail).rstrip()
        closing = self._join_comments(comments, closing)
        if added:
            is_inline = bool(items) and "\n" not in self._text[start:end]
            inner = self._find_margin(items[-1].start) if items else margin + self._indent
            texts = [self._format_item(*item, None if is_inline else inner) for item in added]
            # A comment after the last item stays on that item's line.
            parts += [closing.rstrip() + texts[0], *texts[1:]]
            closing = closing[len(closing.rstrip()) :] if items else self._newline + margin
        body = ",".join(parts) + (last_comma if parts else "") + closing
        return self._text[start] + (body if body.strip() else "") + self._text[end - 1]

    def _split_closing(self, start: int, end: int) -> tuple[str, str]:
        """Split the text before a closing bracket into its comma, if it has one, and the rest."""
        at = self._with_commas.find(",", start, end)
        if at < 0:
            return "", self._text[start:end]
        return ",", self._text[start:at] + self._text[at + 1 : end]

    def _read_items(self, start: int) -> list[_Item]:
        items, separator = [], start
        while self._bare[separator] not in "]}":
            key = None
            first = value_start = self._skip_space(separator + 1)
            if self._bare[start] == "{":
                key, key_end = _DECODER.raw_decode(self._bare, first)
                value_start = self._skip_space(self._skip_space(key_end) + 1)
            value, end = _DECODER.raw_decode(self._bare, value_start)
            lead, separator = self._text[separator + 1 : first], self._skip_space(end)
            items.append(
                _Item(key, value, lead, first, value_start, end, self._text[end:separator])
            )
        return items

    def _format_item(self, key: str | None, value: Any, margin: str | None) -> str:
        name = "" if key is None else f"{json.dumps(key)}: "
        if margin is None:
            return f" {name}{json.dumps(value, ensure_ascii=False)}"
        return self._newline + margin + name + self._dump(value, margin)

    def _dump(self, value: Any, margin: str) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False)
        return text.replace("\n", self._newline + margin)

    def _join_comments(self, comments: str, gap: str) -> str:
        """Join a removed item's comments to what follows, without commenting that out."""
        ends_line = not comments or gap.lstrip(" \t").startswith(("\r", "\n"))
        return comments + ("" if ends_line else self._newline) + gap

    def _find_margin(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _skip_space(self, position: int) -> int:
        space = _SPACE.match(self._bare, position)
        return space.end() if space else position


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
        self.value = _parse_toml(text)

    def dumps(self) -> str:
        """Return the text, updated to match `value`."""
        changes = list(self._find_changes())
        # tomlkit deletes a section's comments with it, and puts a new one among dotted keys, where
        # it captures those that follow. So it is only the fallback, for inline tables.
        for rewrite in (self._rewrite_lines, self._rewrite_with_tomlkit):
            with suppress(ValueError):
                text = rewrite(changes)
                if _drop_empty_tables(_parse_toml(text)) == _drop_empty_tables(self.value):
                    return text
        raise ValueError("the change would alter other settings")

    def _find_changes(self) -> Iterator[_SectionChange]:
        before = _parse_toml(self._text)
        for table in before | self.value:
            old, new = before.get(table, {}), self.value.get(table, {})
            if old != new:
                names = (name for name in old | new if old.get(name) != new.get(name))
                yield from (_SectionChange(table, name, new.get(name)) for name in names)

    def _rewrite_lines(self, changes: list[_SectionChange]) -> str:
        import tomlkit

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
        import tomlkit

        document: Any = tomlkit.parse(self._text)
        for table, name, fields in changes:
            if fields is None:
                del document[table][name]
            else:
                entry = tomlkit.inline_table()
                entry.update(fields)
                document[table][name] = entry
        return tomlkit.dumps(document)


def _match_members(items: list[_Item], new: dict[Any, Any]) -> _Matching:
    # Of a repeated key, the last counts.
    places = {item.key: index for index, item in enumerate(items)}
    kept = {index: item.value for index, item in enumerate(items) if item.key in new}
    kept |= {places[key]: value for key, value in new.items() if key in places}
    return kept, [(key, value) for key, value in new.items() if key not in places]


def _match_elements(items: list[_Item], new: list[Any]) -> _Matching:
    kept: dict[int, Any] = {}
    for index, item in enumerate(items):
        wanted = new[len(kept) :]
        if wanted and (
            item.value == wanted[0] or all(later.value != wanted[0] for later in items[index:])
        ):
            kept[index] = wanted[0]
    return kept, [(None, value) for value in new[len(kept) :]]


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Replace what the pattern's group matches with spaces, so that every position stays."""

    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0]

    return pattern.sub(blank, text)


def _parse_toml(text: str) -> dict[str, Any]:
    return tomllib.loads(text, parse_float=str)  # As a float, nan would differ from itself.


def _drop_empty_tables(value: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in value.items() if item != {}}


def _parse_header(line: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        return _parse_toml(line) if line.lstrip().startswith("[") else None
    return None


def _refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
