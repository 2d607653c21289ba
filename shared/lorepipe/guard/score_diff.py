"""Scores a diff against rulings, by the packages, quoted code and words that it adds."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from lorepipe.english.lexicon import CONSTRUCTS, EVERYDAY, FILLER
from lorepipe.english.terms import Word, stem, terms, words
from lorepipe.git.patch import FilePatch
from lorepipe.guard.added_code import CodeChange, CodeLine, calls, introduces, read_change
from lorepipe.guard.alternative import (
    Alternative,
    Quote,
    find_quoted_terms,
    is_distinctive_word,
    parse_alternative,
)
from lorepipe.guard.packages import is_standard
from lorepipe.guard.rulebook import THRESHOLD, Rulebook, RulingHit
from lorepipe.protocol.records import RuledOut

_RARE = 5  # A word in more alternatives and reasons than this is common in this project.
_WEAK = 0.45  # Keeps what may be chance under the threshold.
_MANY = 4  # Words that are seldom side by side by chance, however common each is.
_EVERYDAY_WEIGHT = 0.4
_DISTANT = 0.6  # What is left of a score where the record is about other files.
_UNSEEN_RULINGS = 20  # Keeps a word that two of three rulings share from looking common.
_LITTLE, _MOST = 0.25, 0.8  # How much of an alternative strong and weak evidence must cover.
_LONGEST_QUOTATION = 160

_Weights = dict[Word, float]


class Parameters(NamedTuple):
    """The weights that bench/guard_diffs.py tunes."""

    name_weight: float = 4
    """How many other words a proper name is worth."""
    coverage: float = 0.8
    """The share of an alternative's weight that neighbouring lines must say."""


class _Evidence(NamedTuple):
    score: float
    place: CodeLine
    signal: str
    counts_anywhere: bool = False


SHIPPED = Parameters()


def find_hits(
    files: Sequence[FilePatch], book: Rulebook, floor: float, parameters: Parameters = SHIPPED
) -> Iterator[RulingHit]:
    """Yield the rulings that one commit's files score at least `floor` on, at the strongest line.

    A very large change may yield a ruling more than once.
    """
    for change in read_change(files):
        weigh = cache(_Scorer(change, book, parameters).evidence)
        for ruling in _Prefilter(change, book).rulings(floor):
            found = [each for each in weigh(ruling.alternative) if each.score >= floor]
            if found:
                yield _as_hit(ruling, found)


class _Prefilter:
    """Picks the rulings worth scoring, from the terms of the whole change."""

    def __init__(self, change: CodeChange, book: Rulebook) -> None:
        self._change, self._book = change, book
        self._present = change.lines_with.keys() - FILLER
        self._new = change.new_terms - FILLER
        in_paths = map(terms, {line.path for line in change.added})
        self._sayable = self._present.union(*in_paths)
        self._may_start_package = cache(partial(_starts_package, change.packages))

    def rulings(self, floor: float) -> list[RuledOut]:
        """Find the rulings that may score `floor`: a superset of what `_Scorer` would accept."""
        names = {name + end for name in self._change.packages for end in ("", "db", "ql", "js")}
        names |= {
            term for found in self._change.packages.values() for term in terms(found[0][0].name)
        }
        frequencies = self._book.frequencies(self._new - EVERYDAY)
        keys = {term for term, frequency in frequencies.items() if sum(frequency) <= _RARE}
        keys |= {*names, *map(stem, names)}
        if floor <= _WEAK:
            return self._book.holding(keys | self._new)
        found = [
            *self._book.holding(keys),
            *filter(self._has_words_together, self._book.holding(self._present, at_least=_MANY)),
            *filter(self._may_be_spelled, self._book.quoting(self._new)),
        ]
        return list(dict.fromkeys(found))

    def _has_words_together(self, ruling: RuledOut) -> bool:
        """Whether the ruling's words, one of them new, are on neighbouring lines."""
        found_words = self._present.intersection(ruling.terms.split())
        return not self._new.isdisjoint(found_words) and self._change.are_together(found_words)

    def _may_be_spelled(self, ruling: RuledOut) -> bool:
        """Whether the change may hold the ruling's quote, its package or many of its words."""
        if len(self._sayable.intersection(ruling.terms.split())) >= _MANY:
            return True
        if not self._change.lines_with.keys().isdisjoint(find_quoted_terms(ruling.alternative)):
            return True
        return bool(self._change.packages) and any(
            map(self._may_start_package, words(ruling.alternative))
        )


