"""From drafts for past commits to notes, through the verifier."""

from collections.abc import Iterable

from msgspec.structs import replace

from lorepipe.capture.backfill.ledger import Ledger
from lorepipe.capture.drafts import Outcome, finish
from lorepipe.capture.rejections import Fault, reject
from lorepipe.capture.verifier import verify
from lorepipe.history.annotating import annotate
from lorepipe.history.memory import Memory
from lorepipe.protocol.block import Block
from lorepipe.protocol.vocabulary import values
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Trailer

_RETIRES = Fault("supersedes-unasked", "a reconstructed record may retire nothing; use Follows")
_REPEATS = Fault("canonical-duplicate", "another commit of this run already has this record")


class Writer:
    """Gathers records until `save`, which writes them in one commit of the notes."""

    def __init__(self, memory: Memory, *, dry_run: bool) -> None:
        self.ledger = Ledger(memory.repo)
        self.records = 0
        self._memory = memory
        self._dry_run = dry_run
        self._ids: set[str] = set()
        self._accepted: list[Draft] = []
        self._barren: list[tuple[str, str]] = []

    def judge(
        self,
        sha: str,
        drafts: Iterable[Outcome],
        said: Conversation,
        diff: str,
        most: int | None = None,
    ) -> list[Outcome]:
        """The first drafts that stand, up to `most`, are finished and wait for the next `save`."""
        outcomes: list[Outcome] = []
        full = None if most is None else len(self._accepted) + most
        for outcome in verify([replace(d, commit=sha) for d in drafts], said, diff, self._memory):
            if len(self._accepted) == full:
                break
            outcomes.append(self._accept(outcome) if isinstance(outcome, Draft) else outcome)
        return outcomes

    def pass_over(self, sha: str, drafter: str) -> None:
        self._barren.append((drafter, sha))

    def save(self) -> list[Draft]:
        """The records that were written, or that a dry run would have written."""
        accepted, self._accepted = self._accepted, []
        barren, self._barren = self._barren, []
        if not self._dry_run:
            notes: dict[str, list[list[Trailer]]] = {}
            for draft in accepted:
                notes.setdefault(draft.commit or "", []).append(draft.trailers)
            if notes:
                annotate(self._memory.repo, notes, "Backfill reconstructed records")
            self.ledger.add(barren)
        self.records += len(accepted)
        return accepted

    def _accept(self, draft: Draft) -> Outcome:
        if values(draft.trailers, "Supersedes"):
            return reject(draft, _RETIRES)
        finished = finish(draft, "reconstructed")
        if (ref := Block(finished.trailers).ref) in self._ids:
            return reject(draft, _REPEATS)
        self._ids.add(ref)
        self._accepted.append(finished)
        return finished
