"""What an alternative would put into the code: its words, the names among them, and its quotes."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from lorepipe.english.lexicon import EVERYDAY, FILLER
from lorepipe.english.terms import Word, stem, words

_LONGEST_ALTERNATIVE = 400
# What follows these is the thing given up, or the purpose.
_ASIDE = re.compile(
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


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


_TAKING_AWAY = _stems(
    "no not never drop remove delete skip omit disable stop avoid ignore exclude strip revert "
    "deprecate uninstall forbid ban reject refuse"
)
_UPKEEP = _stems("pin unpin bump upgrade downgrade update patch fork vendor mock rename leave fix")
_BRINGING_IN = _stems(
    "add use adopt introduce raise throw return accept expose offer provide create install import "
    "switch migrate depend bring pull"
)


class Quote(NamedTuple):
    text: str
    fragments: list[str]
    """To be found in this order in `spaced` code."""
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
        return any(map(is_distinctive, self.words))

    @property
    def is_flag(self) -> bool:
        return self.text.startswith("--")


class Wanted(NamedTuple):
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


def wanted_by(alternative: str) -> Wanted | None:
    """None if adding code cannot revive the alternative: it is a removal, or upkeep."""
    text, masked = _proposed(alternative)
    said = [word for word in words(text) if word.text.lower() not in ("just", "simply")]
    if not said:
        return None
    first = said[0]
    is_verb = masked.startswith(f"{first.text} ")
    if is_verb and (first.term in _TAKING_AWAY or first.term in _UPKEEP):
        return None
    start = 0
    if is_verb and first.term in _BRINGING_IN:
        start = len(first.text) + (4 if text.startswith((" to ", " on "), len(first.text)) else 1)
        said = said[1:]
    is_action = not start and _is_action(masked)
    end = found.start() if (found := _SUBJECT_END.search(masked, start)) else len(text)
    end = 0 if is_action else end
    telling = list({word.term: word for word in said if word.term not in FILLER}.values())
    return Wanted(
        telling,
        {word.term for word in telling if _is_name(word, is_action and word is first)},
        {word.term for word in words(text[start:end])},
        {word.term for found in _MEANS.findall(text) for word in words("".join(found))},
        [quote for found in _QUOTE.finditer(text) for quote in _quotes(found, end)],
        _spellings(telling),
        "'s " in text[start:end] or text.startswith(_EXTENT, end - 1),
    )


def quoted_terms(alternative: str) -> set[str]:
    """The first term of each quote: far cheaper to find than all that is wanted."""
    if not _QUOTE.search(alternative):
        return set()
    quotes = (found[1] or found[2] for found in _QUOTE.finditer(_proposed(alternative)[0]))
    return {word.term for quote in quotes for word in islice(words(quote), 1)}


def spaced(code: str) -> str:
    """Code with one space around each token, so that layout and quotation marks do not matter."""
    return f" {' '.join(_TOKEN.findall(code))} "


def is_distinctive(word: Word) -> bool:
    is_fragment = word.term.isascii() and (len(word.term) < 2 or word.term[0].isdigit())
    return word.term not in EVERYDAY and word.term not in FILLER and not is_fragment


def _proposed(alternative: str) -> tuple[str, str]:
    """Without what is given up; and the same from its start on, with its quotes masked."""
    text = alternative[:_LONGEST_ALTERNATIVE]
    if swap := _SWAP.match(text):
        text = text[swap.end() :]
    masked = _QUOTE.sub(lambda quote: "`" * len(quote[0]), text)
    if aside := _ASIDE.search(masked):
        text = text[: aside.start()]
    return text, masked


def _is_action(text: str) -> bool:
    first = text.partition(" ")[0]
    return first.endswith("ing") or text.startswith(_OBJECTS, len(first))


def _is_name(word: Word, is_verb: bool) -> bool:
    return not is_verb and word.text != word.text.lower() and is_distinctive(word)


def _quotes(found: re.Match[str], subject_end: int) -> Iterator[Quote]:
    """The quote, in each way that code spells it."""
    text, before = found[1] or found[2], found.string[: found.start()].lower()
    fragments = [spaced(piece) for piece in _GAP.split(text) if _TOKEN.search(piece)]
    lead = next((word for word in reversed(before.split()) if word not in ("a", "an")), "")
    is_subject = found.start() < subject_end
    quote = Quote(text, fragments, list(words(text)), is_subject, lead in _EMPLOYING, lead == "in")
    yield quote
    if quote.is_flag:  # Many option parsers add the dashes themselves.
        yield quote._replace(fragments=[spaced(text[2:])], is_means=False, is_place=False)
    name, _, parameters = text.partition("(")
    if parameters[1:] and ":" not in text and ">" not in text and _QUOTE.fullmatch(name):
        yield quote._replace(fragments=[spaced(name)])  # Its parameters may be named otherwise.


def _spellings(said: list[Word]) -> dict[str, list[Word]]:
    runs = (said[start : start + size] for size in (1, 2, 3) for start in range(len(said)))
    found = {"".join(word.text for word in run).lower().replace("_", ""): run for run in runs}
    return {re.sub("(?:db|ql|js)$", "", name): run for name, run in found.items()} | found