def _starts_package(names: Collection[str], word: Word) -> bool:
    text = word.text.lower().replace("_", "")
    return any(name.startswith(text) or text.startswith(name) for name in names)


def _as_hit(ruling: RuledOut, found: list[_Evidence]) -> RulingHit:
    best = max(found, key=lambda each: (each.counts_anywhere and each.score >= THRESHOLD, each[0]))
    return RulingHit(
        ruling=ruling,
        score=best.score,
        distant_score=None if best.counts_anywhere else best.score * _DISTANT,
        signals=[best.signal, f"line: {best.place.written[:_LONGEST_QUOTATION]}"],
        path=best.place.path or None,
        line=best.place.line,
    )


def _scale(share: float, cut: float) -> float:
    """Turn a share into a score, so that `cut` becomes the threshold."""
    if share < cut:
        return THRESHOLD * share / cut
    return min(THRESHOLD + (1 - THRESHOLD) * (share - cut) / (1 - cut), 1.0)


def _share(found_words: list[Word], weights: _Weights) -> float:
    return sum(map(weights.__getitem__, found_words)) / sum(weights.values()) if weights else 1.0


class _Scorer:
    """Scores one change against alternatives."""

    def __init__(self, change: CodeChange, book: Rulebook, parameters: Parameters) -> None:
        self._change, self._book, self._parameters = change, book, parameters
        self._new = change.new_terms - FILLER
        self._terms_of_path = cache(terms)

    def evidence(self, alternative: str) -> list[_Evidence]:
        if not (wanted := parse_alternative(alternative)) or not wanted.words:
            return []
        weights = {word: self._weight(word, wanted) for word in wanted.words}
        return [
            *self._score_packages(wanted, weights),
            *(found for quote in wanted.quotes for found in self._score_quote(quote, weights)),
            *self._score_words(wanted, weights),
        ]

    def _score_packages(self, wanted: Alternative, weights: _Weights) -> Iterator[_Evidence]:
        for spelling in sorted(wanted.spellings.keys() & self._change.packages.keys()):
            run = wanted.spellings[spelling]
            term = run[0].term
            is_all = wanted.subject - FILLER == {word.term for word in run}
            is_significant = len(run) > 1 or is_distinctive_word(run[0]) or term in wanted.names
            is_named = is_significant and (is_all or self._is_product(term, wanted))
            is_central = term in wanted.subject or term in wanted.means
            rest = sum(weight for word, weight in weights.items() if word not in run)
            share = self._parameters.name_weight / (self._parameters.name_weight + rest)
            for package, is_whole in self._change.packages[spelling]:
                # The language's own modules are imported everywhere, for every purpose.
                is_added = not is_standard(package.place.path, package.name)
                if not (is_added or (is_all and is_whole)):
                    continue
                if is_named or (is_whole and (is_significant or is_all)):
                    # An alternative may only mention what the project imports every day.
                    is_sure = is_central and (
                        package.is_declared or is_named or self._is_rare(term)
                    )
                    score = _scale(share, _LITTLE if is_sure else _MOST)
                    score *= _WEAK if wanted.is_partial else 1
                    verb = "depends on" if package.is_declared else "imports"
                    signal = f"{verb} {package.name}: {' '.join(word.text for word in run)}"
                    yield _Evidence(score, package.place, signal, counts_anywhere=is_added)

    def _score_quote(self, quote: Quote, weights: _Weights) -> Iterator[_Evidence]:
        if not quote.words or (term := quote.words[0].term) not in self._change.lines_with:
            return
        if self._change.removes(term, quote.fragments):
            return
        others = {word: weight for word, weight in weights.items() if word not in quote.words}
        for position in self._change.lines_holding(term, quote.fragments):
            place = self._change.added[position]
            if quote.is_subject and introduces(place.code, quote.text):
                score = self._score_definition(quote, position, others)
            elif quote.is_flag and quote.text not in place.code:
                continue
            else:
                score = self._score_use(quote, position, others)
            yield _Evidence(score, place, f"code: {quote.text}")

    def _score_definition(self, quote: Quote, position: int, others: _Weights) -> float:
        if quote.is_compound:
            others = {word: value for word, value in others.items() if word.term not in CONSTRUCTS}
        share = _share(self._words_near(position, others), others)
        is_exact = quote.is_compound and (quote.has_name or "=" in quote.text)
        is_rare_flag = quote.is_flag and self._is_rare(quote.words[0].term)
        if len(quote.words) > 2 or is_exact or is_rare_flag:
            return _scale(_MOST + (1 - _MOST) * share, THRESHOLD)
        return _scale(share, _LITTLE if quote.is_compound else _MOST)

    def _score_use(self, quote: Quote, position: int, others: _Weights) -> float:
        """Score a quoted name that is only used, and so may have been in the project all along."""
        found_words = self._words_near(position, others)
        share = _share(found_words, others)
        if quote.has_name and not quote.is_flag and self._is_rare(quote.words[-1].term):
            # A common function is called for many purposes, so the purpose must show too.
            if (
                found_words
                and quote.is_means
                and calls(self._change.added[position].code, quote.text)
            ):
                return _scale(_MOST + (1 - _MOST) * share, _MOST)
            if quote.is_place and quote.is_compound:
                return _scale(share, _LITTLE)
        return _scale(share, _MOST) * (1 if quote.is_compound or others else _WEAK)

    def _score_words(self, wanted: Alternative, weights: _Weights) -> Iterator[_Evidence]:
        """Score the lines around the alternative's heaviest new word."""
        if not (new := [word for word in weights if word.term in self._new]):
            return
        anchor = max(new, key=weights.__getitem__)
        heaviest_first = sorted(weights, key=weights.__getitem__, reverse=True)
        position = self._change.find_best_line(anchor.term, (word.term for word in heaviest_first))
        found_words = self._words_near(position, weights)
        score = _scale(_share(found_words, weights), self._parameters.coverage)
        if not self._is_beyond_chance(anchor, found_words, wanted):
            score *= _WEAK
        signal = "words: " + ", ".join(word.text for word in found_words)
        yield _Evidence(score, self._change.added[position], signal)

    def _is_beyond_chance(self, anchor: Word, found_words: list[Word], wanted: Alternative) -> bool:
        # Quoted code means that code. Its words in another shape are often the chosen design.
        if any(quote.is_subject for quote in wanted.quotes) or not is_distinctive_word(anchor):
            return False
        if wanted.is_partial:
            return len(found_words) >= _MANY
        if self._is_product(anchor.term, wanted):
            return anchor.term in wanted.subject or len(found_words) >= min(len(wanted.words), 3)
        # Code names the things that an action is done to, whichever way it treats them.
        is_thing = anchor.term in wanted.subject and self._is_rare(anchor.term)
        needed = min(len(wanted.words), 3) if is_thing else max(len(wanted.words), _MANY)
        return len(found_words) >= needed

    def _is_product(self, term: str, wanted: Alternative) -> bool:
        is_central = term in wanted.subject or term in wanted.means
        return is_central and term in wanted.names and self._is_rare(term)

    def _words_near(self, position: int, wanted: _Weights) -> list[Word]:
        is_near = self._change.is_near
        in_path = self._terms_of_path(self._change.added[position].path)
        return [word for word in wanted if is_near(word.term, position) or word.term in in_path]

    def _weight(self, word: Word, wanted: Alternative) -> float:
        total = self._book.size + _UNSEEN_RULINGS
        rarity = math.log(total / max(self._book.frequency(word.term).alternatives, 1), total)
        if self._is_product(word.term, wanted):
            return rarity * self._parameters.name_weight
        return rarity * (1 if is_distinctive_word(word) else _EVERYDAY_WEIGHT)

    def _is_rare(self, term: str) -> bool:
        return sum(self._book.frequency(term)) <= _RARE
