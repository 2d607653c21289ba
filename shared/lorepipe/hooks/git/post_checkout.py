"""The post-checkout hook: the only one for a rebase that replays nothing, or that was quit."""

import os

from lorepipe.git.repository import Repository
from lorepipe.hooks.git import tell
from lorepipe.survival.rewrites import losses, rebases, unfinished


def allows(arguments: list[str]) -> bool:
    repo = Repository()
    if os.path.isdir(os.path.join(repo.git_dir, "rebase-merge")):
        lost = rebases.after_rebase(repo, ())
    else:
        lost = unfinished.after_start(repo) + unfinished.after_quit(repo)
    for line in losses.describe(lost):
        tell(line)
    return True
