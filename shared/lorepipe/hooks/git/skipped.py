"""The work of our git hooks, for an agent host whose shell turns git's hooks off.

The host's own hook calls these around the agent's command. They print nothing, and do nothing in
a clone where our git hooks are not installed.
"""

import os
from itertools import pairwise, takewhile

from lorepipe.files import State, is_armed, read_if_present
from lorepipe.git.commits import read_commits
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import read_reflog
from lorepipe.git.worktree import find_hooks_folder
from lorepipe.history import validate
from lorepipe.hooks.git import commit, commit_msg
from lorepipe.wire import Violation

_MOVES_READ = 50


def check_message(repo: Repository, message: str, *, is_amend: bool) -> tuple[str, bool]:
    """Return what commit-msg would say of a message, and whether it would refuse it."""
    if not _is_installed(repo):
        return "", False
    draft = commit_msg.NextCommit(repo, message, lambda: is_amend, is_staged=False)
    lines, refuses = commit_msg.judge(draft)
    return "\n".join(lines), refuses


def catch_up(repo: Repository, old_head: str | None) -> list[str]:
    """Do the hooks' work for the commits made since HEAD was `old_head`, and return their lines."""
    if not _is_installed(repo) or repo.is_rebasing:
        return []
    from lorepipe.rewrites import detect, losses, stranded

    moves = [*read_reflog(repo, limit=_MOVES_READ), None]
    since = takewhile(lambda pair: pair[0] and pair[0].sha != old_head, pairwise(moves))
    made = [(new, old) for new, old in since if new and new.action.startswith("commit")][::-1]
    lines = _validate(repo, [new.sha for new, _ in made]) if made else []
    for new, old in made:
        lines += _guard(repo, new.sha)
        if old and new.action.startswith("commit (amend)"):
            repo = Repository(repo.directory)  # Opened again, to see the latest notes.
            lines += losses.report(repo, detect.carry_amend(repo, [(old.sha, new.sha)]))
        lines += _attach(repo, new.sha)
    if made:
        repo = Repository(repo.directory)
        lines += losses.report(repo, detect.carry_reset(repo)) + commit.settle_captures(repo)
    return lines + stranded.announce(Repository(repo.directory))


def _is_installed(repo: Repository) -> bool:
    folders = (State.HOOKS.under(repo.common_dir), find_hooks_folder(repo))
    scripts = (read_if_present(os.path.join(folder, "commit-msg")) for folder in folders)
    return any(script and b"lorepipe" in script for script in scripts)


def _validate(repo: Repository, shas: list[str]) -> list[str]:
    """Word the violations in commits that were already made. Warnings come too late."""
    rules = validate.read_rules(repo)
    result = validate.validate_commits(repo, shas, rules, lambda: commit_msg.open_memory(repo))
    violations = [each for each in result.problems if isinstance(each, Violation)]
    if not violations:
        return []
    heading = f"lorepipe: a new commit holds a {commit_msg.name_fault(violations)}"
    advice = "Do not push it as it is. To fix the last commit's message: git commit --amend"
    return [heading, *commit_msg.render_all(violations), advice]


def _guard(repo: Repository, sha: str) -> list[str]:
    """Word what a commit brings back. Its files may not have been staged before the command."""
    if not repo.config.flag("commitlore.guard") or len(read_commits(repo, [sha])[0].parents) != 1:
        return []
    from lorepipe.guard.check import Guard
    from lorepipe.guard.proposal import Proposal

    proposal = Proposal.from_range(repo, f"{sha}^..{sha}")
    matches = Guard(commit_msg.open_memory(repo)).check(proposal).matches
    heading = f"lorepipe: warning: commit {sha[:12]} brings back something that was ruled out"
    return [heading, *commit_msg.render_all(matches)] if matches else []


def _attach(repo: Repository, sha: str) -> list[str]:
    if not is_armed(repo.git_dir):
        return []
    from lorepipe.capture.attach import attach_as_note

    return attach_as_note(repo, sha)
