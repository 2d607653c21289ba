"""Moving records from rewritten commits to their successors, as notes.

What the note of one new commit must say, for the records of its predecessors to survive.

Records that a rewrite brings back into force, by untying a revert from what it undid.

Telling the user which records a rewrite left behind, and how to get them back.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from lorepipe.git.commits import Commit, existing_commits, read_commits
from lorepipe.git.repository import Repository
from lorepipe.history.ingest import moved_target, paths_of
from lorepipe.history.memory import trust_policy
from lorepipe.history.read import Sources
from lorepipe.protocol.fold import TrustPolicy
from lorepipe.protocol.parse import may_hold_record, read_message
from lorepipe.protocol.records import Block, Writer, mirrors, substance
from lorepipe.protocol.values import may_revert, reverted_commits
from lorepipe.rewrites import note_copies
from lorepipe.rewrites.note_copies import Note, Passage, read_notes, renamed, write_notes
from lorepipe.text import counted, decode_document, one_line

Cause = Literal["removed", "dropped", "uncommitted", "differs", "secret", "unreverted"]

_RESTORE = "to restore it: cl-squash-preserve '{old}^!' --target {new}"
_WORDING: dict[Cause, tuple[str, str]] = {
    "removed": ("is no longer in the message of {new}", _RESTORE),
    "dropped": ("was left behind with commit {old}", _RESTORE),
    "uncommitted": ("of the undone commit {old} waits for its changes to be committed", _RESTORE),
    "differs": ("lost the later wording that {old} gave it", "to read that: git show -s {old}"),
    "secret": ("was left behind, since it holds a secret", "to read it: git show -s {old}"),
    "unreverted": (
        "is in force again, since its revert, {old}, does not name {new}",
        "to mend it, reword the revert to say: This reverts commit {new}.",
    ),
}
_COMMITS_SHOWN = 20
_EXCERPT = 60


class Loss(NamedTuple):
    block: Block
    cause: Cause
    old: str
    new: str
    """Where it would be restored."""


def records_of(commit: Commit) -> list[Block]:
    return read_message(decode_document(commit.message)) if may_hold_record(commit.message) else []


def left_behind(
    repo: Repository, shas: Sequence[str], cause: Cause, gained: Sequence[str]
) -> list[Loss]:
    """The records of commits that became no other, unless the range `gained` has them too."""
    assert repo.head
    records = records_at(repo, shas)
    if not records:
        return []
    kept: dict[str, list[Block]] = {}
    for _, block in records_at(repo, repo.text("rev-list", *gained, "--").split()):
        kept.setdefault(block.ref, []).append(block)
    return [
        Loss(block, cause, sha, repo.head)
        for sha, block in records
        if not any(says_all_of(other, block) for other in kept.get(block.ref, ()))
    ]


def says_all_of(one: Block, other: Block) -> bool:
    missing = substance(other.trailers) - substance(one.trailers)
    return all(trailer.key == "Provenance" for trailer in missing)


def describe(losses: Iterable[Loss]) -> Iterator[str]:
    """A line for each record, and one command for each commit."""
    groups: dict[tuple[Cause, str, str], dict[str, Block]] = {}
    for block, cause, old, new in losses:
        groups.setdefault((cause, old[:12], new[:12]), {})[block.ref] = block
    listed = list(groups.items())
    for (cause, old, new), blocks in listed[:_COMMITS_SHOWN]:
        fate, mend = (text.format(old=old, new=new) for text in _WORDING[cause])
        yield from (f"lorepipe: warning: record {_name(b)} {fate}" for b in blocks.values())
        yield f"  {mend}"
    if more := sum(len(blocks) for _, blocks in listed[_COMMITS_SHOWN:]):
        yield (
            f"lorepipe: warning: and {counted(more, 'more record')};"
            " to list them: cl-validate --conserve ORIG_HEAD HEAD"
        )


def records_at(repo: Repository, shas: Sequence[str]) -> list[tuple[str, Block]]:
    notes = read_notes(repo, set(shas)) if shas else {}
    return [
        (commit.sha, block)
        for commit in read_commits(repo, shas)
        for block in (*records_of(commit), *(p.block for p in notes.get(commit.sha, ())))
        if block
    ]


def _name(block: Block) -> str:
    """Agents read a hook's output too, so a record is quoted only if readers would quote it."""
    from lorepipe.protocol.screen import screen_text, shown, spoken

    name = one_line(shown(block.ref))
    if block.id or screen_text(spoken(block.trailers)) is None:
        return name
    first = one_line(shown(f"{block.trailers[0].key}: {block.trailers[0].value}"))
    return f"{name} ({first[:_EXCERPT]}{'...' if len(first) > _EXCERPT else ''})"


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
        carried = [
            p for p in note_copies.unite(self.carried) if not (p.block and p.block.ref in ids)
        ]
        if not carried and own == self._present:
            return None
        writers = self._present[0].writers[-1:] if self._present else self._writers(carried)
        signing = {*writers, *(name for passage in self._present for name in passage.writers)}
        vouched = (p if signing.issuperset(p.writers) else note_copies.demoted(p) for p in carried)
        note = list({passage.text: passage for passage in (*own, *vouched)}.values())
        is_news = {p.text for p in note} != {p.text for p in self._present}
        return (self._present, note, writers) if is_news else None

    def _writers(self, carried: Note) -> tuple[str, ...]:
        """A note has one trust for all of its records, so directives get to keep their writers."""
        directives = (
            p
            for p in carried
            if p.block and note_copies.is_authored(p.block)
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
                self.carried.append(note_copies.scoped(passage, scope))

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
        if heir and self._is_joined(heir) and (part := note_copies.of_message(block, old, twin)):
            return self.carried.append(
                note_copies.scoped(note_copies.in_place_of(part, heir), scope)
            )
        is_raised = heir is not None and note_copies.is_authored(heir) and self._raises_trust(old)
        is_damaged = heir is not None and heir.recovered and not block.recovered
        if heir and not (twin or scope or is_raised or is_damaged):
            return None
        # The copy must say what the message now says, or readers would serve both.
        wording = block if heir is None or (is_damaged and _is_twin(heir, block)) else heir
        copy = note_copies.of_message(wording, old, twin)
        if copy is None:
            return self._lose(block, "secret", old.sha, unless_held=True)
        self.carried.append(
            note_copies.scoped(note_copies.demoted(copy) if is_raised else copy, scope)
        )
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


def undone_by(repo: Repository, move: Move, commits: dict[str, Commit]) -> Collection[str]:
    """The commits that the move's old ones leave reverted, inside it or before it."""
    has_revert = any(may_revert(commits[old].message) for old in move.olds)
    return Sources(repo, move.olds).reverted if has_revert else ()


def untied(repo: Repository, moves: Sequence[Move], commits: dict[str, Commit]) -> list[Loss]:
    successors = {old: move.new for move in moves for old in move.olds}
    losses = []
    for move in moves:
        if names := [name for name in undone_by(repo, move, commits) if name not in move.olds]:
            targets = (successors.get(sha, sha) for sha in existing_commits(repo, names).values())
            losses += _unnamed(repo, commits[move.new], targets)
    return losses


def reworded(repo: Repository, new: str, proposed: bytes) -> list[Loss]:
    """After `revert --no-commit`, where the user may not have kept the proposed message."""
    targets = existing_commits(repo, _names(proposed)).values()
    return _unnamed(repo, read_commits(repo, [new])[0], targets)


def _unnamed(repo: Repository, revert: Commit, targets: Iterable[str]) -> list[Loss]:
    names = tuple(_names(revert.message))
    found = moved_target(repo, revert) if names else None
    missed = [
        sha
        for sha in dict.fromkeys(targets)
        if sha not in (revert.sha, found) and not sha.startswith(names)
        if not repo.run("rev-list", "--max-count=1", sha, f"^{revert.sha}", "--")
    ]
    # Opened again, to see the notes that were just carried.
    records = records_at(Repository(repo.directory), missed) if missed else []
    return [Loss(block, "unreverted", revert.sha, sha) for sha, block in records]


def _names(message: bytes) -> list[str]:
    return [name for name, _ in reverted_commits(decode_document(message))]


def carry(repo: Repository, moves: Sequence[Move]) -> list[Loss]:
    """Returns what was not carried. Doing it twice changes nothing."""
    moves = [move for move in moves if move.olds and move.olds != [move.new]]
    shas = {sha for move in moves for sha in (move.new, *move.olds, *move.between)}
    commits = {commit.sha: commit for commit in read_commits(repo, list(shas))}
    notes = read_notes(repo, shas) if shas else {}
    if not notes and not any(may_hold_record(commit.message) for commit in commits.values()):
        return untied(repo, moves, commits)
    paths = paths_of(repo, list(commits.values()))
    policy = trust_policy(repo)
    outcomes = {
        move.new: Succession(move, commits, notes, paths, policy, undone_by(repo, move, commits))
        for move in moves
    }
    for sha, outcome in outcomes.items():
        outcome.carried = renamed(repo, outcome.carried, sha, paths.get(sha, []))
    changes = {sha: change for sha, outcome in outcomes.items() if (change := outcome.change())}
    write_notes(repo, changes)
    losses = [loss for outcome in outcomes.values() for loss in outcome.losses]
    return losses + untied(repo, moves, commits)
