"""Reference checks: the ids that a record names must be declared in earlier history."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lorepipe.protocol.dialects import is_record_id
from lorepipe.protocol.grammar import Entry
from lorepipe.protocol.validation import Checked, entries_of, id_entry, problem
from lorepipe.protocol.vocabulary import REFERENCE_KEYS
from lorepipe.wire import Caution, Gap, Problem, Violation

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory

OpenMemory = Callable[[], "Memory"]
"""Called at most once, and only if a record has an id or names one."""


class Subject(NamedTuple):
    """A commit under validation. `sha` is None for a message that is not yet one."""

    sha: str | None
    message: Checked
    notes: Sequence[Checked] = ()
    """More than one where clones edited the note apart."""

    @property
    def parts(self) -> list[Checked]:
        return [self.message, *self.notes]


class References:
    """Looks up the ids of all subjects at once. `gaps` fills as checks fail to run."""

    def __init__(self, subjects: Sequence[Subject], open_memory: OpenMemory | None) -> None:
        self.gaps: list[Gap] = []
        self._declared_in: dict[str, list[str]] = defaultdict(list)
        ids = {
            trailer.value
            for subject in subjects
            for part in subject.parts
            for block in part.blocks
            for trailer in block.trailers
            if trailer.key in ("Record-Id", *REFERENCE_KEYS) and is_record_id(trailer.value)
        }
        self._memory = open_memory() if ids and open_memory else None
        for declaration in self._memory.declarations(ids) if self._memory else ():
            if declaration.sha:
                self._declared_in[declaration.ref].append(declaration.sha)

    def check(self, subject: Subject, part: Checked) -> Iterator[Problem]:
        siblings = {block.ref for each in subject.parts for block in each.blocks}
        for block in part.blocks:
            own = block.ref
            for entry in entries_of(block):
                if entry.key not in REFERENCE_KEYS or not is_record_id(entry.value):
                    continue
                if entry.value == own or entry.value not in siblings:
                    yield from self._check_reference(entry, subject, part)
            if block.id and (earlier := self._find(block.id, before=subject.sha)):
                fix = (
                    f"{earlier[:8]} already declares this id, so this updates its record. Unless"
                    " you mean that, or are amending that commit, choose a new id."
                )
                yield problem(Caution, id_entry(block), "redeclared-id", want="a new id", fix=fix)

    def _check_reference(self, entry: Entry, subject: Subject, part: Checked) -> Iterator[Problem]:
        if self._find(entry.value, before=subject.sha):
            return
        if blind_spots := self._blind_spots():
            unchecked = f"{entry.key}: {entry.value} was not checked"
            self.gaps += (Gap(gap.reason, f"{unchecked}: {gap.detail}") for gap in blind_spots)
            return
        kind = Violation if entry.line in part.trailer_lines else Caution
        fix = (
            "No earlier commit declares this id. Remove the line, or find the id: cl-context --all"
        )
        yield problem(kind, entry, "dangling-ref", want="an existing Record-Id in history", fix=fix)

    def _find(self, ref: str, *, before: str | None) -> str | None:
        """A commit that declares `ref` and is an ancestor of `before`."""
        for sha in self._declared_in.get(ref, ()):
            if before is None or (self._memory and self._memory.precedes(sha, before)):
                return sha
        return None

    def _blind_spots(self) -> list[Gap]:
        """Reasons why an id that we did not find may exist all the same."""
        if self._memory is None:
            return [Gap("no-repository", "there is no history here; run this in the repository")]
        # A partial clone holds every message. Of what declares ids, it can lack only notes.
        has_notes = any("commitlore" in ref for ref in self._memory.repo.refs)
        return [gap for gap in self._memory.gaps if gap.reason != "partial-clone" or has_notes]
