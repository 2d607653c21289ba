"""Which rulings a change revives: by a package that it brings in, code quoted, or words used."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from lorepipe.git.patch import FilePatch
from lorepipe.guard.additions import Addition, Change
from lorepipe.guard.hit import THRESHOLD, Hit
from lorepipe.guard.lexicon import EVERYDAY, FILLER
from lorepipe.guard.rulebook import Rulebook
from lorepipe.guard.wanted import Quote, Wanted, is_distinctive, spaced, wanted_by
from lorepipe.protocol.rulings import Ruling
from lorepipe.protocol.words import Word, stem, terms


class Parameters(NamedTuple):
    """bench/guard_diffs.py chooses these."""

    name_weight: float = 3
    """How many other words a proper name is worth."""
    coverage: float = 0.75
    """The share of an alternative's weight that neighbouring lines must say."""


SHIPPED = Parameters()
_EVERYDAY_WEIGHT = 0.4
_DISTANT = 0.6  # What is left of a score where the record is about other files.
_HOUSEHOLD = 5  # A word in more alternatives and reasons than this is the project's own.
_UNSEEN_RULINGS = 20  # Keeps a word that two of three rulings share from looking common.
_LONGEST_QUOTATION = 160


class _Evidence(NamedTuple):
    score: float
    place: Addition
    signal: str
    counts_anywhere: bool = False


def hits(
    files: Sequence[FilePatch], book: Rulebook, floor: float, parameters: Parameters = SHIPPED
) -> Iterator[Hit]:
    """Each ruling that scores at least `floor`, once for each commit, at its strongest line."""
    for commit, change in _changes(files):
        if not change.added and not change.packages:
            continue
        scorer = _Scorer(change, book, parameters)
        weigh = cache(scorer.evidence)
        for ruling in scorer.survivors(floor):
            found = [each for each in weigh(ruling.alternative) if each.score >= floor]
            if found:
                yield _as_hit(ruling, found, commit)


def evidence_text(files: Sequence[FilePatch]) -> str:
    """The added code that counts as evidence, a line each."""
    return "\n".join(line.code for _, change in _changes(files) for line in change.added)


def _changes(files: Sequence[FilePatch]) -> Iterator[tuple[str | None, Change]]:
    by_commit = defaultdict(list)
    for file in files:
        by_commit[file.commit].append(file)
    return ((commit, Change(own)) for commit, own in by_commit.items())


def _as_hit(ruling: Ruling, found: list[_Evidence], commit: str | None) -> Hit:
    best = max(found, key=lambda each: (each.counts_anywhere and each.score >= THRESHOLD, each[0]))
    return Hit(
        ruling=ruling,
        score=best.score,
        distant_score=None if best.counts_anywhere else best.score * _DISTANT,
        signals=[best.signal, f"line: {best.place.written[:_LONGEST_QUOTATION]}"],
        path=best.place.path or None,
        line=best.place.line,
        commit=commit,
    )


def _scaled(share: float, cut: float) -> float:
    """A share as a score, so that `cut` becomes the threshold."""
    if share < cut:
        return THRESHOLD * share / cut
    return min(THRESHOLD + (1 - THRESHOLD) * (share - cut) / (1 - cut), 1.0)


