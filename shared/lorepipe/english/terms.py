"""Turns text into stemmed terms, so that `cacheEntries` and "cached entries" match."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import Stemmer

_LONGEST_WORD = 64  # Anything longer is a hash or encoded data.
_ASCII_TOKEN = re.compile(r"\w+", re.ASCII)
# `HTTPServer` is HTTP and Server, but `URLs` is one word.
_BOUNDARY = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CJK = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"

_stemmer = Stemmer.Stemmer("english", 0)


_STOP_WORDS = """a about an and any are as at be been being but by can could d did didn do does
    doesn don for from had has have how i if in into is isn it its just let ll m me my not of on or
    our re s should so some t than that the their them then there these they this those to us use
    ve was we were what when where which who why will with would you your"""
_STOP_TERMS = frozenset(_stemmer.stemWords(_STOP_WORDS.split()))
_ID_PREFIX = re.compile(r"\br-(?=[a-z0-9]{4})")
_SUFFIX = re.compile(r"(?<=\b[A-Za-z])(?:\+\+|#)")
_COMPOUND = re.compile(r"\b\w++(?:[-.]\w++)+")
_UNSPACED = "\u0e00"  # From Thai onwards, scripts seldom put spaces between words.
_PIECE = re.compile(r"[0-9a-z]+|\S")


class Word(NamedTuple):
    """A word or identifier, and its stem."""

    text: str
    """As written."""
    term: str
    parts: tuple[str, ...] = ()
    """The terms of an identifier's pieces, if it has several."""


def stem(word: str) -> str:
    """Reduce a word to its lower-case English stem."""
    return str(_stemmer.stemWord(word.casefold()))


def stem_all(listed: str) -> frozenset[str]:
    """Stem each word of a list that is separated by white space."""
    return frozenset(map(stem, listed.split()))


def words(text: str) -> Iterator[Word]:
    """Yield the words of a text. In CJK text, each pair of neighbouring characters is one."""
    tokens = _ASCII_TOKEN.findall(text) if text.isascii() else _unicode_tokens(text)
    return (_word(token) for token in tokens if len(token) <= _LONGEST_WORD and token.strip("_"))


def terms(text: str) -> set[str]:
    """Collect the stems of a text's words and of the pieces of its identifiers."""
    return {term for word in words(text) for term in (word.term, *word.parts)}


def search_terms(text: str) -> list[str]:
    """List the terms to index a text by, each as often as it occurs."""
    found = _terms(text)
    if not text.isascii():
        # CJK text is read in pairs, but one character may be a whole word.
        found += [letter for letter in _plain(text) if letter >= _UNSPACED and letter.isalpha()]
    return found


def query_terms(text: str) -> list[str]:
    """List a query's terms, each once. Stop words count only where there is nothing else."""
    found = list(dict.fromkeys(_terms(text)))
    return [term for term in found if term not in _STOP_TERMS] or found


def spelling(text: str) -> str:
    """Put a space around each word and symbol, so that a substring is a literal match."""
    text = _plain(text).casefold()
    pattern = _PIECE if text.isascii() else re.compile(r"[0-9a-z\u00df-\u06ff]+|\S")
    return f" {' '.join(pattern.findall(text))} "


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


def _terms(text: str) -> list[str]:
    text = _ID_PREFIX.sub("r", _plain(text))
    text = _SUFFIX.sub(lambda found: "sharp" if found[0] == "#" else "plusplus", text)
    found = [term for word in words(text) for term in (word.term, *word.parts)]
    # Joined as an identifier's pieces are, `retry-after` meets `retry_after` and `RetryAfter`.
    for compound in _COMPOUND.findall(text):
        pieces = compound.replace("_", "").replace(".", "-").split("-")
        found += [stem(one + other) for one, other in pairwise(pieces) if one and other]
    return found


def _plain(text: str) -> str:
    """Remove accents, ligatures and full-width forms."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", re.sub("[\u0300-\u036f]", "", normalize("NFKD", text)))
