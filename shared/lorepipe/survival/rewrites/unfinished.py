"""Rebases for which git runs no post-rewrite hook. The reflog tells of them."""

import re

from lorepipe.git.commits import walk
from lorepipe.git.repository import Repository
from lorepipe.survival.rewrites.carrying import carry
from lorepipe.survival.rewrites.losses import Loss, left_behind
from lorepipe.survival.rewrites.succession import Move
from lorepipe.survival.rewrites.traces import REBASE_STEPS

_REFLOG = ("log", "--walk-reflogs", "--max-count=1000", "--format=%H %gs", "HEAD", "--")
_START = r"(?:rebase|pull)[^:]*+: checkout "


def after_start(repo: Repository) -> list[Loss]:
    """`rebase --apply` has checked out its base. If upstream has every patch, it ends there."""
    entries = _reflog(repo)
    before = repo.find_commit("ORIG_HEAD")
    if not (entries and before and re.match(_START, entries[0][1])):
        return []
    unpicked = ("--cherry-pick", "--right-only", "--no-merges", "--max-count=1")
    if repo.run("rev-list", *unpicked, f"HEAD...{before}", "--"):
        return []
    dropped = [commit.sha for commit in walk(repo, [before], [entries[0][0]])]
    return left_behind(repo, dropped, "dropped", ["HEAD", f"^{before}"])


def after_quit(repo: Repository) -> list[Loss]:
    """At the first commit or checkout after `rebase --quit`, which deletes git's list of pairs."""
    entries = _reflog(repo)[1:]
    if not entries or not any(f" ({step}): " in entries[0][1] for step in REBASE_STEPS):
        return []
    onto = next((sha for sha, action in entries if re.match(_START, action)), None)
    before = repo.find_commit("ORIG_HEAD")
    if onto is None or before is None:
        return []
    stop = entries[0][0]
    olds: dict[tuple[str, bytes], list[str]] = {}
    for commit in walk(repo, [before], [stop]):
        olds.setdefault(commit.likeness, []).append(commit.sha)
    made = walk(repo, [stop], [onto, before])
    twins = ((commit.sha, olds.get(commit.likeness, [])) for commit in made)
    return carry(repo, [Move(new, namesakes) for new, namesakes in twins if len(namesakes) == 1])


def _reflog(repo: Repository) -> list[tuple[str, str]]:
    return [line.partition(" ")[::2] for line in repo.text(*_REFLOG, ok=(0, 128)).splitlines()]
