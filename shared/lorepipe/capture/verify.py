"""Verify drafts against the conversation, the diff and the existing records.

Every draft passes through `verify` on its way into git, whoever wrote it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lorepipe.capture.drafts import CITED_KEYS, DraftFault, check, excerpt, reject
from lorepipe.capture.evidence import (
    FoundQuote,
    QuoteSearch,
    RunProof,
    find_altered_amount,
    is_substantial,
    normalise_quote,
    shares_subject,
    subject_terms,
)
from lorepipe.protocol.keys import ENUMS, REFERENCE_KEYS, split_ruling
from lorepipe.protocol.records import Block, derive_id
from lorepipe.protocol.secrets import mask
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Evidence, Record, Rejection, Trailer

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory


_STEERING_KEYS = ("Warn", "X-Forbid")
"""These tell the next agent what to do, so a fetched page must not be able to plant one."""


def verify(
    drafts: Iterable[Draft | Rejection],
    conversation: Conversation,
    diff: str,
    memory: "Memory | None",
) -> list[Draft | Rejection]:
    """Return each draft or its rejection, in order. One fault rejects a whole record.

    The conversation is read once, or not at all if no draft is well formed.
    """
    outcomes = [check(each) if isinstance(each, Draft) else each for each in drafts]
    well_formed = [each for each in outcomes if isinstance(each, Draft)]
    if not well_formed:
        return outcomes
    evidence, history = (
        _EvidenceCheck(well_formed, conversation, diff),
        _HistoryCheck(well_formed, memory),
    )

    def judge(draft: Draft) -> Draft | Rejection:
        conflicts = history.faults(draft, quotes_person=evidence.quotes_person(draft))
        if fault := next(chain(evidence.faults(draft), conflicts), None):
            return reject(draft, fault)
        history.admit(draft)
        return evidence.locate(draft)

    return [judge(each) if isinstance(each, Draft) else each for each in outcomes]


class _EvidenceCheck:
    """Reads the conversation and the diff once, then checks each draft's quotes."""

    def __init__(self, drafts: Sequence[Draft], conversation: Conversation, diff: str) -> None:
        cited = [each for draft in drafts for each in draft.evidence]
        names = {name for draft in drafts for t in draft.trailers for name in _names(t)}
        self._proofs = {
            (trailer.value, quotes): RunProof(trailer.value, quotes)
            for draft in drafts
            for quotes in [_quotes_of_runs(draft)]
            for trailer in draft.trailers
            if trailer.key == "Verified"
        }
        spoken = QuoteSearch((each for each in cited if each.source == "transcript"), names)
        for turn in conversation:
            spoken.read_turn(turn)
            for proof in self._proofs.values():
                proof.read_turn(turn)
        changed = QuoteSearch((each for each in cited if each.source == "diff"), spoken.unmentioned)
        changed.read_diff(diff)
        self._searches = {"transcript": spoken, "diff": changed}
        self._unmentioned = changed.unmentioned

    def faults(self, draft: Draft) -> Iterator[DraftFault]:
        located = []
        for cited in draft.evidence:
            if (found := self._find(cited)) is None:
                detail = f"the {cited.source} does not hold {excerpt(cited.quote)}"
                yield DraftFault("evidence-not-found", f"{detail}; quote it word for word")
            elif normalise_quote(cited.quote) not in mask(found.passage):
                yield DraftFault("secret", "a quote holds part of a secret; leave it out")
            else:
                located.append((cited, found))
        for trailer in draft.trailers:
            own = [(cited.quote, seen) for cited, seen in located if cited.key == trailer.key]
            if trailer.key == "Verified":
                yield from self._run_faults(draft, trailer, own)
            elif trailer.key in CITED_KEYS:
                yield from self._quote_faults(trailer, own)

    def locate(self, draft: Draft) -> Draft:
        """Return the draft with each locator corrected to where its quote really is."""
        located = ((cited, self._find(cited)) for cited in draft.evidence)
        evidence = [replace(cited, locator=seen.locator) for cited, seen in located if seen]
        return replace(draft, evidence=evidence)

    def quotes_person(self, draft: Draft) -> bool:
        return any(seen and seen.speaker == "person" for seen in map(self._find, draft.evidence))

    def _find(self, cited: Evidence) -> FoundQuote | None:
        return self._searches[cited.source].find(cited.quote)

    def _run_faults(
        self, draft: Draft, trailer: Trailer, quotes: list[tuple[str, FoundQuote]]
    ) -> Iterator[DraftFault]:
        proof = self._proofs[trailer.value, _quotes_of_runs(draft)]
        if failure := proof.explain_failure():
            yield DraftFault(
                "verified-unsupported", f"{_describe(trailer)}: {failure}; use Unverified"
            )
        if any(proof.shows(quote) for quote, _ in quotes):
            yield from _amount_faults(trailer, quotes)
        else:
            yield from self._quote_faults(trailer, quotes)

    def _quote_faults(
        self, trailer: Trailer, quotes: list[tuple[str, FoundQuote]]
    ) -> Iterator[DraftFault]:
        name = _describe(trailer)
        quotes = [(quote, seen) for quote, seen in quotes if is_substantial(quote)]
        if not quotes:
            yield DraftFault(
                "evidence-trivial", f"{name} rests on too few words; quote a whole clause"
            )
        if trailer.key in ENUMS:
            return
        relevant = [
            (q, seen) for q, seen in quotes if shares_subject(trailer.value, q, seen.passage)
        ]
        if not relevant:
            fix = "cite where it was said, and keep to the quote's words and language"
            yield DraftFault("evidence-off-subject", f"no quote is about {name}; {fix}")
        if trailer.key in _STEERING_KEYS and all(seen.speaker == "tool" for _, seen in relevant):
            detail = f"{name} rests only on a tool's output; quote the person or the agent"
            yield DraftFault("evidence-tool-only", detail)
        if (names := _names(trailer)) and names <= self._unmentioned:
            detail = f"the alternative in {name} is never mentioned; name it as it was said"
            yield DraftFault("evidence-off-subject", detail)
        yield from _amount_faults(trailer, quotes)