class _Scorer:
    def __init__(self, change: Change, book: Rulebook, parameters: Parameters) -> None:
        self._change, self._book, self._parameters = change, book, parameters
        self._new = change.lines_with.keys() - change.old_terms - FILLER
        self._terms_of_path = cache(terms)

    def survivors(self, floor: float) -> Iterator[Ruling]:
        """Those worth reading closely, judged by the terms of the whole change."""
        names = {name + end for name in self._change.packages for end in ("", "db", "ql", "js")}
        names |= {
            term for found in self._change.packages.values() for term in terms(found[0][0].name)
        }
        keys = {term for term in self._new - EVERYDAY if self._is_rare(term)}
        keys |= {*names, *map(stem, names)}
        present = self._change.lines_with.keys() | FILLER
        share = self._parameters.coverage * min(floor / THRESHOLD, 1)
        for ruling in self._book.rulings:
            said = ruling.terms.split()
            if not keys.isdisjoint(said):
                yield ruling
            elif not self._new.isdisjoint(said):
                quotes = any(map(ruling.alternative.__contains__, ("`", "--", "_")))
                if quotes or len(present.intersection(said)) > share * len(said):
                    yield ruling

    def evidence(self, alternative: str) -> list[_Evidence]:
        if not (wanted := wanted_by(alternative)) or not wanted.words:
            return []
        weights = {word: self._weight(word, wanted) for word in wanted.words}
        return [
            *self._packages(wanted, weights),
            *(found for quote in wanted.quotes for found in self._quoted(quote, weights)),
            *self._worded(wanted, weights),
        ]

    def _packages(self, wanted: Wanted, weights: dict[Word, float]) -> Iterator[_Evidence]:
        for spelling in sorted(wanted.spellings.keys() & self._change.packages.keys()):
            run = wanted.spellings[spelling]
            is_name = any(word.term in wanted.names for word in run)
            is_subject = run[0].term in wanted.subject
            is_all = wanted.subject - FILLER == {word.term for word in run}
            rest = sum(weight for word, weight in weights.items() if word not in run)
            share = self._parameters.name_weight / (self._parameters.name_weight + rest)
            for package, is_whole in self._change.packages[spelling]:
                is_telling = len(run) > 1 or is_distinctive(run[0])
                if not (
                    is_name or (is_whole and (is_telling or is_all)) or (is_telling and is_all)
                ):
                    continue
                # A long alternative may only mention what the project imports every day.
                cut = 0.25 if package.is_declared or (is_subject and is_whole) else 0.6
                verb = "depends on" if package.is_declared else "imports"
                signal = f"{verb} {package.name}: {' '.join(word.text for word in run)}"
                yield _Evidence(_scaled(share, cut), package.place, signal, counts_anywhere=True)

    def _quoted(self, quote: Quote, weights: dict[Word, float]) -> Iterator[_Evidence]:
        if not quote.words or _in_order(self._old_code, quote.fragments):
            return
        others = {word: weight for word, weight in weights.items() if word not in quote.words}
        is_compound = len(quote.words) > 1 or bool(quote.words[0].parts) or "--" in quote.text
        is_enough = quote.is_subject and is_compound and any(map(is_distinctive, quote.words))
        cut = 0 if is_enough else 0.4 if quote.is_subject and is_compound else 0.8
        for position in self._change.lines_with.get(quote.words[0].term, ()):
            if quote.fragments[0] not in spaced(self._change.added[position].code):
                continue
            onward = (
                self._change.added[at] for at in self._change.neighbours(position) if at >= position
            )
            if _in_order(spaced(" ".join(line.code for line in onward)), quote.fragments):
                said = self._said_at(position, others)
                share = sum(map(others.__getitem__, said)) / sum(others.values()) if others else 1
                score = _scaled(share, cut) if cut else 0.7 + 0.3 * share
                yield _Evidence(score, self._change.added[position], f"code: {quote.text}")

    def _worded(self, wanted: Wanted, weights: dict[Word, float]) -> Iterator[_Evidence]:
        """Neighbouring lines that say the alternative, its weightiest word being new there."""
        present = [word for word in weights if word.term in self._new]
        if not present:
            return
        anchor = max(present, key=weights.__getitem__)
        said, position = max(
            ((self._said_at(at, weights), at) for at in self._change.lines_with[anchor.term]),
            key=lambda found: sum(map(weights.__getitem__, found[0])),
        )
        share = sum(map(weights.__getitem__, said)) / sum(weights.values())
        score = _scaled(share, self._parameters.coverage)
        is_named = anchor.term in wanted.names and self._is_rare(anchor.term)
        is_chance = len(said) < (2 if any(map(is_distinctive, said)) else 3)
        is_chance = (
            is_chance and not is_named and not (len(weights) == 1 and is_distinctive(anchor))
        )
        # Quoted code means that code. Its words in another shape are often the chosen design.
        if is_chance or any(quote.is_subject for quote in wanted.quotes):
            score *= THRESHOLD * 0.9
        signal = "words: " + ", ".join(word.text for word in said)
        yield _Evidence(score, self._change.added[position], signal)

    def _said_at(self, position: int, wanted: dict[Word, float]) -> list[Word]:
        around = self._change.around
        in_path = self._terms_of_path(self._change.added[position].path)
        return [word for word in wanted if position in around(word.term) or word.term in in_path]

    def _weight(self, word: Word, wanted: Wanted) -> float:
        total = self._book.size + _UNSEEN_RULINGS
        rarity = math.log(total / max(self._book.frequency[word.term], 1), total)
        if word.term in wanted.names and word.term in wanted.subject and self._is_rare(word.term):
            return rarity * self._parameters.name_weight
        return rarity * (1 if is_distinctive(word) else _EVERYDAY_WEIGHT)

    def _is_rare(self, term: str) -> bool:
        return self._book.frequency[term] + self._book.reason_frequency[term] <= _HOUSEHOLD

    @cached_property
    def _old_code(self) -> str:
        return spaced(" ".join(line.code for line in self._change.removed))


def _in_order(code: str, fragments: list[str]) -> bool:
    start = 0
    for fragment in fragments:
        if (start := code.find(fragment, start)) < 0:
            return False
        start += len(fragment) - 1
    return True
