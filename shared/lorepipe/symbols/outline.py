"""Finds the symbols of a source file: its functions, methods and classes.

A parser is imported only when one is needed. A file without a grammar is cut into sections at
the lines that git would put in a hunk's header, and indentation decides where each ends.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple
from zlib import adler32, crc32

from lorepipe.text import as_utf8, decode

if TYPE_CHECKING:
    from lorepipe.symbols.syntax import Language

_WHITESPACE = b" \t\n\r\f\v"
_CALL = re.compile(rb"(?<![\w$.>:])((?:self\.|this\.|cls\.|Self::|this->|~)?)([\w$]+)\(")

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

LARGEST = 2 * 1024 * 1024
"""Bytes. A larger file is generated, and would take seconds to parse."""

_SUFFIXES = {
    "languages.PYTHON": "py pyi pyw",
    "javascript.JAVASCRIPT": "js jsx mjs cjs",
    "javascript.TYPESCRIPT": "ts mts cts",
    "javascript.TSX": "tsx",
    "languages.GO": "go",
    "languages.RUST": "rs",
    "languages.JAVA": "java",
    "c.C": "c h",
    "c.CPP": "cc cpp cxx c++ hh hpp hxx h++ inl ipp tcc tpp cppm ixx",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGN_OF_CPP = rb"(?m)^[ \t]*+(?:class \w|namespace\b|template ?<|public:|virtual |using )|\w::\w"
_C = "c.C"
_WORTH_CUTTING = 4096  # Bytes.
_PIECES_KEPT = 8192
_PROSE = ("md", "markdown", "mdx")
_BINARY_PROBE = 8000  # As in git.


def body_hash(body: bytes, qualified_name: str) -> str:
    """Hash a body so that a new name or layout changes nothing."""
    name = qualified_name.rpartition(".")[2].encode()
    # Recursive calls and constructors are renamed along with the symbol.
    if name + b"(" in body:
        body = _CALL.sub(lambda call: call[1] + b"(" if call[2] == name else call[0], body)
    return _hash(body.translate(None, _WHITESPACE).rstrip(b";"))


class Symbol(NamedTuple):
    """A named piece of a source file, with hashes that identify it in other versions."""

    name: str
    """Qualified with dots, in every language. Overloads share a name."""
    kind: str
    start: int
    """The first line, from 1. Decorators and attached comments are inside."""
    end: int
    """The last line."""
    body_hash: str
    """A hash of all that follows the name. A rename, move or new layout keeps it."""
    own_hash: str = ""
    """A hash of the text that belongs to no inner symbol."""


class Span(NamedTuple):
    """A symbol as offsets into its source."""

    name: str
    kind: str
    start: int
    body: int
    end: int
    parent: int | None
    """The position, among the file's spans, of the one around it."""


class _Line(NamedTuple):
    start: int
    end: int
    indent: int
    text: bytes


class ParsedFile(NamedTuple):
    """What a grammar found in one text."""

    symbols: list[Symbol]
    spans: list[Span]
    is_valid: bool
    """The text has no syntax error."""


def has_grammar(path: str) -> bool:
    return _suffix(path) in _LANGUAGES


def outline(path: str, source: bytes) -> list[Symbol] | None:
    """Return the file's symbols in order, or None if it has no grammar or is too large."""
    grammar = grammar_of(path, source)
    return read_in_pieces(grammar, source)[0] if grammar else None


def grammar_of(path: str, source: bytes) -> str | None:
    """Name the grammar for a file. A header's text decides between C and C++."""
    grammar = _LANGUAGES.get(_suffix(path)) if len(source) <= LARGEST else None
    may_be_cpp = grammar == _C and not path.endswith(".c")
    return "c.CPP" if may_be_cpp and re.search(_SIGN_OF_CPP, as_text(source)) else grammar


def read(grammar: str, source: bytes) -> ParsedFile:
    """Parse a text with the named grammar."""
    from lorepipe.symbols.syntax import find_spans

    source = as_text(source)
    spans, is_valid = find_spans(source, _load_language(grammar))
    return ParsedFile(_make_symbols(source, spans), spans, is_valid)


