"""The one verifier: every draft passes here on its way into git, whoever wrote it.

Do the conversation and the diff bear a draft out?

May a draft join the records that the repository already holds?
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lorepipe.capture import drafts as shape
from lorepipe.capture.drafts import CITED_KEYS, Fault, excerpt, reject
from lorepipe.capture.evidence import (
    Proof,
    Search,
    Sighting,
    altered_amount,
    is_substantial,
    needle,
    shares_subject,
    subject,
)
from lorepipe.protocol.keys import ENUMS, REFERENCE_KEYS, split_ruling
from lorepipe.protocol.records import Block, derived_id
from lorepipe.protocol.secrets import mask
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Evidence, Record, Rejection, Trailer

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory


_STEERING_KEYS = ("Warn", "X-Forbid")
"""These tell the next agent what to do, so a fetched page must not be able to plant one."""


class Grounds:
    """What the sources hold of some drafts, after one reading."""

    def __init__(self, drafts: Sequence[Draft], conversation: Conversation, diff: str) -> None:
        cited = [each for draft in drafts for each in draft.evidence]
        names = {name for draft in drafts for t in draft.trailers for name in _names(t)}
        self._proofs = {
            (trailer.value, quotes): Proof(trailer.value, quotes)
            for draft in drafts
            for quotes in [_quotes_of_runs(draft)]
            for trailer in draft.trailers
            if trailer.key == "Verified"
        }
        spoken = Search((each for each in cited if each.source == "transcript"), names)
        for turn in conversation:
            spoken.read_turn(turn)
            for proof in self._proofs.values():
                proof.read_turn(turn)
        changed = Search((each for each in cited if each.source == "diff"), spoken.unmentioned)
        changed.read_diff(diff)
        self._searches = {"transcript": spoken, "diff": changed}
        self._unmentioned = changed.unmentioned

    def faults(self, draft: Draft) -> Iterator[Fault]:
        sighted = []
        for cited in draft.evidence:
            if (sighting := self._sighting(cited)) is None:
                detail = f"the {cited.source} does not hold {excerpt(cited.quote)}"
                yield Fault("evidence-not-found", f"{detail}; quote it word for word")
            elif needle(cited.quote) not in mask(sighting.passage):
                yield Fault("secret", "a quote holds part of a secret; leave it out")
            else:
                sighted.append((cited, sighting))
        for trailer in draft.trailers:
            own = [(cited.quote, seen) for cited, seen in sighted if cited.key == trailer.key]
            if trailer.key == "Verified":
                yield from self._unproven(draft, trailer, own)
            elif trailer.key in CITED_KEYS:
                yield from self._unsupported(trailer, own)

    def located(self, draft: Draft) -> Draft:
        """With each locator saying where its quote really is."""
        sighted = ((cited, self._sighting(cited)) for cited in draft.evidence)
        evidence = [replace(cited, locator=seen.locator) for cited, seen in sighted if seen]
        return replace(draft, evidence=evidence)

    def quotes_person(self, draft: Draft) -> bool:
        return any(
            seen and seen.speaker == "person" for seen in map(self._sighting, draft.evidence)
        )

    def _sighting(self, cited: Evidence) -> Sighting | None:
        return self._searches[cited.source].sighting(cited.quote)

    def _unproven(
        self, draft: Draft, trailer: Trailer, quotes: list[tuple[str, Sighting]]
    ) -> Iterator[Fault]:
        proof = self._proofs[trailer.value, _quotes_of_runs(draft)]
        if lack := proof.lack():
            yield Fault("verified-unsupported", f"{_named(trailer)}: {lack}; use Unverified")
        if any(proof.shows(quote) for quote, _ in quotes):
            yield from _altered(trailer, quotes)
        else:
            yield from self._unsupported(trailer, quotes)

    def _unsupported(self, trailer: Trailer, quotes: list[tuple[str, Sighting]]) -> Iterator[Fault]:
        name = _named(trailer)
        quotes = [(quote, seen) for quote, seen in quotes if is_substantial(quote)]
        if not quotes:
            yield Fault("evidence-trivial", f"{name} rests on too few words; quote a whole clause")
        if trailer.key in ENUMS:
            return
        apt = [(q, seen) for q, seen in quotes if shares_subject(trailer.value, q, seen.passage)]
        if not apt:
            yield Fault("evidence-off-subject", f"no quote is about {name}; cite where it was said")
        if trailer.key in _STEERING_KEYS and all(seen.speaker == "tool" for _, seen in apt):
            detail = f"{name} rests only on a tool's output; quote the person or the agent"
            yield Fault("evidence-tool-only", detail)
        if (names := _names(trailer)) and names <= self._unmentioned:
            detail = f"the alternative in {name} is never mentioned; name it as it was said"
            yield Fault("evidence-off-subject", detail)
        yield from _altered(trailer, quotes)


def _altered(trailer: Trailer, quotes: list[tuple[str, Sighting]]) -> Iterator[Fault]:
    passages = (seen.passage for _, seen in quotes)
    if number := altered_amount(trailer.value, (quote for quote, _ in quotes), passages):
        yield Fault("evidence-differs", f"{_named(trailer)} says {number}, and its quote does not")


def _named(trailer: Trailer) -> str:
    return f"{trailer.key} {excerpt(trailer.value)}"


def _quotes_of_runs(draft: Draft) -> tuple[str, ...]:
    return tuple(cited.quote for cited in draft.evidence if cited.key == "Verified")


def _names(trailer: Trailer) -> set[str]:
    """How the words of a ruled-out alternative begin. The stem of "proxy" is "proxi"."""
    if trailer.key != "Ruled-out":
        return set()
    return {term.rstrip("ie") or term for term in subject(split_ruling(trailer.value)[0])}


class Standing:
    """The records that some drafts name or repeat, and the drafts admitted so far."""

    def __init__(self, drafts: Sequence[Draft], memory: "Memory | None") -> None:
        self._memory = memory
        refs = {t.value for draft in drafts for t in _references(draft)}
        refs.update(ref for draft in drafts for ref in _own_refs(draft))
        self._held = {r.ref: r for r in memory.by_refs(refs)} if memory and refs else {}
        self._taken = set(self._held)

    def faults(self, draft: Draft, *, quotes_person: bool) -> Iterator[Fault]:
        own, content = _own_refs(draft)
        if content in self._taken:
            yield Fault("canonical-duplicate", "a record or an earlier draft already says this")
        if own in self._taken:
            # Declaring an id again would rewrite that record.
            yield Fault("duplicate-record-id", f"{own} is taken; leave Record-Id out")
        for reference in _references(draft):
            name = f"{reference.key}: {reference.value}"
            target = self._held.get(reference.value)
            if target is None or target.id is None or not self._precedes(target, draft):
                where = "earlier history" if self._memory else "sight, since there is no repository"
                yield Fault("dangling-ref", f"{name} names no record in {where}; remove it")
            elif reference.key == "Supersedes" and _is_authored(target) and not quotes_person:
                detail = f"{name} would retire a person's record; quote the person who asked for it"
                yield Fault("supersedes-unasked", detail)

    def admit(self, draft: Draft) -> None:
        self._taken.update(_own_refs(draft))

    def _precedes(self, target: Record, draft: Draft) -> bool:
        if not (self._memory and draft.commit):
            return True
        commit = self._memory.repo.find_commit(draft.commit) or ""
        declared = self._memory.declarations([target.ref])
        return any(each.sha and self._memory.precedes(each.sha, commit) for each in declared)


def _references(draft: Draft) -> list[Trailer]:
    return [trailer for trailer in draft.trailers if trailer.key in REFERENCE_KEYS]


def _own_refs(draft: Draft) -> tuple[str, str]:
    """The id that it will have, and the one that its content alone would give it."""
    content = derived_id([trailer for trailer in draft.trailers if trailer.key != "Record-Id"])
    return Block(draft.trailers).id or content, content


def _is_authored(record: Record) -> bool:
    return "authored" in record.values("Provenance")


def verify(
    drafts: Iterable[Draft | Rejection],
    conversation: Conversation,
    diff: str,
    memory: "Memory | None",
) -> list[Draft | Rejection]:
    """An outcome for each draft, in order. One fault drops a record, and rejections pass through.

    The conversation is read once, or not at all if no draft has the right shape.
    """
    outcomes = [shape.check(each) if isinstance(each, Draft) else each for each in drafts]
    shapely = [each for each in outcomes if isinstance(each, Draft)]
    if not shapely:
        return outcomes
    grounds, standing = Grounds(shapely, conversation, diff), Standing(shapely, memory)

    def judge(draft: Draft) -> Draft | Rejection:
        conflicts = standing.faults(draft, quotes_person=grounds.quotes_person(draft))
        if fault := next(chain(grounds.faults(draft), conflicts), None):
            return reject(draft, fault)
        standing.admit(draft)
        return grounds.located(draft)

    return [judge(each) if isinstance(each, Draft) else each for each in outcomes]
