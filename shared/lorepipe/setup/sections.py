"""A marked section of ours in a text file."""

from typing import NamedTuple

from lorepipe.hosts.settings.document import SavedText, SettingsError


class Section(NamedTuple):
    begin: str
    end: str

    def put(self, content: bytes | None, body: str) -> bytes:
        """In place of the one that is there, or else at the end."""
        saved = SavedText.of(content)
        section = "".join(
            line + saved.newline for line in [self.begin, *body.splitlines(), self.end]
        )
        if parts := self._around(saved.text):
            return saved.encode(section.join(parts))
        text = saved.text
        if text:
            text += saved.newline * (1 if text.endswith("\n") else 2)
        return saved.encode(text + section)

    def cut(self, content: bytes) -> bytes:
        saved = SavedText.of(content)
        if not (parts := self._around(saved.text)):
            return content
        above, below = parts
        if above.endswith(saved.newline * 2) and (not below or below.startswith(saved.newline)):
            above = above.removesuffix(saved.newline)
        return saved.encode(above + below)

    def _around(self, text: str) -> tuple[str, str] | None:
        lines = text.splitlines(keepends=True)
        marks = [(line.strip(), number) for number, line in enumerate(lines)]
        match [(mark, number) for mark, number in marks if mark in self]:
            case []:
                return None
            case [(self.begin, first), (self.end, last)]:
                return "".join(lines[:first]), "".join(lines[last + 1 :])
        raise SettingsError(f"should have one line {self.begin} and then one line {self.end}")
