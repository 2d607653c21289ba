"""Symbols without a grammar, from the lines that git would put in a hunk's header.

Git takes a line that starts with a letter, `_` or `$`, and its drivers add indented definitions
and Markdown's headings. It never says where a section ends, so indentation does.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.decoding import decode
from lorepipe.symbols.symbol import Span

_KIND = "section"
_DEEPEST = 32
_LONGEST_HEADER = 200
_NAME = rb"([\w$\x80-\xff][\w$\x80-\xff.-]*+(?:::?\w++)*+[?!]?)"
_DEFINITION = (
    rb"(?:[a-z]++ ){0,4}?(?:defp?|defmodule|function|func?|fn|sub|proc|class|module|struct"
    rb"|interface|trait|object|enum) ++(?:self\.)?" + _NAME
)
_METHOD = rb"(?:public|private|protected|internal|static) [^=(]*?\b(\w++)\("
_CLOSERS = (b"}", b")", b"]", b"end")


class _Line(NamedTuple):
    start: int
    end: int
    indent: int
    text: bytes


def sections_in(source: bytes, *, is_markdown: bool) -> list[Span]:
    lines = list(_lines(source))
    spans: list[Span] = []
    around: list[int] = []
    for name, line, end in _headed(lines) if is_markdown else _indented(lines):
        while around and spans[around[-1]].end <= line.start:
            around.pop()
        parent = around[-1] if around else None
        # A heading is known by its own words, and its body is the text below it.
        body = line.end if is_markdown else line.start + line.text.find(name) + len(name)
        prefix = "" if parent is None or is_markdown else f"{spans[parent].name}."
        spans.append(Span(prefix + decode(name), _KIND, line.start, body, end, parent))
        around.append(len(spans) - 1)
    return spans


def _lines(source: bytes) -> Iterator[_Line]:
    """Those that are not blank."""
    at = 0
    for line in source.split(b"\n"):
        if text := line.strip():
            indent = len(line) - len(line.lstrip())
            yield _Line(at + indent, at + indent + len(text), indent, text[:_LONGEST_HEADER])
        at += len(line) + 1


def _indented(lines: list[_Line]) -> Iterator[tuple[bytes, _Line, int]]:
    for position, line in enumerate(lines):
        if line.indent > _DEEPEST or _is_closer(line) or not (name := _name_in(line)):
            continue
        last = _last_of_block(lines, position)
        if last > position or (line.text.endswith(b"}") and b"(" in line.text):
            yield name, line, lines[last].end


def _name_in(line: _Line) -> bytes | None:
    if found := re.match(_DEFINITION, line.text) or re.match(_METHOD, line.text):
        return found[1]
    if line.indent or not re.match(rb"[A-Za-z_$]", line.text):
        return None
    before_arguments, parenthesis, _ = line.text.partition(b"(")
    names: list[bytes] = re.findall(_NAME, before_arguments)
    is_signature = parenthesis and not re.search(rb"[:=]\s", before_arguments)
    return names[-1] if is_signature else names[0]


def _last_of_block(lines: list[_Line], first: int) -> int:
    indent = lines[first].indent
    for position in range(first + 1, len(lines)):
        line = lines[position]
        goes_on = line.text == b"{" or (line.text.startswith(b")") and line.text.endswith(b"{"))
        if line.indent > indent or (line.indent == indent and goes_on):
            continue
        return position if line.indent == indent and _is_closer(line) else position - 1
    return len(lines) - 1


def _is_closer(line: _Line) -> bool:
    return (line.text.split(maxsplit=1)[0].rstrip(b";,)") or b")") in _CLOSERS


def _headed(lines: list[_Line]) -> Iterator[tuple[bytes, _Line, int]]:
    """A section runs to the next heading of any level."""
    headings, is_code = [], False
    for position, line in enumerate(lines):
        is_code ^= line.text.startswith((b"```", b"~~~"))
        if not is_code and (found := re.match(rb"#{1,6} ++(.*[^# ])", line.text)):
            headings.append((found[1], position))
    ends = [position for _, position in headings[1:]] + [len(lines)]
    for (name, position), end in zip(headings, ends, strict=False):
        yield name, lines[position], lines[end - 1].end
