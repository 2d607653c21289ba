"""Is a quote about what its trailer says? Words can show a shared subject, not a shared meaning."""

import re
from collections.abc import Iterable

from lorepipe.guard.lexicon import EVERYDAY, FILLER
from lorepipe.protocol.words import stem, terms, words

_FEWEST_WORDS = 3
_FEWEST_BYTES = 15
_SHORTEST_ROOT = 5
_CHATTER = terms(
    "always aren cannot couldn didn doesn don good great hmm isn like ll need never now ok okay "
    "please re really shouldn sound still sure thank thing think ve very want wasn won yeah yes"
)
# What the stemmer does not join: irregular verbs, and the short forms that people type.
_FORMS = """
show shown; lose lost; break broke broken; write wrote written; build built; send sent; run ran;
keep kept; hide hidden; throw threw thrown; choose chose chosen; repository repo; directory dir;
configuration config; environment env; database db; dependency dep; documentation doc
"""
_PLAIN_FORM = {
    stem(form): stem(group.split()[0]) for group in _FORMS.split(";") for form in group.split()
}
_AMOUNT = r"(?<![\w.,])(\d[\d,_.]{0,20}+)[ -]?([^\W\d]++|%)"


def subject(text: str) -> set[str]:
    found = terms(text) - FILLER - _CHATTER
    return {term for term in found if len(term) > 1}


def is_substantial(quote: str) -> bool:
    count = sum(len(word.parts) or 1 for word in words(quote))
    is_long = count >= _FEWEST_WORDS and len(quote.encode()) >= _FEWEST_BYTES
    return is_long and len(subject(quote)) >= 2


def shares_subject(value: str, quote: str, passage: str) -> bool:
    """One uncommon word is enough. An everyday one needs a second, in the quote or near it."""
    claimed = subject(value)
    shared = _shared(claimed, subject(quote))
    if not shared:
        return False
    if len(claimed) <= 2 or any(map(_is_uncommon, shared)):
        return True
    return len(shared | _shared(claimed, subject(passage))) >= 2


def altered_amount(value: str, quotes: Iterable[str], passages: Iterable[str]) -> str | None:
    """An amount in the value where the quotes count the same unit and give another number."""
    units = {unit for quote in quotes for _, unit in _amounts(quote)}
    said = {_digits(run) for text in passages for run in re.findall(r"\d[\d,_.]*+", text)}
    altered = (n for n, unit in _amounts(value) if unit in units and _digits(n) not in said)
    return next(altered, None)


def _is_uncommon(term: str) -> bool:
    return term not in EVERYDAY and term not in _PLAIN_FORM and not term.isdigit()


def _shared(claimed: set[str], said: set[str]) -> set[str]:
    """A long word inside another counts, for the sake of typing slips and of other languages."""
    said = {_PLAIN_FORM.get(term, term) for term in said}
    roots = [term for term in said if len(term) >= _SHORTEST_ROOT and _is_uncommon(term)]
    return {
        term
        for term in claimed
        if _PLAIN_FORM.get(term, term) in said
        or (len(term) >= _SHORTEST_ROOT and any(term in root or root in term for root in roots))
    }


def _amounts(text: str) -> list[tuple[str, str]]:
    found = re.findall(_AMOUNT, text)
    return [
        (number, unit.casefold().removesuffix("s"))
        for number, unit in found
        if number[-1].isdigit() and (len(unit) == 1 or subject(unit))
    ]


def _digits(number: str) -> str:
    return re.sub(r"[,_]", "", number).rstrip(".")
