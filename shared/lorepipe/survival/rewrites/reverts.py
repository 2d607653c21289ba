"""Records that a rewrite brings back into force, by untying a revert from what it undid."""

from collections.abc import Collection, Iterable, Sequence

from lorepipe.decoding import decode_document
from lorepipe.git.commits import Commit, existing_commits, read_commits
from lorepipe.git.repository import Repository
from lorepipe.history.moved_reverts import moved_target
from lorepipe.protocol.reverts import may_revert, reverted_commits
from lorepipe.survival.inheritance.sources import Sources
from lorepipe.survival.rewrites.losses import Loss, records_at
from lorepipe.survival.rewrites.succession import Move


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
