"""Working out which commits an amend, rebase, cherry-pick or reset turned into which.

Each entry point carries the records of the commits that it pairs up, and returns the losses. One
hook leaves traces for a later one in the git directory: `PICKED` is the commit being picked,
`PROPOSED` the message of a `--no-commit` pick or revert, `AMENDS` the pairs amended during a
rebase, and `UNDONE` the last commit since a reset, then the commits whose changes still wait.
"""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise

from lorepipe.files import State, read_if_present, write_whole
from lorepipe.git.changes import list_between
from lorepipe.git.commits import Commit, read_commits, walk
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import (
    ReflogEntry,
    find_in_reflog,
    list_commits,
    list_refs,
    read_reflog,
)
from lorepipe.rewrites.carry import Move, carry
from lorepipe.rewrites.losses import Loss, check_reworded_revert, find_left_behind
from lorepipe.rewrites.same_work import WorkComparison, find_unfinished_paths
from lorepipe.text import decode

_SEARCHED = 2000
_RESETS_READ = 20
Pairs = Sequence[tuple[str, str]]
_FOLDS, _SQUASHES, _STOPS = ("f", "fixup", "s", "squash"), ("s", "squash"), ("e", "edit")


def read_pairs(text: str) -> Pairs:
    """Parse post-rewrite's input into old and new commits."""
    rows = (line.split() for line in text.splitlines())
    return [(row[0], row[1]) for row in rows if len(row) > 1 and row[0] != row[1]]


def carry_amend(repo: Repository, pairs: Pairs) -> list[Loss]:
    """Carry records through `commit --amend`."""
    return carry(repo, [Move(new, [old], is_claimed=True) for old, new in pairs])


def carry_rebase(repo: Repository, pairs: Pairs) -> list[Loss]:
    """Carry records through a rebase, while its folder still exists.

    `pairs` is empty if it replayed nothing.
    """
    assert repo.head
    before = repo.read_rebase_state("orig-head").strip() or repo.find_commit("ORIG_HEAD")
    if before is None:
        return carry(repo, [Move(new, [old]) for old, new in pairs])
    replaced = {commit.sha: commit for commit in walk(repo, [before], [repo.head])}
    # The apply backend writes its base down only when it stops, but the reflog has it.
    onto = repo.read_rebase_state("onto").strip() or find_in_reflog(repo, ": checkout ")
    made = {c.sha: c for c in walk(repo, [repo.head], [before, *filter(None, [onto])])}
    moves = _correct_pairs(repo, pairs, replaced, made)
    losses = carry(repo, moves)
    moved = {sha for move in moves for sha in move.olds}
    dropped = [sha for sha in replaced if sha not in moved]
    if dropped:
        # Opened again, to see the notes that were just carried.
        losses += find_left_behind(Repository(repo.directory), dropped, "dropped", before)
    return losses


def carry_picked(repo: Repository) -> list[Loss]:
    """Carry records to HEAD if it is a cherry-pick, which git does not count as a rewrite."""
    picked, proposed = _take_trace(repo, State.PICKED), _take_trace(repo, State.PROPOSED)
    if repo.head and picked:
        return carry(repo, [Move(repo.head, [decode(picked).strip()])])
    if repo.head and proposed and proposed.startswith((b"Revert ", b"Reapply ")):
        return check_reworded_revert(repo, repo.head, proposed)
    if repo.head and proposed:
        sources = _find_picked(repo, repo.head, proposed)
        return carry(repo, [Move(repo.head, sources, is_rewording=False, is_regrouping=True)])
    return []


def carry_reset(repo: Repository, squashed: Collection[str] = ()) -> list[Loss]:
    """Carry the records of commits that a reset undid to HEAD, if it holds their changes.

    The reflog does not tell a soft reset from a hard one, so the changes decide. The `squashed`
    commits are left alone, since the squash's own step has carried their records.
    """
    new = repo.head
    trace = decode(_take_trace(repo, State.UNDONE) or b"").split()
    entries = read_reflog(repo, limit=_RESETS_READ)
    if new is None or len(entries) < 2 or not entries[0].action.startswith("commit"):
        return []
    base = entries[1].sha
    tips = _find_tips_before_resets(entries[1:])
    undone = list_commits(repo, tips, [base, new], oldest_first=True)
    waiting = [sha for sha in trace[1:] if sha not in undone] if trace[:1] == [base] else []
    olds = [sha for sha in (*waiting, *undone) if sha not in squashed]
    if not olds:
        return []

    work = WorkComparison(repo, new, olds)
    is_whole = bool(tips) and not list_between(repo, tips[0], new)
    if is_whole and undone:
        taken = [sha for sha in olds if sha in undone or not work.paths(sha)]
    else:
        taken = work.select_taken(olds, next(iter(tips), None))
    losses = carry(repo, [Move(new, taken, is_rewording=False, is_regrouping=True)])

    rest = [sha for sha in olds if sha not in taken]
    dirty = find_unfinished_paths(repo) if rest else set()
    pending = [sha for sha in rest if not dirty.isdisjoint(work.paths(sha))]
    if pending:
        content = " ".join([new, *pending]).encode()
        write_whole(State.UNDONE.under(repo.git_dir), content, durable=False)
    gone = [sha for sha in rest if sha not in pending]
    if not (taken or pending or waiting):
        # As after a hard reset: work that was thrown away takes its records with it.
        gone = [sha for sha in gone if work.shares_a_path(sha) or not work.paths(sha)]
    repo = Repository(repo.directory)  # Opened again, to see the notes that were just carried.
    losses += find_left_behind(repo, [sha for sha in pending if sha in undone], "uncommitted", base)
    return losses + find_left_behind(repo, gone, "dropped", base)


