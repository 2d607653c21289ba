"""A settings file, opened so that it can be written back in the form that it came in."""

from typing import Any, NamedTuple, Protocol

from lorepipe.decoding import Encoding, encoding_of
from lorepipe.errors import LorepipeError
from lorepipe.hosts.settings.json_text import JsonText

Table = dict[str, Any]


class SettingsError(LorepipeError):
    """A file is not one that we can safely edit. The message reads on from its name."""


class SavedText(NamedTuple):
    """A file's text. Unlike `decode_document`, it remembers how to give the same bytes back."""

    text: str
    encoding: Encoding
    newline: str

    @classmethod
    def of(cls, raw: bytes | None) -> "SavedText":
        raw = raw or b""
        encoding = encoding_of(raw)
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


class Document:
    """JSON or TOML, by its name. Change `settings`, then take `content()`."""

    def __init__(self, name: str, raw: bytes | None, *, allow_comments: bool = False) -> None:
        self.is_toml = name.endswith(".toml")
        self._raw, self._saved = raw or b"", SavedText.of(raw)
        try:
            self._text = self._parse(allow_comments)
        except (ValueError, RecursionError) as error:
            kind = "TOML" if self.is_toml else "JSON"
            raise SettingsError(f"is not valid {kind} ({error})") from None
        if not isinstance(self._text.value, dict):
            raise SettingsError("does not hold a JSON object")
        self.settings: Table = self._text.value
        self._unchanged = self._text.dumps()

    def content(self) -> bytes:
        try:
            text = self._text.dumps()
        except ValueError:
            raise SettingsError("is laid out in a way that we cannot edit") from None
        return self._raw if text == self._unchanged else self._saved.encode(text)

    def _parse(self, allow_comments: bool) -> _Text:
        text, _, newline = self._saved
        if not self.is_toml:
            return JsonText(text, newline=newline, allow_comments=allow_comments)
        from lorepipe.hosts.settings.toml_text import TomlText

        return TomlText(text, newline=newline)


def table_in(settings: Table, key: str) -> Table:
    """The table under a key, or a new one that is not attached."""
    table = settings.get(key)
    if table is None:
        return {}
    if not isinstance(table, dict):
        raise SettingsError(f"has a value for {key} that is not a table of names")
    return table