def read_in_pieces(grammar: str, source: bytes) -> tuple[list[Symbol], bool]:
    """Return a text's symbols, and whether it is known to have no syntax error.

    Versions of a file share most of their definitions, so each is parsed alone and remembered. A
    piece with an error may have been cut wrongly, and then the whole text is parsed.
    """
    from lorepipe.symbols.syntax import find_cuts

    source = as_text(source)
    cuts = find_cuts(source, _load_language(grammar)) if len(source) >= _WORTH_CUTTING else []
    symbols: list[Symbol] = []
    start = lines = 0
    for position, end in enumerate(cuts[1:] if len(cuts) > 2 else ()):
        found, is_valid = _read_piece(grammar, source[start:end])
        # Macros give most C files errors, and its cuts follow a closing brace, so they are safe.
        if is_valid or grammar == _C:
            symbols += shift(found, lines)
            start, lines = end, lines + source.count(b"\n", start, end)
        elif start < cuts[max(position - 1, 0)]:
            break
    if source and start == len(source):
        return symbols, grammar != _C
    symbols, _, is_valid = read(grammar, source)
    return symbols, is_valid and grammar != _C


def shift(symbols: list[Symbol], lines: int) -> list[Symbol]:
    """Return the symbols moved down by some lines."""
    return [Symbol(s.name, s.kind, s.start + lines, s.end + lines, *s[4:]) for s in symbols]


def symbols_in(path: str, source: bytes) -> list[Symbol]:
    """Return the file's outline, or else the sections that git's hunk headers would name."""
    if (symbols := outline(path, source)) is not None:
        return symbols
    source = as_text(source)
    return _make_symbols(source, _find_sections(source, is_markdown=_suffix(path) in _PROSE))


def as_text(source: bytes) -> bytes:
    """Convert a file to valid UTF-8 with the same lines. A binary file becomes empty."""
    source = b"".join(as_utf8([source]))
    if b"\0" in source[:_BINARY_PROBE]:
        return b""
    return (source if source.isascii() else decode(source).encode()).replace(b"\r\n", b"\n")


def changed_symbols(path: str, old: bytes, new: bytes) -> list[Symbol]:
    """Return the innermost symbols in which two versions of a file differ."""
    return changed_between(symbols_in(path, old), symbols_in(path, new))


def changed_between(old: Sequence[Symbol], new: Sequence[Symbol]) -> list[Symbol]:
    """Return the symbols edited or added, as in `new`, and then those removed, as in `old`.

    A class counts only if it changed outside its methods. A move within the file is no change.
    """
    changed = list(_subtract(new, old))
    names = {symbol.name for symbol in changed}
    return changed + [symbol for symbol in _subtract(old, new) if symbol.name not in names]


def _make_symbols(source: bytes, spans: Sequence[Span]) -> list[Symbol]:
    inner: dict[int | None, list[Span]] = {}
    for span in spans:
        inner.setdefault(span.parent, []).append(span)
    line = _number_lines(source, (at for span in spans for at in (span.start, span.end - 1)))
    return [
        Symbol(
            span.name,
            span.kind,
            line[span.start],
            line[span.end - 1],
            body_hash(source[span.body : span.end], span.name),
            _hash_own_text(b"".join(_split_own_text(source, span, inner.get(position, ())))),
        )
        for position, span in enumerate(spans)
    ]


def _number_lines(source: bytes, offsets: Iterable[int]) -> dict[int, int]:
    numbers, number, previous = {}, 1, 0
    for offset in sorted(offsets):
        number += source.count(b"\n", previous, offset)
        numbers[offset], previous = number, offset
    return numbers


def _split_own_text(source: bytes, span: Span, inner: Iterable[Span]) -> Iterator[bytes]:
    at = span.start
    for each in inner:
        yield source[at : each.start]
        at = max(at, each.end)
    yield source[at : span.end]


