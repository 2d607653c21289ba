"""Text as stemmed terms, so that `cacheEntries`, `cache_entry` and "cached entries" meet."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import Stemmer

_LONGEST_WORD = 64  # Anything longer is a hash or encoded data.
_ASCII_TOKEN = re.compile(r"\w+", re.ASCII)
# `HTTPServer` is HTTP and Server, but `URLs` is one word.
_BOUNDARY = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CJK = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"

_stemmer = Stemmer.Stemmer("english", 0)


class Word(NamedTuple):
    text: str
    """As written."""
    term: str
    parts: tuple[str, ...] = ()
    """The terms of an identifier's pieces, if it has several."""


def stem(word: str) -> str:
    return str(_stemmer.stemWord(word.casefold()))


def words(text: str) -> Iterator[Word]:
    """The words of a text, in order. In CJK text, each pair of neighbouring characters is one."""
    tokens = _ASCII_TOKEN.findall(text) if text.isascii() else _unicode_tokens(text)
    return (_word(token) for token in tokens if len(token) <= _LONGEST_WORD and token.strip("_"))


def terms(text: str) -> set[str]:
    """Every term that the text can be found by: its words, and the pieces of its identifiers."""
    return {term for word in words(text) for term in (word.term, *word.parts)}


@functools.lru_cache(maxsize=1 << 16)
def _word(token: str) -> Word:
    pieces = [piece for piece in _BOUNDARY.split(token) if piece]
    parts = tuple(map(stem, pieces)) if len(pieces) > 1 else ()
    return Word(token, stem("".join(pieces)), parts)


def _unicode_tokens(text: str) -> Iterator[str]:
    from unicodedata import normalize

    for run, token in _unicode_pattern().findall(normalize("NFKC", text)):
        if token:
            yield token
        else:
            yield from (run[start : start + 2] for start in range(max(len(run) - 1, 1)))


@functools.cache
def _unicode_pattern() -> re.Pattern[str]:
    return re.compile(rf"([{_CJK}]+)|([^\W{_CJK}]+)")