class _HistoryCheck:
    """Checks a draft's ids against existing records and the drafts admitted before it."""

    def __init__(self, drafts: Sequence[Draft], memory: "Memory | None") -> None:
        self._memory = memory
        refs = {t.value for draft in drafts for t in _references(draft)}
        refs.update(ref for draft in drafts for ref in _own_refs(draft))
        self._held = {r.ref: r for r in memory.by_refs(refs)} if memory and refs else {}
        self._taken = set(self._held)

    def faults(self, draft: Draft, *, quotes_person: bool) -> Iterator[DraftFault]:
        own, content = _own_refs(draft)
        if content in self._taken:
            yield DraftFault(
                "canonical-duplicate", "a record or an earlier draft already says this"
            )
        if own in self._taken:
            # Declaring an id again would rewrite that record.
            yield DraftFault("duplicate-record-id", f"{own} is taken; leave Record-Id out")
        for reference in _references(draft):
            name = f"{reference.key}: {reference.value}"
            target = self._held.get(reference.value)
            if target is None or target.id is None or not self._precedes(target, draft):
                where = "earlier history" if self._memory else "sight, since there is no repository"
                yield DraftFault("dangling-ref", f"{name} names no record in {where}; remove it")
            elif reference.key == "Supersedes" and _is_authored(target) and not quotes_person:
                detail = f"{name} would retire a person's record; quote the person who asked for it"
                yield DraftFault("supersedes-unasked", detail)

    def admit(self, draft: Draft) -> None:
        self._taken.update(_own_refs(draft))

    def _precedes(self, target: Record, draft: Draft) -> bool:
        if not (self._memory and draft.commit):
            return True
        commit = self._memory.repo.find_commit(draft.commit) or ""
        declared = self._memory.declarations([target.ref])
        return any(each.sha and self._memory.precedes(each.sha, commit) for each in declared)


def _amount_faults(trailer: Trailer, quotes: list[tuple[str, FoundQuote]]) -> Iterator[DraftFault]:
    passages = (seen.passage for _, seen in quotes)
    if number := find_altered_amount(trailer.value, (quote for quote, _ in quotes), passages):
        yield DraftFault(
            "evidence-differs", f"{_describe(trailer)} says {number}, and its quote does not"
        )


def _describe(trailer: Trailer) -> str:
    return f"{trailer.key} {excerpt(trailer.value)}"


def _quotes_of_runs(draft: Draft) -> tuple[str, ...]:
    return tuple(cited.quote for cited in draft.evidence if cited.key == "Verified")


def _names(trailer: Trailer) -> set[str]:
    """Return the prefixes of a ruled-out alternative's words. The stem of "proxy" is "proxi"."""
    if trailer.key != "Ruled-out":
        return set()
    return {term.rstrip("ie") or term for term in subject_terms(split_ruling(trailer.value)[0])}


def _references(draft: Draft) -> list[Trailer]:
    return [trailer for trailer in draft.trailers if trailer.key in REFERENCE_KEYS]


def _own_refs(draft: Draft) -> tuple[str, str]:
    """Return the id that a draft will have, and the one that its content alone gives it."""
    content = derive_id([trailer for trailer in draft.trailers if trailer.key != "Record-Id"])
    return Block(draft.trailers).id or content, content


def _is_authored(record: Record) -> bool:
    return "authored" in record.values("Provenance")
