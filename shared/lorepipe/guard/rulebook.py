"""The rulings that a proposal is held against, and how rare each word is among them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

from lorepipe.history.memory import Memory
from lorepipe.history.piped_records import regrade
from lorepipe.protocol.lifecycle import in_force
from lorepipe.protocol.rulings import Ruling, rulings_in
from lorepipe.protocol.vocabulary import split_ruling
from lorepipe.wire import Record


class Rulebook:
    """Folding a record costs more than scoring its rulings, so that waits until one is hit."""

    def __init__(
        self,
        rulings: Iterable[Ruling],
        fetch: Callable[[Collection[str]], Sequence[Record]],
        *,
        background: Iterable[Ruling] = (),
        forbidding: Collection[str] = (),
    ) -> None:
        """`background` rulings cannot be hit, but count towards how common a word is."""
        own = {(ruling.ref, ruling.alternative): ruling for ruling in rulings}
        self.rulings = list(own.values())
        self._corpus = ({(r.ref, r.alternative): r for r in background} | own).values()
        self.size = len(self._corpus)
        self.withheld: set[str] = set()
        """The refs of blocked records that were asked for."""
        self._fetch = fetch
        self._forbidding = forbidding

    @classmethod
    def of_memory(cls, memory: Memory) -> "Rulebook":
        return cls(memory.rulings(), memory.by_refs, forbidding=memory.refs_with("X-Forbid"))

    @classmethod
    def of_records(cls, records: Sequence[Record], memory: Memory | None = None) -> "Rulebook":
        """Some records alone, judged as they would be among all of `memory`'s."""
        background = memory.rulings() if memory else []
        stemmed = {(r.ref, r.alternative, r.reason): r for r in background}
        rulings: list[Ruling] = []
        for record in records:
            keys = [(record.ref, *split_ruling(value)) for value in record.values("Ruled-out")]
            if all(key in stemmed for key in keys):
                rulings += (stemmed[key] for key in keys)
            else:
                rulings += rulings_in(record.ref, record.trailers)

        def fetch(refs: Collection[str]) -> list[Record]:
            return regrade([record for record in records if record.ref in refs], memory)

        return cls(
            rulings,
            fetch,
            background=background,
            forbidding={record.ref for record in records if record.values("X-Forbid")},
        )

    @cached_property
    def frequency(self) -> Counter[str]:
        """How many of the `size` alternatives hold each term."""
        return Counter(" ".join([ruling.terms for ruling in self._corpus]).split())

    @cached_property
    def reason_frequency(self) -> Counter[str]:
        return Counter(" ".join([ruling.reason_terms for ruling in self._corpus]).split())

    @cached_property
    def by_term(self) -> dict[str, list[Ruling]]:
        found = defaultdict(list)
        for ruling in self.rulings:
            for term in ruling.terms.split():
                found[term].append(ruling)
        return dict(found)

    def records(self, rulings: Collection[Ruling]) -> dict[Ruling, Record]:
        """The record of each ruling that is in force and may be quoted."""
        holders: dict[tuple[str, str], Record] = {}
        for record in self._quotable({ruling.ref for ruling in rulings}):
            for value in record.values("Ruled-out"):
                holders.setdefault((record.ref, split_ruling(value)[0]), record)
        return {r: holders[key] for r in rulings if (key := (r.ref, r.alternative)) in holders}

    def forbidding(self) -> list[Record]:
        """The records in force that set tripwires."""
        return self._quotable(self._forbidding)

    def _quotable(self, refs: Collection[str]) -> list[Record]:
        records = list(filter(in_force, self._fetch(refs))) if refs else []
        self.withheld |= {r.ref for r in records if r.trust == "blocked" or "collision" in r.flags}
        return [record for record in records if record.ref not in self.withheld]
