"""The rulings that a proposal is checked against, and how rare each word is among them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from operator import add
from typing import NamedTuple, TypeVar

from msgspec import Struct

from lorepipe.history.memory import Memory
from lorepipe.history.query import regrade
from lorepipe.history.rulings import Concordance, may_quote
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.keys import split_ruling
from lorepipe.protocol.records import RuledOut, list_rulings
from lorepipe.protocol.screen import shown
from lorepipe.wire import Record, Ruling

Found = TypeVar("Found", bound=Ruling)

THRESHOLD = 0.5
"""Scores run from 0 to 1, and every scorer is scaled so that this is its best cut."""
_MOST_CACHED = 1 << 14


class Frequency(NamedTuple):
    """How many of a rulebook's alternatives hold a term, and how many of its reasons."""

    alternatives: int
    reasons: int


class RulingHit(Struct, kw_only=True):
    """What a scorer found: a ruling, how strongly the proposal revives it, and where."""

    ruling: RuledOut
    score: float
    signals: list[str]
    distant_score: float | None = None
    """The score instead, if the ruling's record turns out to be about none of the touched files."""
    path: str | None = None
    line: int | None = None

    def as_line(self, kind: type[Found], record: Record, commit: str | None) -> Found:
        """Return the hit as a match or a candidate, given its ruling's record."""
        # The index also holds reasons from declarations that the screened record does not include.
        rulings = map(split_ruling, record.values("Ruled-out"))
        reasons = [why for what, why in rulings if what == self.ruling.alternative]
        return kind(
            record_id=record.ref,
            sha=record.sha,
            alternative=self.ruling.alternative,
            reason=self.ruling.reason if self.ruling.reason in reasons else reasons[0],
            score=round(self.score, 3),
            signals=[shown(signal) for signal in self.signals],
            trust=record.trust,
            path=self.path and shown(self.path),
            line=self.line,
            commit=commit,
            origin=record.origin,
        )


class Rulebook:
    """A set of rulings, searchable by term.

    Folding a record costs more than scoring its rulings, so records are fetched only for hits.
    """

    def __init__(
        self,
        rulings: Iterable[RuledOut],
        fetch: Callable[[Collection[str]], Sequence[Record]],
        *,
        background: Iterable[RuledOut] = (),
        forbidding: Collection[str] = (),
    ) -> None:
        """Hold `rulings`. The `background` ones cannot match, but count in word frequencies."""
        self._own = {(ruling.ref, ruling.alternative): ruling for ruling in rulings}
        self._background = {(ruling.ref, ruling.alternative): ruling for ruling in background}
        self.withheld: set[str] = set()
        """The refs of blocked records that were asked for."""
        self._fetch = fetch
        self._forbidding = forbidding

    @classmethod
    def of_memory(cls, memory: Memory) -> "Rulebook":
        """Open all of a repository's rulings."""
        return _IndexedRulebook(memory)

    @classmethod
    def of_records(cls, records: Sequence[Record], memory: Memory | None = None) -> "Rulebook":
        """Hold only these records' rulings, with word frequencies from all of `memory`'s."""
        background = memory.rulings() if memory else []
        stemmed = {(r.ref, r.alternative, r.reason): r for r in background}
        rulings: list[RuledOut] = []
        for record in records:
            keys = [(record.ref, *split_ruling(value)) for value in record.values("Ruled-out")]
            if all(key in stemmed for key in keys):
                rulings += (stemmed[key] for key in keys)
            else:
                rulings += list_rulings(record.ref, record.trailers)

        def fetch(refs: Collection[str]) -> list[Record]:
            return regrade([record for record in records if record.ref in refs], memory)

        return cls(
            rulings,
            fetch,
            background=background,
            forbidding={record.ref for record in records if record.values("X-Forbid")},
        )

    @cached_property
    def rulings(self) -> list[RuledOut]:
        """Every ruling that can match. Reading them all is slow in a long history."""
        return list(self._own.values())

    @cached_property
    def count(self) -> int:
        """The number of rulings that can match."""
        return len(self._own)

    @cached_property
    def corpus(self) -> list[RuledOut]:
        """The rulings that word frequencies are counted over."""
        return list((self._background | self._own).values())

    @cached_property
    def size(self) -> int:
        """The number of rulings in the corpus."""
        return len(self.corpus)

    def frequency(self, term: str) -> Frequency:
        alternatives, reasons = self._counts
        return Frequency(alternatives[term], reasons[term])

    def frequencies(self, terms: Collection[str]) -> dict[str, Frequency]:
        return {term: self.frequency(term) for term in terms}

    def of_refs(self, refs: Collection[str]) -> list[RuledOut]:
        return [ruling for ruling in self.rulings if ruling.ref in refs]

    def holding(self, terms: Collection[str], at_least: int = 1) -> list[RuledOut]:
        """Find the rulings whose alternatives hold `at_least` so many of `terms`."""
        held = Counter(ruling for term in terms for ruling in self._by_term.get(term, ()))
        return [ruling for ruling, count in held.items() if count >= at_least]

    def quoting(self, terms: Collection[str]) -> list[RuledOut]:
        """Find the rulings whose alternatives hold one of `terms` and may quote code."""
        return [ruling for ruling in self.holding(terms) if may_quote(ruling.alternative)]

    def records(self, rulings: Collection[RuledOut]) -> dict[RuledOut, Record]:
        """Map each ruling to its record, if that is in force and may be quoted."""
        holders: dict[tuple[str, str], Record] = {}
        for record in self.fetch({ruling.ref for ruling in rulings}):
            for value in record.values("Ruled-out"):
                holders.setdefault((record.ref, split_ruling(value)[0]), record)
        return {r: holders[key] for r in rulings if (key := (r.ref, r.alternative)) in holders}

    def fetch(self, refs: Collection[str]) -> list[Record]:
        """Fetch those of these records that are in force and may be quoted."""
        records = list(filter(in_force, self._fetch(refs))) if refs else []
        self.withheld |= {r.ref for r in records if r.trust == "blocked" or "collision" in r.flags}
        return [record for record in records if record.ref not in self.withheld]

    def forbidding(self) -> list[Record]:
        """Fetch the records in force that set tripwires."""
        return self.fetch(self._forbidding)

    @cached_property
    def _counts(self) -> tuple[Counter[str], Counter[str]]:
        alternatives = " ".join([ruling.terms for ruling in self.corpus])
        reasons = " ".join([ruling.reason_terms for ruling in self.corpus])
        return Counter(alternatives.split()), Counter(reasons.split())

    @cached_property
    def _by_term(self) -> dict[str, list[RuledOut]]:
        found = defaultdict(list)
        for ruling in self.rulings:
            for term in ruling.terms.split():
                found[term].append(ruling)
        return dict(found)


