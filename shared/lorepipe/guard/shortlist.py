"""The rulings worth reading closely, judged by the terms of a whole change."""

from functools import cache

from lorepipe.guard.additions import Change
from lorepipe.guard.lexicon import EVERYDAY, FILLER
from lorepipe.guard.rulebook import Rulebook
from lorepipe.guard.wanted import quoted_terms
from lorepipe.protocol.rulings import Ruling
from lorepipe.protocol.words import Word, stem, terms, words

HOUSEHOLD = 5  # A word in more alternatives and reasons than this is the project's own.
WEAK = 0.45  # Keeps what may be chance under the threshold.
MANY = 4  # Words that are seldom side by side by chance, however common each is.


class Shortlist:
    def __init__(self, change: Change, book: Rulebook) -> None:
        self._change, self._book = change, book
        self._present = change.lines_with.keys() - FILLER
        self._new = self._present - change.old_terms
        in_paths = map(terms, {line.path for line in change.added})
        self._sayable = self._present.union(*in_paths)
        self._may_start_package = cache(self._starts_package)

    def rulings(self, floor: float) -> list[Ruling]:
        """Those that may score `floor`. Whatever diffs.py learns to score must get past this."""
        names = {name + end for name in self._change.packages for end in ("", "db", "ql", "js")}
        names |= {
            term for found in self._change.packages.values() for term in terms(found[0][0].name)
        }
        frequencies = self._book.frequencies(self._new - EVERYDAY)
        keys = {term for term, frequency in frequencies.items() if sum(frequency) <= HOUSEHOLD}
        keys |= {*names, *map(stem, names)}
        if floor <= WEAK:
            return self._book.holding(keys | self._new)
        found = [
            *self._book.holding(keys),
            *filter(self._stands_together, self._book.holding(self._present, at_least=MANY)),
            *filter(self._may_be_spelled, self._book.quoting(self._new)),
        ]
        return list(dict.fromkeys(found))

    def _stands_together(self, ruling: Ruling) -> bool:
        """Common words count only where all of them stand together."""
        said = self._present.intersection(ruling.terms.split())
        return not self._new.isdisjoint(said) and self._change.meet(said)

    def _may_be_spelled(self, ruling: Ruling) -> bool:
        """With no rare word said, it takes a quote, many words or a package's name to score."""
        if len(self._sayable.intersection(ruling.terms.split())) >= MANY:
            return True
        if not self._change.lines_with.keys().isdisjoint(quoted_terms(ruling.alternative)):
            return True
        return bool(self._change.packages) and any(
            map(self._may_start_package, words(ruling.alternative))
        )

    def _starts_package(self, word: Word) -> bool:
        text = word.text.lower().replace("_", "")
        return any(name.startswith(text) or text.startswith(name) for name in self._change.packages)