def _hash_own_text(text: bytes) -> str:
    """Hash text with its indentation, but without the blank lines and commas between members."""
    lines = (line.rstrip() for line in text.split(b"\n") if line.strip(_WHITESPACE + b",;"))
    return _hash(b"\n".join(lines))


def _hash(text: bytes) -> str:
    # Two checksums tell functions apart well enough, and spare a hook the import of hashlib.
    return f"{crc32(text):08x}{adler32(text):08x}"


def _find_sections(source: bytes, *, is_markdown: bool) -> list[Span]:
    lines = list(_split_lines(source))
    spans: list[Span] = []
    around: list[int] = []
    for name, line, end in _find_headings(lines) if is_markdown else _find_indented_blocks(lines):
        while around and spans[around[-1]].end <= line.start:
            around.pop()
        parent = around[-1] if around else None
        # A heading is known by its own words, and its body is the text below it.
        body = line.end if is_markdown else line.start + line.text.find(name) + len(name)
        prefix = "" if parent is None or is_markdown else f"{spans[parent].name}."
        spans.append(Span(prefix + decode(name), _KIND, line.start, body, end, parent))
        around.append(len(spans) - 1)
    return spans


def _split_lines(source: bytes) -> Iterator[_Line]:
    """Yield the lines that are not blank."""
    at = 0
    for line in source.split(b"\n"):
        if text := line.strip():
            indent = len(line) - len(line.lstrip())
            yield _Line(at + indent, at + indent + len(text), indent, text[:_LONGEST_HEADER])
        at += len(line) + 1


def _find_indented_blocks(lines: list[_Line]) -> Iterator[tuple[bytes, _Line, int]]:
    for position, line in enumerate(lines):
        if line.indent > _DEEPEST or _is_closer(line) or not (name := _find_name(line)):
            continue
        last = _find_block_end(lines, position)
        if last > position or (line.text.endswith(b"}") and b"(" in line.text):
            yield name, line, lines[last].end


def _find_name(line: _Line) -> bytes | None:
    if found := re.match(_DEFINITION, line.text) or re.match(_METHOD, line.text):
        return found[1]
    if line.indent or not re.match(rb"[A-Za-z_$]", line.text):
        return None
    before_arguments, parenthesis, _ = line.text.partition(b"(")
    names: list[bytes] = re.findall(_NAME, before_arguments)
    is_signature = parenthesis and not re.search(rb"[:=]\s", before_arguments)
    return names[-1] if is_signature else names[0]


def _find_block_end(lines: list[_Line], first: int) -> int:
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


def _find_headings(lines: list[_Line]) -> Iterator[tuple[bytes, _Line, int]]:
    """Yield Markdown's sections. Each runs to the next heading of any level."""
    headings, is_code = [], False
    for position, line in enumerate(lines):
        is_code ^= line.text.startswith((b"```", b"~~~"))
        if not is_code and (found := re.match(rb"#{1,6} ++(.*[^# ])", line.text)):
            headings.append((found[1], position))
    ends = [position for _, position in headings[1:]] + [len(lines)]
    for (name, position), end in zip(headings, ends, strict=False):
        yield name, lines[position], lines[end - 1].end


def _suffix(path: str) -> str:
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def _subtract(symbols: Sequence[Symbol], others: Sequence[Symbol]) -> Iterator[Symbol]:
    spare = Counter((other.name, other.own_hash) for other in others)
    for symbol in symbols:
        spare[symbol.name, symbol.own_hash] -= 1
        if spare[symbol.name, symbol.own_hash] < 0:
            yield symbol


def _load_language(grammar: str) -> "Language":
    module, _, constant = grammar.partition(".")
    language: Language = getattr(import_module(f"lorepipe.symbols.{module}"), constant)
    return language


@lru_cache(_PIECES_KEPT)
def _read_piece(grammar: str, piece: bytes) -> tuple[list[Symbol], bool]:
    symbols, _, is_valid = read(grammar, piece)
    return symbols, is_valid
