"""Parses a ruled-out alternative into the words, names and code that would revive it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from lorepipe.english.lexicon import EVERYDAY, FILLER
from lorepipe.english.terms import Word, stem_all, words

_LONGEST_ALTERNATIVE = 400
# What follows these is the thing given up, or the purpose.
_TAIL = re.compile(
    r"(?<![\w-])(?:instead of|rather than|in place of|in favou?r of|without|because|so|but not"
    r"|to (?:avoid|replace)|and (?:dropp?|remov|delet)(?:e|ing)?)(?![\w-])|, not\b",
    re.IGNORECASE,
)
_SWAP = re.compile(
    r"(?:replac|swapp?)(?:e|ing)? .{1,80}? (?:with|by|for) "
    r"|(?:switch|migrat|mov|port)(?:e|ing)? (?:.{0,60}? )?(?:from|off) .{1,40}? to ",
    re.IGNORECASE,
)
_QUOTE = re.compile(
    r"`([^`]++)`|(?<![\w./-])(--\w[\w-]*+|[A-Za-z0-9]++_\w++|\w++\(\)|[a-z]{2,}+[A-Z][a-z]\w++"
    r"|[A-Z]\w*+\.(?!(?:js|io|ts|md|sh|NET)\b)[a-z]\w++)"
)
_SUBJECT_END = re.compile(
    r"(?<![\w`-])(?:for|in|into|inside|on|to|of|from|at|as|with|that|which|when|after|before|by"
    r"|per|over|beside|under|against|and) "
)
_MEANS = re.compile(
    r" (?:in|into|to|with|on|onto|via|through|using) (?:an? )?(\S++(?: \S++)?)"
    r"|^\w{1,20}ing (?:up |an? )?([A-Z]\w*+|\S++$)"
)
_EMPLOYING = ("with", "via", "through", "using", "use", "calling", "call")
_EXTENT = (" for each ", " for every ")
_OBJECTS = (" the ", " a ", " an ", " it ", " them ", " every ", " all ", " each ", " its ")
_TOKEN = re.compile(r"--\w[\w-]*+|\w++|[^\w\s\"']")
_GAP = re.compile(r"\.\.\.|\u2026|<\w++>|[(),\[\]{}]")


_TAKING_AWAY = stem_all(
    "no not never drop remove delete skip omit disable stop avoid ignore exclude strip revert "
    "deprecate uninstall forbid ban reject refuse"
)
_UPKEEP = stem_all(
    "pin unpin bump upgrade downgrade update patch fork vendor mock rename leave fix"
)
_BRINGING_IN = stem_all(
    "add use adopt introduce raise throw return accept expose offer provide create install import "
    "switch migrate depend bring pull"
)


class Quote(NamedTuple):
    """A piece of code that an alternative quotes, and its role in the phrase."""

    text: str
    fragments: list[str]
    """To be found in this order in code that `space_tokens` has spaced."""
    words: list[Word]
    is_subject: bool
    is_means: bool
    """The alternative is to use it: "polling with X", "calling X"."""
    is_place: bool
    """The alternative is to put something there: "storing tokens in X"."""

    @property
    def is_compound(self) -> bool:
        return len(self.words) > 1 or any(word.parts for word in self.words)

    @property
    def has_name(self) -> bool:
        return any(map(is_distinctive_word, self.words))

    @property
    def is_flag(self) -> bool:
        return self.text.startswith("--")


class Alternative(NamedTuple):
    """What code would have to hold to revive an alternative."""

    words: list[Word]
    names: set[str]
    """The terms of words that are written as proper names."""
    subject: set[str]
    """The terms of the thing itself. Empty where the alternative is something done to a thing."""
    means: set[str]
    """The terms of what it is done with: Y, in "storing X in Y" and "running Y"."""
    quotes: list[Quote]
    spellings: dict[str, list[Word]]
    """How a package could spell a word or two neighbours."""
    is_partial: bool
    """Only a part or an extent of the subject is ruled out: "X's parser", "X for every edit"."""


def parse_alternative(alternative: str) -> Alternative | None:
    """Parse an alternative. Return None for a removal or upkeep, which added code cannot revive."""
    text, masked = _cut_to_proposed(alternative)
    written = [word for word in words(text) if word.text.lower() not in ("just", "simply")]
    if not written:
        return None
    first = written[0]
    is_verb = masked.startswith(f"{first.text} ")
    if is_verb and (first.term in _TAKING_AWAY or first.term in _UPKEEP):
        return None
    start = 0
    if is_verb and first.term in _BRINGING_IN:
        start = len(first.text) + (4 if text.startswith((" to ", " on "), len(first.text)) else 1)
        written = written[1:]
    is_action = not start and _is_action(masked)
    end = found.start() if (found := _SUBJECT_END.search(masked, start)) else len(text)
    end = 0 if is_action else end
    significant = list({word.term: word for word in written if word.term not in FILLER}.values())
    return Alternative(
        significant,
        {word.term for word in significant if _is_name(word, is_action and word is first)},
        {word.term for word in words(text[start:end])},
        {word.term for found in _MEANS.findall(text) for word in words("".join(found))},
        [quote for found in _QUOTE.finditer(text) for quote in _spell_quote(found, end)],
        _spell_packages(significant),
        "'s " in text[start:end] or text.startswith(_EXTENT, end - 1),
    )


def find_quoted_terms(alternative: str) -> set[str]:
    """Find the first term of each quote, far more cheaply than `parse_alternative`."""
    if not _QUOTE.search(alternative):
        return set()
    quotes = (found[1] or found[2] for found in _QUOTE.finditer(_cut_to_proposed(alternative)[0]))
    return {word.term for quote in quotes for word in islice(words(quote), 1)}


def space_tokens(code: str) -> str:
    """Put one space around each token, so that layout and quotation marks do not matter."""
    return f" {' '.join(_TOKEN.findall(code))} "


def is_distinctive_word(word: Word) -> bool:
    """Whether a word is neither everyday, filler, a number nor a single letter."""
    is_fragment = word.term.isascii() and (len(word.term) < 2 or word.term[0].isdigit())
    return word.term not in EVERYDAY and word.term not in FILLER and not is_fragment


def _cut_to_proposed(alternative: str) -> tuple[str, str]:
    """Return the text without what it gives up, and a copy with its quotes masked."""
    text = alternative[:_LONGEST_ALTERNATIVE]
    if swap := _SWAP.match(text):
        text = text[swap.end() :]
    masked = _QUOTE.sub(lambda quote: "`" * len(quote[0]), text)
    if tail := _TAIL.search(masked):
        text = text[: tail.start()]
    return text, masked


def _is_action(text: str) -> bool:
    first = text.partition(" ")[0]
    return first.endswith("ing") or text.startswith(_OBJECTS, len(first))


def _is_name(word: Word, is_verb: bool) -> bool:
    return not is_verb and word.text != word.text.lower() and is_distinctive_word(word)


def _spell_quote(found: re.Match[str], subject_end: int) -> Iterator[Quote]:
    """Yield a quote in each way that code may spell it."""
    text, before = found[1] or found[2], found.string[: found.start()].lower()
    fragments = [space_tokens(piece) for piece in _GAP.split(text) if _TOKEN.search(piece)]
    fragments = fragments or [
        space_tokens(text.rstrip(">"))
    ]  # Alone, `<iframe>` is no placeholder.
    lead = next((word for word in reversed(before.split()) if word not in ("a", "an")), "")
    is_subject = found.start() < subject_end
    quote = Quote(text, fragments, list(words(text)), is_subject, lead in _EMPLOYING, lead == "in")
    yield quote
    if quote.is_flag:  # Many option parsers add the dashes themselves.
        yield quote._replace(fragments=[space_tokens(text[2:])], is_means=False, is_place=False)
    name, _, parameters = text.partition("(")
    if parameters[1:] and ":" not in text and ">" not in text and _QUOTE.fullmatch(name):
        # Its parameters may be named otherwise.
        yield quote._replace(fragments=[space_tokens(name)])


def _spell_packages(written: list[Word]) -> dict[str, list[Word]]:
    runs = (written[start : start + size] for size in (1, 2, 3) for start in range(len(written)))
    found = {"".join(word.text for word in run).lower().replace("_", ""): run for run in runs}
    return {re.sub("(?:db|ql|js)$", "", name): run for name, run in found.items()} | found
