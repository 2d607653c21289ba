"""What the note of one new commit must say, for the records of its predecessors to survive."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from lorepipe.git.commits import Commit
from lorepipe.protocol.block import Block, mirrors, substance
from lorepipe.protocol.declaration import Writer
from lorepipe.protocol.trust import TrustPolicy
from lorepipe.survival.rewrites import copies
from lorepipe.survival.rewrites.losses import Cause, Loss, records_of, says_all_of
from lorepipe.survival.rewrites.passages import Note, Passage

_SENTENCES = ("Limit", "Ruled-out", "Warn")


class Move(NamedTuple):
    new: str
    olds: list[str]
    """Oldest first."""
    is_rewording: bool = True
    """The new message is an edit of the first old one, so what it omits was removed on purpose."""
    is_regrouping: bool = False
    """The new commit may change other paths than each old one did."""
    is_claimed: bool = False
    """Another author is the user's explicit choice, as with `--amend --reset-author`."""
    between: Sequence[str] = ()
    """Passing states of a rebase, which the user may have annotated."""


class Succession:
    def __init__(
        self,
        move: Move,
        commits: Mapping[str, Commit],
        notes: Mapping[str, Note],
        paths: Mapping[str, list[str]],
        policy: TrustPolicy,
        undone: Collection[str],
    ) -> None:
        self.losses: list[Loss] = []
        self._move, self._new, self._policy = move, commits[move.new], policy
        self._held = records_of(self._new)
        self._present = notes.get(move.new, [])
        self.carried: Note = []
        self._said = {sha: records_of(commits[sha]) for sha in move.olds}
        self._copied = {p.text for sha in move.olds for p in notes.get(sha, ())}
        # Plain fixups are part of the commit that they mend, whose records cover them too.
        widens = move.is_rewording and len(move.olds) > 1
        widens &= not any(self._said[sha] or sha in notes for sha in move.olds[1:])
        is_same = widens or not move.is_regrouping
        is_same |= all(paths.get(sha) == paths.get(move.new) for sha in move.olds)
        for sha in move.olds:
            note, own = notes.get(sha, []), paths.get(sha, [])
            if sha in undone:
                for block in (*self._said[sha], *(p.block for p in note if p.block)):
                    self._lose(block, "dropped", sha, unless_held=True)
            else:
                self._take(commits[sha], note, [] if is_same else own)
        added = (p for sha in move.between for p in notes.get(sha, ()))
        self.carried += (p for p in added if p.text not in self._copied)

    def change(self) -> tuple[Note, Note, Sequence[str]] | None:
        """The note as it is, as it should be, and in whose name to write it."""
        # With notes.rewriteRef, git has already made copies that know no paths and no writers.
        own = [passage for passage in self._present if passage.text not in self._copied]
        ids = {passage.block.ref for passage in own if passage.block}
        carried = [p for p in copies.unite(self.carried) if not (p.block and p.block.ref in ids)]
        if not carried and own == self._present:
            return None
        writers = self._present[0].writers[-1:] if self._present else self._writers(carried)
        signing = {*writers, *(name for passage in self._present for name in passage.writers)}
        vouched = (p if signing.issuperset(p.writers) else copies.demoted(p) for p in carried)
        note = list({passage.text: passage for passage in (*own, *vouched)}.values())
        is_news = {p.text for p in note} != {p.text for p in self._present}
        return (self._present, note, writers) if is_news else None

    def _writers(self, carried: Note) -> tuple[str, ...]:
        """A note has one trust for all of its records, so directives get to keep their writers."""
        directives = (
            p
            for p in carried
            if p.block and copies.is_authored(p.block)
            if all(self._policy.trusts(Writer(name, p.origin)) for name in p.writers)
        )
        return next(directives, carried[0]).writers

    def _take(self, old: Commit, note: Note, scope: list[str]) -> None:
        rest = list(note)
        for block in self._said[old.sha]:
            twin = next((p for p in rest if p.block and _is_twin(p.block, block)), None)
            if twin:
                rest.remove(twin)
            self._take_from_message(old, block, twin, scope)
        for passage in rest:
            if not (passage.block and self._is_overruled(passage.block, old)):
                self.carried.append(copies.scoped(passage, scope))

    def _take_from_message(
        self, old: Commit, block: Block, twin: Passage | None, scope: list[str]
    ) -> None:
        """`twin` is the note's copy of the record, which lives and dies with the message's."""
        heir = self._heir(block)
        if heir is None and self._move.is_rewording and old.sha == self._move.olds[0]:
            return self._lose(block, "removed", old.sha)
        is_edited = heir is not None and not says_all_of(heir, block)
        if heir and is_edited and self._is_anothers(heir, old):
            return self._lose(block, "differs", old.sha)
        if heir and self._is_joined(heir) and (part := copies.of_message(block, old, twin)):
            return self.carried.append(copies.scoped(copies.in_place_of(part, heir), scope))
        is_raised = heir is not None and copies.is_authored(heir) and self._raises_trust(old)
        is_damaged = heir is not None and heir.recovered and not block.recovered
        if heir and not (twin or scope or is_raised or is_damaged):
            return None
        # The copy must say what the message now says, or readers would serve both.
        wording = block if heir is None or (is_damaged and _is_twin(heir, block)) else heir
        copy = copies.of_message(wording, old, twin)
        if copy is None:
            return self._lose(block, "secret", old.sha, unless_held=True)
        self.carried.append(copies.scoped(copies.demoted(copy) if is_raised else copy, scope))
        return None

    def _heir(self, block: Block) -> Block | None:
        """What the new message makes of a record. One without an id is known by its sentences."""
        if block.id:
            namesakes = [held for held in self._held if held.id == block.id]
            return max(namesakes, key=lambda held: says_all_of(held, block), default=None)
        sentences = {trailer for trailer in block.trailers if trailer.key in _SENTENCES}
        earlier = [said for blocks in self._said.values() for said in blocks]
        edited = (
            held
            for held in self._held
            if sentences & substance(held.trailers) and not any(_is_twin(held, b) for b in earlier)
        )
        return next((held for held in self._held if says_all_of(held, block)), next(edited, None))

    def _is_joined(self, heir: Block) -> bool:
        """Readers take neighbouring records without ids for one."""
        if heir.id or not heir.recovered:
            return False
        said = (block for blocks in self._said.values() for block in blocks if not block.id)
        parts = {frozenset(substance(b.trailers)) for b in said if says_all_of(heir, b)}
        whole = substance(heir.trailers)
        return whole not in parts and whole <= frozenset().union(*parts)

    def _is_anothers(self, heir: Block, old: Commit) -> bool:
        others = (block for sha, said in self._said.items() if sha != old.sha for block in said)
        return any(_is_twin(heir, block) for block in others)

    def _is_overruled(self, block: Block, old: Commit) -> bool:
        """The new message has taken over a note's id. Both together would be a collision."""
        heir = self._heir(block) if block.id else None
        if heir is None or _is_twin(heir, block):
            return False
        if any(_is_twin(heir, said) for said in self._said[old.sha]):
            return False
        if self._is_anothers(heir, old) and not says_all_of(heir, block):
            self._lose(block, "differs", old.sha)
        return True

    def _raises_trust(self, old: Commit) -> bool:
        if self._move.is_claimed or old.author == self._new.author:
            return False
        return not self._policy.trusts(Writer(old.author, old.sha))

    def _lose(self, block: Block, cause: Cause, old: str, *, unless_held: bool = False) -> None:
        if not (unless_held and self._heir(block)):
            self.losses.append(Loss(block, cause, old, self._move.new))


def _is_twin(one: Block, other: Block) -> bool:
    return one.ref == other.ref and mirrors(one.trailers, other.trailers)
