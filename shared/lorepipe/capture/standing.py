"""May a draft join the records that the repository already holds?"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lorepipe.capture.rejections import Fault
from lorepipe.protocol.block import Block, derived_id
from lorepipe.protocol.vocabulary import REFERENCE_KEYS
from lorepipe.wire import Draft, Record, Trailer

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory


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
