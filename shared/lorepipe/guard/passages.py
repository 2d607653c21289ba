"""A proposal as the passages that are judged one by one: sentences, or added lines of code."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from lorepipe.git.patch import FilePatch
from lorepipe.guard.code import code_lines, dependency_in, holds_code

Kind = Literal["prose", "code", "dependency"]

# A sentence may be wrapped, so a line break ends it only before a blank line, item or heading.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|[\u3002\uff01\uff1f]|\n(?=[ \t]*+(?:[-*+#\n]|\d++[.)]))")


class Passage(Struct):
    kind: Kind
    text: str
    path: str | None = None
    line: int | None = None
    commit: str | None = None


def prose_passages(text: str, path: str | None = None) -> Iterator[Passage]:
    """Sentences, since a long plan taken whole holds the words of almost any ruling."""
    start, line = 0, 1
    for end in (*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)):
        piece = text[start:end]
        if sentence := piece.lstrip():
            first_line = line + piece.count("\n", 0, len(piece) - len(sentence))
            yield Passage("prose", sentence, path, first_line if path else None)
        start, line = end, line + piece.count("\n")


def code_passages(files: Iterable[FilePatch]) -> Iterator[Passage]:
    for file in files:
        if holds_code(file.path):
            for number, text in code_lines(file.added):
                place = file.path or None, number, file.commit
                if name := dependency_in(file.path, text):
                    yield Passage("dependency", name, *place)
                yield Passage("code", text, *place)
