"""Cherry-picks, which git does not count as rewrites."""

import os
from collections.abc import Sequence
from contextlib import suppress

from lorepipe.decoding import decode
from lorepipe.git.commits import Commit, read_commits
from lorepipe.git.notes import notes_tips
from lorepipe.git.repository import Repository
from lorepipe.storage import read_if_present
from lorepipe.survival.rewrites.carrying import carry
from lorepipe.survival.rewrites.losses import Loss
from lorepipe.survival.rewrites.remains import Remains
from lorepipe.survival.rewrites.reverts import reworded
from lorepipe.survival.rewrites.succession import Move
from lorepipe.survival.rewrites.traces import PICKED, PROPOSED

_SEARCHED = 2000
_ELSEWHERE = ("--branches", "--remotes", "--tags", "--ignore-missing", "FETCH_HEAD")


def after_commit(repo: Repository) -> list[Loss]:
    picked, proposed = take_trace(repo, PICKED), take_trace(repo, PROPOSED)
    if repo.head and picked:
        return carry(repo, [Move(repo.head, [decode(picked).strip()])])
    if repo.head and proposed and proposed.startswith((b"Revert ", b"Reapply ")):
        return reworded(repo, repo.head, proposed)
    if repo.head and proposed:
        sources = _sources(repo, repo.head, proposed)
        return carry(repo, [Move(repo.head, sources, is_rewording=False, is_regrouping=True)])
    return []


def unseen(repo: Repository, commits: Sequence[Commit]) -> list[Move]:
    """Those of the commits that were picked by hand during a rebase, when the hooks lie still."""
    if not commits or not notes_tips(repo):
        return []
    candidates = _candidates(repo, "HEAD")
    moves = []
    for commit in commits:
        namesakes = [
            c.sha
            for c in candidates
            if c.author == commit.author and _is_proposed(c, commit.message)
        ]
        remains = Remains(repo, commit.sha, namesakes)
        moves += [Move(commit.sha, [sha]) for sha in namesakes if remains.holds_some_of(sha)][:1]
    return moves


def take_trace(repo: Repository, name: str) -> bytes | None:
    path = os.path.join(repo.git_dir, name)
    content = read_if_present(path)
    with suppress(FileNotFoundError):
        os.unlink(path)
    return content


def _sources(repo: Repository, new: str, proposed: bytes) -> list[str]:
    """With `--no-commit`, git names no commit. The last is known by its message, all by content."""
    candidates = _candidates(repo, new)
    remains = Remains(repo, new, [commit.sha for commit in candidates])
    touching = [commit for commit in candidates if remains.shares_a_path(commit.sha)]
    named = [c.sha for c in touching if _is_proposed(c, proposed)]
    # A rebased copy of the same commit may still lie on another branch.
    last = [sha for sha in named if sha.encode() in proposed] or [
        sha for sha in named if remains.holds_all_of(sha)
    ]
    others = [c.sha for c in touching if c.sha not in named and remains.holds_all_of(c.sha)]
    chosen = (last or named)[:1]
    if chosen and others:
        # Equal changes on an unrelated branch were not picked along with it.
        tips = repo.text("for-each-ref", "--format=%(objectname)", f"--contains={chosen[0]}")
        beside = repo.text("rev-list", *tips.split(), *chosen, f"^{new}", "--").split()
        others = [sha for sha in others if sha in beside]
    return [*reversed(others), *chosen]


def _candidates(repo: Repository, new: str) -> list[Commit]:
    listing = ("rev-list", "--no-merges", "--topo-order", f"--max-count={_SEARCHED}")
    return read_commits(repo, repo.text(*listing, *_ELSEWHERE, f"^{new}", "--").split())


def _is_proposed(commit: Commit, proposed: bytes) -> bool:
    """`-x`, `--signoff` and a conflict each add lines below the message."""
    return (proposed.lstrip() + b"\n").startswith(commit.message.strip() + b"\n")
