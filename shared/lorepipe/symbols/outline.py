"""The symbols of a file. No parser is imported until one is needed."""

import re
from importlib import import_module
from typing import NamedTuple

from lorepipe.decoding import as_utf8, decode
from lorepipe.symbols.sections import sections_in
from lorepipe.symbols.symbol import Span, Symbol, symbols_of

__all__ = ["Symbol", "as_text", "grammar_of", "has_grammar", "outline", "read", "symbols_in"]

LARGEST = 2 * 1024 * 1024
"""Bytes. A larger file is generated, and would take seconds to parse."""

_SUFFIXES = {
    "python.PYTHON": "py pyi pyw",
    "javascript.JAVASCRIPT": "js jsx mjs cjs",
    "javascript.TYPESCRIPT": "ts mts cts",
    "javascript.TSX": "tsx",
    "go.GO": "go",
    "rust.RUST": "rs",
    "java.JAVA": "java",
    "c.C": "c h",
    "c.CPP": "cc cpp cxx c++ hh hpp hxx h++ inl ipp tcc tpp cppm ixx",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGN_OF_CPP = rb"(?m)^[ \t]*+(?:class \w|namespace\b|template ?<|public:|virtual |using )|\w::\w"
_PROSE = ("md", "markdown", "mdx")
_BINARY_PROBE = 8000  # As in git.


class Reading(NamedTuple):
    symbols: list[Symbol]
    spans: list[Span]
    is_sound: bool
    """The text has no syntax error."""


def has_grammar(path: str) -> bool:
    return _suffix(path) in _LANGUAGES


def outline(path: str, source: bytes) -> list[Symbol] | None:
    """In the order of the text. None if no grammar reads this file, or it is too large."""
    grammar = grammar_of(path, source)
    return read(grammar, source).symbols if grammar else None


def grammar_of(path: str, source: bytes) -> str | None:
    """A header's text decides between C and C++."""
    grammar = _LANGUAGES.get(_suffix(path)) if len(source) <= LARGEST else None
    may_be_cpp = grammar == "c.C" and not path.endswith(".c")
    return "c.CPP" if may_be_cpp and re.search(_SIGN_OF_CPP, as_text(source)) else grammar


def read(grammar: str, source: bytes) -> Reading:
    from lorepipe.symbols.syntax import spans_in

    source = as_text(source)
    module, _, constant = grammar.partition(".")
    language = getattr(import_module(f"lorepipe.symbols.languages.{module}"), constant)
    spans, is_sound = spans_in(source, language)
    return Reading(symbols_of(source, spans), spans, is_sound)


def symbols_in(path: str, source: bytes) -> list[Symbol]:
    """The outline, or else the sections that git's hunk headers would name."""
    if (symbols := outline(path, source)) is not None:
        return symbols
    source = as_text(source)
    return symbols_of(source, sections_in(source, is_markdown=_suffix(path) in _PROSE))


def _suffix(path: str) -> str:
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def as_text(source: bytes) -> bytes:
    """Valid UTF-8 with the same lines. Nothing, if the file is binary."""
    source = b"".join(as_utf8([source]))
    if b"\0" in source[:_BINARY_PROBE]:
        return b""
    return (source if source.isascii() else decode(source).encode()).replace(b"\r\n", b"\n")
