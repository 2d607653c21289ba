"""The hooks' part in `git merge --squash`. The records go in a note: the message is the user's.

The post-merge hook: note what `git merge --squash` staged, before a stash erases git's list.
"""

from collections.abc import Sequence

from lorepipe.git.repository import Repository
from lorepipe.hooks.git.run import contained, tell
from lorepipe.rewrites import squash_state as squash_merge
from lorepipe.text import one_line
from lorepipe.wire import Problem

_ASIDES_SHOWN = 10
_QUOTED = "    "


def before_commit(repo: Repository) -> None:
    with contained("this squash will lose its records; cl-squash-preserve restores them"):
        if squash_merge.is_overdue(repo):
            after_commit(repo)
        squash_merge.remember(repo)


def after_commit(repo: Repository) -> list[str]:
    """Returns the commits that HEAD squashes."""
    commits: list[str] = []
    waiting: list[str] = []
    with contained("a squash's records were not kept; cl-squash-preserve restores them"):
        commits, waiting = squash_merge.concluded(repo)
        if not commits:
            squash_merge.settle(repo, waiting)
    if commits and repo.head:
        squashed = f"{repo.head[:12]}..{commits[-1][:12]}"
        command = f"cl-squash-preserve {squashed} --target {repo.head[:12]}"
        with contained(f"the squashed commits' records were not kept; run {command}"):
            _preserve(repo, commits, repo.head, command)
            squash_merge.settle(repo, waiting)
    return commits


def without_settled(problems: list[Problem], content: str, repo: Repository) -> list[Problem]:
    """Drop what commit-msg would say of the squashed records, which the note is about to mend."""
    if not problems or not (commits := squash_merge.under_way(repo)):
        return problems
    from lorepipe.history.read import Sources

    refs = {declaration.ref for declaration in Sources(repo, commits).declarations}
    rows = content.split("\n") if squash_merge.HEADING in content else []
    quoted = {number for number, row in enumerate(rows, 1) if row.startswith(_QUOTED)}
    return [
        problem
        for problem in problems
        if problem.rule == "secret" or problem.line not in quoted
        if problem.rule != "dangling-ref" or problem.value not in refs
    ]


def _preserve(repo: Repository, commits: Sequence[str], head: str, command: str) -> None:
    from lorepipe.rewrites.squash import is_unrelated, preserve

    if is_unrelated(repo, commits, head):
        detail = "this commit changes none of the squashed files, so it gets none of their records"
        tell(f"lorepipe: {detail}; if it should, run: {command}")
        return
    result = preserve(repo, commits, head)
    if count := len(result.written):
        records = "1 record" if count == 1 else f"{count} records"
        tell(f"lorepipe: kept {records} of the squashed commits in a note")
    for aside in result.asides[:_ASIDES_SHOWN]:
        tell(f"lorepipe: {one_line(aside.detail)}")
    if (more := len(result.asides) - _ASIDES_SHOWN) > 0:
        tell(f"lorepipe: and {more} more; to see them all, run: {command}")


def run_post_merge(arguments: list[str]) -> bool:
    before_commit(Repository())
    return True
