"""A settings file, opened so that it can be written back in the form that it came in."""

import codecs
from collections.abc import MutableMapping
from typing import Any, NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.hosts.settings.json_text import JsonText

Table = MutableMapping[str, Any]

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class SettingsError(LorepipeError):
    """A file is not one that we can safely edit. The message reads on from its name."""


class SavedText(NamedTuple):
    """A file's text. Unlike `decode_document`, it remembers how to give the same bytes back."""

    text: str
    mark: bytes
    newline: str

    @classmethod
    def of(cls, raw: bytes | None) -> "SavedText":
        raw = raw or b""
        mark = next((mark for mark in _MARKS if raw.startswith(mark)), b"")
        try:
            text = raw[len(mark) :].decode(_MARKS.get(mark, "utf-8"), "surrogateescape")
        except UnicodeError:
            raise SettingsError("is not valid UTF-16") from None
        return cls(text, mark, "\r\n" if "\r\n" in text else "\n")

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(_MARKS.get(self.mark, "utf-8"), "surrogateescape")


class Document:
    """JSON or TOML, by its name. Change `settings`, then take `content()`."""

    def __init__(self, name: str, raw: bytes | None, *, allow_comments: bool = False) -> None:
        self.is_toml = name.endswith(".toml")
        self._saved = saved = SavedText.of(raw)
        self.settings: Table
        try:
            if self.is_toml:
                import tomlkit

                toml = tomlkit.parse(saved.text)
                self.settings, self._dumps = toml, toml.as_string
            else:
                json = JsonText(saved.text, newline=saved.newline, allow_comments=allow_comments)
                self.settings, self._dumps = json.value, json.dumps
        except Exception as error:  # Not all of tomlkit's complaints are ValueErrors.
            kind = "TOML" if self.is_toml else "JSON"
            raise SettingsError(f"is not valid {kind} ({error})") from None
        if not isinstance(self.settings, dict):
            raise SettingsError("does not hold a JSON object")
        self._raw, self._unchanged = raw or b"", self._dumps()

    def content(self) -> bytes:
        text = self._dumps()
        if text == self._unchanged:
            return self._raw
        return self._saved.encode(self._checked_toml(text) if self.is_toml else text)

    def _checked_toml(self, text: str) -> str:
        import tomllib

        try:
            tomllib.loads(text)
        except ValueError:
            raise SettingsError("is laid out in a way that we cannot edit") from None
        if self._saved.newline == "\r\n":
            return text.replace("\r\n", "\n").replace("\n", "\r\n")
        return text


def table_in(settings: Table, key: str) -> Table:
    """The table under a key, or a new one that is not attached."""
    table = settings.get(key)
    if table is None:
        return {}
    if not isinstance(table, MutableMapping):
        raise SettingsError(f"has a value for {key} that is not a table of names")
    return table
