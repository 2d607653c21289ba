"""Moving records from rewritten commits to their successors, as notes."""

from collections.abc import Sequence

from lorepipe.git.commits import read_commits
from lorepipe.git.repository import Repository
from lorepipe.history.ingest import paths_of
from lorepipe.history.policy import trust_policy
from lorepipe.protocol.messages import may_hold_record
from lorepipe.survival.rewrites.losses import Loss
from lorepipe.survival.rewrites.passages import read_notes, write_notes
from lorepipe.survival.rewrites.renaming import renamed
from lorepipe.survival.rewrites.reverts import undone_by, untied
from lorepipe.survival.rewrites.succession import Move, Succession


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
