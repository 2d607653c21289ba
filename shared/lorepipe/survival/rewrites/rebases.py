"""Which commits an amend or a rebase turned into which.

Git's own list needs mending. It maps a skipped or emptied commit to whatever came before, omits
dropped ones, and loses track of a commit that is amended or split while the rebase is stopped.
"""

import os
from collections.abc import Sequence

from lorepipe.decoding import decode
from lorepipe.git.commits import Commit, walk
from lorepipe.git.repository import Repository
from lorepipe.storage import read_if_present
from lorepipe.survival.rewrites import picks
from lorepipe.survival.rewrites.carrying import carry
from lorepipe.survival.rewrites.losses import Loss, left_behind
from lorepipe.survival.rewrites.succession import Move
from lorepipe.survival.rewrites.traces import AMENDS

Pairs = Sequence[tuple[str, str]]

_FOLDS, _SQUASHES, _STOPS = ("f", "fixup", "s", "squash"), ("s", "squash"), ("e", "edit")


def read_pairs(text: str) -> Pairs:
    rows = (line.split() for line in text.splitlines())
    return [(row[0], row[1]) for row in rows if len(row) > 1 and row[0] != row[1]]


def after_amend(repo: Repository, pairs: Pairs) -> list[Loss]:
    return carry(repo, [Move(new, [old], is_claimed=True) for old, new in pairs])


def after_rebase(repo: Repository, pairs: Pairs) -> list[Loss]:
    """While the rebase's folder still exists. `pairs` is empty if it replayed nothing."""
    assert repo.head
    before = _state(repo, "orig-head").strip() or repo.find_commit("ORIG_HEAD")
    if before is None:
        return carry(repo, [Move(new, [old]) for old, new in pairs])
    replaced = {commit.sha: commit for commit in walk(repo, [before], [repo.head])}
    onto = _state(repo, "onto").strip() or _start(repo)
    made = {c.sha: c for c in walk(repo, [repo.head], [before, *filter(None, [onto])])}
    moves = _moves(repo, pairs, replaced, made)
    heirs = {move.new for move in moves}
    moves += picks.unseen(repo, [commit for sha, commit in made.items() if sha not in heirs])
    losses = carry(repo, moves)
    moved = {sha for move in moves for sha in move.olds}
    dropped = [sha for sha in replaced if sha not in moved]
    if dropped:
        # Opened again, to see the notes that were just carried.
        gained = [repo.head, f"^{before}"]
        losses += left_behind(Repository(repo.directory), dropped, "dropped", gained)
    return losses


def _moves(
    repo: Repository, pairs: Pairs, replaced: dict[str, Commit], made: dict[str, Commit]
) -> list[Move]:
    commands = _commands(repo)
    amends = dict(read_pairs(_state(repo, AMENDS)))
    listed = {old for old, _ in pairs}
    # Git does not list a commit that it kept as it was, and that was then amended.
    kept = [(old, old) for old in amends if old in replaced and old not in listed]
    groups: dict[str, list[str]] = {}
    for old, new in (*kept, *pairs):
        final = _amended(new, amends)[-1]
        if final not in made:
            continue
        is_folded = commands.get(old) in _FOLDS
        if final not in groups or is_folded:
            groups.setdefault(final, []).append(old)
    passing: dict[str, list[str]] = {}
    for sha in amends.keys() - replaced.keys():
        passing.setdefault(_amended(sha, amends)[-1], []).append(sha)

    moves = []
    for new, olds in groups.items():
        parts = [new]
        if commands.get(olds[0]) in _STOPS and len(olds) == 1:
            unlisted = made.keys() - groups.keys()
            while (parent := next(iter(made[parts[0]].parents), "")) in unlisted:
                parts.insert(0, parent)
        heir = _heir(replaced.get(olds[0]), [made[sha] for sha in parts])
        is_split = heir is None and len(parts) > 1
        is_rewording = not is_split and not any(commands.get(old) in _SQUASHES for old in olds)
        target = heir or new
        is_regrouping = len(olds) > 1 or len(parts) > 1
        is_claimed = len(olds) == 1 and not is_split
        between = passing.get(target, [])
        moves.append(Move(target, olds, is_rewording, is_regrouping, is_claimed, between))
    return moves


def _heir(old: Commit | None, parts: Sequence[Commit]) -> str | None:
    """Of the commits made at a stop, the one that goes on with the old one's subject."""
    subject = old.message.partition(b"\n")[0] if old else None
    return next((c.sha for c in parts if c.message.partition(b"\n")[0] == subject), None)


def _amended(sha: str, amends: dict[str, str]) -> list[str]:
    chain = [sha]
    while (following := amends.get(chain[-1])) and following not in chain:
        chain.append(following)
    return chain


def _commands(repo: Repository) -> dict[str, str]:
    """What the todo list said to do with each commit."""
    rows = (line.split() for line in _state(repo, "done").splitlines())
    return {word: row[0] for row in rows for word in row[1:3]}


def _start(repo: Repository) -> str | None:
    """The apply backend writes its base down only when it stops, but the reflog has it."""
    search = ("--walk-reflogs", "--max-count=1", "--fixed-strings", "--grep-reflog=: checkout ")
    return repo.text("log", *search, "--format=%H", "HEAD", "--") or None


def _state(repo: Repository, name: str) -> str:
    paths = (
        os.path.join(repo.git_dir, folder, name) for folder in ("rebase-merge", "rebase-apply")
    )
    return decode(next(filter(None, map(read_if_present, paths)), b""))
