"""Carrying records from rewritten commits to their successors, as notes."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from lorepipe.git.commits import Commit, find_commits, read_commits
from lorepipe.git.repository import Repository
from lorepipe.history.read import CommitSet, find_paths
from lorepipe.history.view import read_trust_policy
from lorepipe.protocol.fold import TrustPolicy
from lorepipe.protocol.parse import may_hold_record
from lorepipe.protocol.records import Block, RecordAuthor, mirrors, substance
from lorepipe.protocol.values import may_revert, with_folders
from lorepipe.rewrites import note_copies
from lorepipe.rewrites.losses import (
    Cause,
    Loss,
    find_unnamed_reverts,
    read_records,
    says_all_of,
    share_a_sentence,
)
from lorepipe.rewrites.note_copies import (
    Note,
    NotePart,
    list_scopes,
    read_note_parts,
    rename_scopes,
    write_notes,
)
from lorepipe.rewrites.scopes import RenameTrail, fit_scopes


class Move(NamedTuple):
    """A new commit, and the old ones that it replaces."""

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


def carry(repo: Repository, moves: Sequence[Move]) -> list[Loss]:
    """Write the notes that these moves need, and return what was lost. A repeat changes nothing."""
    moves = [move for move in moves if move.olds and move.olds != [move.new]]
    shas = {sha for move in moves for sha in (move.new, *move.olds, *move.between)}
    commits = {commit.sha: commit for commit in read_commits(repo, list(shas))}
    notes = read_note_parts(repo, shas) if shas else {}
    if not notes and not any(may_hold_record(commit.message) for commit in commits.values()):
        return _find_untied_reverts(repo, moves, commits)
    paths = find_paths(repo, list(commits.values()))
    policy = read_trust_policy(repo)
    outcomes = {move.new: _NewNote(repo, move, commits, notes, paths, policy) for move in moves}
    changes = {sha: change for sha, outcome in outcomes.items() if (change := outcome.change())}
    write_notes(repo, changes)
    losses = [loss for outcome in outcomes.values() for loss in outcome.losses]
    return losses + _find_untied_reverts(repo, moves, commits)


class _NewNote:
    """Works out what one new commit's note must say for its predecessors' records to survive."""

    def __init__(
        self,
        repo: Repository,
        move: Move,
        commits: Mapping[str, Commit],
        notes: Mapping[str, Note],
        paths: Mapping[str, list[str]],
        policy: TrustPolicy,
    ) -> None:
        self.losses: list[Loss] = []
        self._move, self._new, self._policy = move, commits[move.new], policy
        self._new_records = read_records(self._new)
        self._present = notes.get(move.new, [])
        self._carried: Note = []
        self._present_paths = with_folders(paths.get(move.new, ()))
        self._find_trail = cache(lambda old: RenameTrail.between(repo, old, move.new))
        undone = _find_undone(repo, move, commits)
        self._old_records = {sha: read_records(commits[sha]) for sha in move.olds}
        self._copied = {p.text for sha in move.olds for p in notes.get(sha, ())}
        # Plain fixups are part of the commit that they fix, whose records cover them too.
        widens = move.is_rewording and len(move.olds) > 1
        widens &= not any(self._old_records[sha] or sha in notes for sha in move.olds[1:])
        is_same = widens or not move.is_regrouping
        is_same |= all(paths.get(sha) == paths.get(move.new) for sha in move.olds)
        scopes = [[] if is_same else [(p, None) for p in paths.get(sha, ())] for sha in move.olds]
        # Each of a commit's records lists its paths again.
        counts = [len(self._old_records[sha]) + len(notes.get(sha, ())) for sha in move.olds]
        for sha, scope in zip(move.olds, fit_scopes(scopes, counts), strict=True):
            note = notes.get(sha, [])
            if sha in undone:
                for block in (*self._old_records[sha], *(p.block for p in note if p.block)):
                    self._lose(block, "dropped", sha, unless_held=True)
            else:
                self._take(commits[sha], note, [path for path, _ in scope])
        added = (p for sha in move.between for p in notes.get(sha, ()))
        self._carried += (p for p in added if p.text not in self._copied)
        self._carried = [
            rename_scopes(p, self._find_renames(p.block, p.origin)) for p in self._carried
        ]

    def change(self) -> tuple[Note, Note, Sequence[str]] | None:
        """Return the note as it is, as it should be, and its writers; None if it is right."""
        # With notes.rewriteRef, git has already made copies that know no paths and no writers.
        own = [part for part in self._present if part.text not in self._copied]
        ids = {part.block.ref for part in own if part.block}
        carried = [
            p for p in note_copies.unite(self._carried) if not (p.block and p.block.ref in ids)
        ]
        if not carried and own == self._present:
            return None
        writers = self._present[0].writers[-1:] if self._present else self._writers(carried)
        signing = {*writers, *(name for part in self._present for name in part.writers)}
        vouched = (p if signing.issuperset(p.writers) else note_copies.demote(p) for p in carried)
        note = list({part.text: part for part in (*own, *vouched)}.values())
        is_news = {p.text for p in note} != {p.text for p in self._present}
        return (self._present, note, writers) if is_news else None

    def _writers(self, carried: Note) -> tuple[str, ...]:
        """Choose a new note's writers. It has one trust, so a directive's writers win."""
        directives = (
            p
            for p in carried
            if p.block and note_copies.is_authored(p.block)
            if all(self._policy.trusts(RecordAuthor(name, p.origin)) for name in p.writers)
        )
        return next(directives, carried[0]).writers

    def _take(self, old: Commit, note: Note, scope: list[str]) -> None:
        rest = list(note)
        for block in self._old_records[old.sha]:
            twin = next((p for p in rest if p.block and _is_twin(p.block, block)), None)
            if twin:
                rest.remove(twin)
            self._take_from_message(old, block, twin, scope)
        for part in rest:
            if not (part.block and self._is_overruled(part.block, old)):
                self._carried.append(note_copies.add_scope(part, scope))

    def _take_from_message(
        self, old: Commit, block: Block, twin: NotePart | None, scope: list[str]
    ) -> None:
        """Carry a message's record if need be. Its `twin` in the note shares its fate."""
        kept = self._find_counterpart(block)
        if kept is None and self._move.is_rewording and old.sha == self._move.olds[0]:
            return self._lose(block, "removed", old.sha)
        is_edited = kept is not None and not says_all_of(kept, block)
        if kept and is_edited and self._is_anothers(kept, old):
            return self._lose(block, "differs", old.sha)
        if (
            kept
            and self._is_joined(kept)
            and (part := note_copies.copy_from_message(block, old, twin))
        ):
            return self._carried.append(
                note_copies.add_scope(note_copies.supersede_joined(part, kept), scope)
            )
        is_raised = kept is not None and note_copies.is_authored(kept) and self._raises_trust(old)
        is_damaged = kept is not None and kept.recovered and not block.recovered
        if kept and not (
            twin or scope or is_raised or is_damaged or self._find_renames(kept, old.sha)
        ):
            return None
        # The copy must say what the message now says, or readers would serve both.
        wording = block if kept is None or (is_damaged and _is_twin(kept, block)) else kept
        copy = note_copies.copy_from_message(wording, old, twin)
        if copy is None:
            return self._lose(block, "secret", old.sha, unless_held=True)
        self._carried.append(
            note_copies.add_scope(note_copies.demote(copy) if is_raised else copy, scope)
        )
        return None

    def _find_renames(self, block: Block | None, origin: str) -> dict[str, str]:
        """Map the block's scopes to their names in the new commit, where those differ."""
        doubtful = (path for path in list_scopes(block) if path not in self._present_paths)
        names = {path: self._find_trail(origin).follow(path, origin) for path in doubtful}
        return {old: new for old, new in names.items() if old != new}

    def _find_counterpart(self, block: Block) -> Block | None:
        """Find the record in the new message, by its id or else by its sentences."""
        if block.id:
            namesakes = [held for held in self._new_records if held.id == block.id]
            return max(namesakes, key=lambda held: says_all_of(held, block), default=None)
        earlier = [old for blocks in self._old_records.values() for old in blocks]
        edited = (
            held
            for held in self._new_records
            if share_a_sentence(held, block) and not any(_is_twin(held, b) for b in earlier)
        )
        return next(
            (held for held in self._new_records if says_all_of(held, block)), next(edited, None)
        )

    def _is_joined(self, kept: Block) -> bool:
        """Whether this block is several records without ids that readers take for one."""
        if kept.id or not kept.recovered:
            return False
        nameless = (
            block for blocks in self._old_records.values() for block in blocks if not block.id
        )
        parts = {frozenset(substance(b.trailers)) for b in nameless if says_all_of(kept, b)}
        whole = substance(kept.trailers)
        return whole not in parts and whole <= frozenset().union(*parts)

    def _is_anothers(self, kept: Block, old: Commit) -> bool:
        """Whether the new message has this block from another of the old commits."""
        others = (
            block for sha, blocks in self._old_records.items() if sha != old.sha for block in blocks
        )
        return any(_is_twin(kept, block) for block in others)

    def _is_overruled(self, block: Block, old: Commit) -> bool:
        """Whether the new message has taken over a note's id, so that both would collide."""
        kept = self._find_counterpart(block) if block.id else None
        if kept is None or _is_twin(kept, block):
            return False
        if any(_is_twin(kept, other) for other in self._old_records[old.sha]):
            return False
        if self._is_anothers(kept, old) and not says_all_of(kept, block):
            self._lose(block, "differs", old.sha)
        return True

    def _raises_trust(self, old: Commit) -> bool:
        if self._move.is_claimed or old.author == self._new.author:
            return False
        return not self._policy.trusts(RecordAuthor(old.author, old.sha))

    def _lose(self, block: Block, cause: Cause, old: str, *, unless_held: bool = False) -> None:
        if not (unless_held and self._find_counterpart(block)):
            self.losses.append(Loss(block, cause, old, self._move.new))


def _is_twin(one: Block, other: Block) -> bool:
    return one.ref == other.ref and mirrors(one.trailers, other.trailers)


def _find_undone(repo: Repository, move: Move, commits: Mapping[str, Commit]) -> Collection[str]:
    """Return the commits that the move's old ones leave reverted, inside it or before it."""
    has_revert = any(may_revert(commits[old].message) for old in move.olds)
    return CommitSet(repo, move.olds).reverted if has_revert else ()


def _find_untied_reverts(
    repo: Repository, moves: Sequence[Move], commits: Mapping[str, Commit]
) -> list[Loss]:
    """Return the records in force again because a rewritten revert names no commit."""
    successors = {old: move.new for move in moves for old in move.olds}
    losses = []
    for move in moves:
        if names := [name for name in _find_undone(repo, move, commits) if name not in move.olds]:
            targets = (successors.get(sha, sha) for sha in find_commits(repo, names).values())
            losses += find_unnamed_reverts(repo, commits[move.new], targets)
    return losses