class _IndexedRulebook(Rulebook):
    """All of a memory's rulings. The written ones stay in the index until they are asked for."""

    def __init__(self, memory: Memory) -> None:
        super().__init__([], memory.by_refs, forbidding=memory.refs_with("X-Forbid"))
        self._memory = memory
        self._frequencies: dict[str, Frequency] = {}
        mined = (one for r in memory.mined() for one in list_rulings(r.ref, r.trailers))
        self._mined = Rulebook(mined, memory.by_refs)
        written = memory.ask(lambda view: view.concordance.count())
        self.size = self.count = written + self._mined.count

    @cached_property
    def rulings(self) -> list[RuledOut]:
        return self._read(Concordance.rulings) + self._mined.rulings

    @cached_property
    def corpus(self) -> list[RuledOut]:
        return self.rulings

    def frequency(self, term: str) -> Frequency:
        return self._frequencies.get(term) or self.frequencies([term])[term]

    def frequencies(self, terms: Collection[str]) -> dict[str, Frequency]:
        if len(self._frequencies) > _MOST_CACHED:
            self._frequencies = {}
        if new := [term for term in terms if term not in self._frequencies]:
            counted = self._memory.ask(lambda view: view.concordance.frequencies(new))
            for term, written in counted.items():
                self._frequencies[term] = Frequency(*map(add, written, self._mined.frequency(term)))
        return {term: self._frequencies[term] for term in terms}

    def of_refs(self, refs: Collection[str]) -> list[RuledOut]:
        return self._read(lambda index: index.of_refs(refs)) + self._mined.of_refs(refs)

    def holding(self, terms: Collection[str], at_least: int = 1) -> list[RuledOut]:
        written = self._read(lambda index: index.holding(terms, at_least))
        return written + self._mined.holding(terms, at_least)

    def quoting(self, terms: Collection[str]) -> list[RuledOut]:
        return self._read(lambda index: index.quoting(terms)) + self._mined.quoting(terms)

    def _read(self, question: Callable[[Concordance], list[RuledOut]]) -> list[RuledOut]:
        """Query the index, reusing rulings already read, since they compare by identity."""
        found = self._memory.ask(lambda view: question(view.concordance))
        return [self._own.setdefault((one.ref, one.alternative), one) for one in found]