def _take_trace(repo: Repository, trace: State) -> bytes | None:
    """Read and delete a file that an earlier hook left."""
    path = trace.under(repo.git_dir)
    content = read_if_present(path)
    with suppress(FileNotFoundError):
        os.unlink(path)
    return content


def _find_picked(repo: Repository, new: str, proposed: bytes) -> list[str]:
    """Find what `cherry-pick --no-commit` picked: the last by its message, all by content."""
    candidates = _list_other_commits(repo, new)
    work = WorkComparison(repo, new, [commit.sha for commit in candidates])
    touching = [commit for commit in candidates if work.shares_a_path(commit.sha)]
    named = [c.sha for c in touching if _is_proposed(c, proposed)]
    # A rebased copy of the same commit may still lie on another branch.
    last = [sha for sha in named if sha.encode() in proposed] or [
        sha for sha in named if work.holds_all_of(sha)
    ]
    others = [c.sha for c in touching if c.sha not in named and work.holds_all_of(c.sha)]
    chosen = (last or named)[:1]
    if chosen and others:
        # Equal changes on an unrelated branch were not picked along with it.
        tips = list_refs(repo, containing=chosen[0]).values()
        beside = set(list_commits(repo, [*tips, *chosen], [new]))
        others = [sha for sha in others if sha in beside]
    return [*reversed(others), *chosen]


def _list_other_commits(repo: Repository, new: str) -> list[Commit]:
    """List the latest commits that could have been picked, newest first."""
    tips = [*list_refs(repo, "refs/heads", "refs/remotes", "refs/tags").values(), "FETCH_HEAD"]
    shas = list_commits(repo, tips, [new], merges=False, limit=_SEARCHED, ignore_missing=True)
    return read_commits(repo, shas)


def _is_proposed(commit: Commit, proposed: bytes) -> bool:
    """Whether `proposed` is the commit's message, plus what `-x`, `-s` or a conflict adds."""
    return (proposed.lstrip() + b"\n").startswith(commit.message.strip() + b"\n")


def _correct_pairs(
    repo: Repository, pairs: Pairs, replaced: dict[str, Commit], made: dict[str, Commit]
) -> list[Move]:
    """Turn git's list of rewritten commits into moves.

    Git maps a skipped or emptied commit to whatever came before, omits dropped ones, and loses
    track of a commit that is amended or split while the rebase is stopped.
    """
    commands = _read_todo(repo)
    amends = dict(read_pairs(repo.read_rebase_state(State.AMENDS)))
    listed = {old for old, _ in pairs}
    # Git does not list a commit that it kept as it was, and that was then amended.
    kept = [(old, old) for old in amends if old in replaced and old not in listed]
    groups: dict[str, list[str]] = {}
    for old, new in (*kept, *pairs):
        final = _follow_amends(new, amends)[-1]
        if final not in made:
            continue
        is_folded = commands.get(old) in _FOLDS
        if final not in groups or is_folded:
            groups.setdefault(final, []).append(old)
    passing: dict[str, list[str]] = {}
    for sha in amends.keys() - replaced.keys():
        passing.setdefault(_follow_amends(sha, amends)[-1], []).append(sha)

    moves = []
    for new, olds in groups.items():
        parts = [new]
        if commands.get(olds[0]) in _STOPS and len(olds) == 1:
            unlisted = made.keys() - groups.keys()
            while (parent := next(iter(made[parts[0]].parents), "")) in unlisted:
                parts.insert(0, parent)
        main = _find_main_part(replaced.get(olds[0]), [made[sha] for sha in parts])
        is_split = main is None and len(parts) > 1
        is_rewording = not is_split and not any(commands.get(old) in _SQUASHES for old in olds)
        target = main or new
        is_regrouping = len(olds) > 1 or len(parts) > 1
        is_claimed = len(olds) == 1 and not is_split
        between = passing.get(target, [])
        moves.append(Move(target, olds, is_rewording, is_regrouping, is_claimed, between))
    return moves


def _find_main_part(old: Commit | None, parts: Sequence[Commit]) -> str | None:
    """Find the commit, of those made at a stop, that keeps the old one's subject."""
    subject = old.message.partition(b"\n")[0] if old else None
    return next((c.sha for c in parts if c.message.partition(b"\n")[0] == subject), None)


def _follow_amends(sha: str, amends: dict[str, str]) -> list[str]:
    chain = [sha]
    while (following := amends.get(chain[-1])) and following not in chain:
        chain.append(following)
    return chain


def _read_todo(repo: Repository) -> dict[str, str]:
    """Map each commit to the command that the todo list gave for it."""
    rows = (line.split() for line in repo.read_rebase_state("done").splitlines())
    return {word: row[0] for row in rows for word in row[1:3]}


def _find_tips_before_resets(entries: list[ReflogEntry]) -> list[str]:
    """Return where HEAD was before each reset since the last commit, earliest first."""
    tips = []
    for (sha, action), (previous, _) in pairwise(entries):
        if action.startswith("reset: "):
            tips += [previous] if previous != sha else []
        elif not action.startswith("checkout: ") or previous != sha:
            break
    return tips[::-1]
