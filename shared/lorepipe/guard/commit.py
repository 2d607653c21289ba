"""The guard at `git commit`, as `commitlore.guard` sets it: `warn`, `block` or `off`."""

from typing import TYPE_CHECKING, NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.wire import Gap, Line, Notice

if TYPE_CHECKING:
    from lorepipe.git.patch import FilePatch
    from lorepipe.guard.proposal import Proposal

_INDEX_SECONDS = 3.0  # A cold index is resumed by the next commit.
_FOLLOWING_SECONDS = 0.05
# A lasting gap, such as a shallow clone's, would be repeated at every commit.
_PASSING_GAPS = ("index-unfinished", "mining-unfinished")


class CommitCheck(NamedTuple):
    """What to show the person who commits, and whether to refuse the commit."""

    lines: list[Line]
    blocks: bool = False


def check_commit(repo: Repository, message: str) -> CommitCheck:
    """Check what is about to be committed with this message. A rebase is never checked."""
    if not repo.config.flag("commitlore.guard") or repo.is_rebasing:
        return CommitCheck([])
    from lorepipe.git.revisions import list_next_parents
    from lorepipe.guard.check import Guard
    from lorepipe.history.index import UNFINISHED
    from lorepipe.history.memory import Memory

    mode = (repo.config.get("commitlore.guard") or "").lower()
    parents = list_next_parents(repo)
    try:
        memory = Memory.open(repo, tips=parents, budget=_INDEX_SECONDS)
        guard = Guard(memory, budget=_FOLLOWING_SECONDS)
        lines: list[Line] = [gap for gap in memory.gaps if gap.reason in _PASSING_GAPS]
        if guard.is_empty:
            return CommitCheck(lines)
        result = guard.check(_read_own_change(repo, message, parents[1:]))
    except LorepipeError as error:
        return CommitCheck([Gap("unchecked", f"the guard did not check this commit: {error}")])
    # The part of history that is still unread may retire the record.
    blocks = mode == "block" and bool(result.matches) and UNFINISHED not in memory.gaps
    lines += [*result.gaps, *result.matches]
    lines += (notice for notice in result.notices if notice.reason == "not-waived")
    if result.matches and mode not in ("warn", "block"):
        detail = "commitlore.guard is not warn, block or off, so it counts as warn"
        lines.append(Notice("unknown-setting", detail))
    return CommitCheck(lines, blocks)


def _read_own_change(repo: Repository, message: str, merged: list[str]) -> "Proposal":
    """Read the staged changes. Of a merge, keep only the lines that no parent has."""
    from lorepipe.git.diffs import staged_changes
    from lorepipe.guard.proposal import Proposal

    proposal = Proposal.from_staged(repo)
    proposal.message = message
    for parent in merged:
        theirs = {file.path: file for file in staged_changes(repo, parent).files}
        proposal.files = [
            file.without(_numbers(file) - _numbers(theirs[file.path]))
            for file in proposal.files
            if file.path in theirs
        ]
    return proposal


def _numbers(file: "FilePatch") -> set[int]:
    return {line.number for line in file.added}
