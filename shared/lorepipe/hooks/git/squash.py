"""The hooks' part in `git merge --squash`. The records go in a note: the message is the user's."""

from collections.abc import Sequence

from lorepipe.git.repository import Repository
from lorepipe.hooks.git.run import name_stranded, tell, warn_on_failure
from lorepipe.rewrites import squash_state
from lorepipe.text import counted, escape_controls
from lorepipe.wire import Problem

_NOTICES_SHOWN = 10
_QUOTED = "    "


def run_post_merge(arguments: list[str]) -> bool:
    """Copy the list of what a squash staged, or after a pull name the records that it strands."""
    repo = Repository()
    if arguments[:1] == ["1"]:
        before_commit(repo)  # A stash would erase git's own list.
    else:
        name_stranded(repo)
    return True


def before_commit(repo: Repository) -> None:
    """Copy the list of the commits of any squash that is staged."""
    with warn_on_failure("this squash will lose its records; cl-squash-preserve restores them"):
        squash_state.remember(repo)


def after_commit(repo: Repository) -> list[str]:
    """Give HEAD the records of the commits that it squashes, and return those commits."""
    commits: list[str] = []
    waiting: list[str] = []
    with warn_on_failure("a squash's records were not kept; cl-squash-preserve restores them"):
        commits, waiting = squash_state.find_concluded(repo)
        if not commits:
            squash_state.settle(repo, waiting)
    if commits and repo.head:
        squashed = f"{repo.head[:12]}..{commits[-1][:12]}"
        command = f"cl-squash-preserve {squashed} --target {repo.head[:12]}"
        with warn_on_failure(f"the squashed commits' records were not kept; run {command}"):
            _preserve(repo, commits, repo.head, command)
            squash_state.settle(repo, waiting)
    return commits


def drop_settled(problems: list[Problem], content: str, repo: Repository) -> list[Problem]:
    """Drop the problems of the squashed records, which their note is about to fix."""
    if not problems or not (commits := squash_state.list_staged(repo)):
        return problems
    from lorepipe.history.read import CommitSet

    refs = {declaration.ref for declaration in CommitSet(repo, commits).declarations}
    rows = content.split("\n") if squash_state.HEADING in content else []
    quoted = {number for number, row in enumerate(rows, 1) if row.startswith(_QUOTED)}
    return [
        problem
        for problem in problems
        if problem.rule == "secret" or problem.line not in quoted
        if problem.rule != "dangling-ref" or problem.value not in refs
    ]


def _preserve(repo: Repository, commits: Sequence[str], head: str, command: str) -> None:
    from lorepipe.rewrites.squash import is_unrelated, preserve
    from lorepipe.rewrites.stranded import write_verdicts

    if is_unrelated(repo, commits, head):
        detail = "this commit changes none of the squashed files, so it gets none of their records"
        tell(f"lorepipe: {detail}; if it should, run: {command}")
        return
    result = preserve(repo, commits, head)
    write_verdicts(repo, "reported", result.left_out)
    if count := len(result.written):
        tell(f"lorepipe: kept {counted(count, 'record')} of the squashed commits in a note")
    for notice in result.notices[:_NOTICES_SHOWN]:
        tell(f"lorepipe: {escape_controls(notice.detail)}")
    if (more := len(result.notices) - _NOTICES_SHOWN) > 0:
        tell(f"lorepipe: and {more} more; to see them all, run: {command}")
