"""The post-checkout hook: the only one that git runs for a rebase with nothing left to replay."""

import os

from lorepipe.git.repository import Repository
from lorepipe.hooks.git import tell
from lorepipe.survival.rewrites import losses, rebases


def allows(arguments: list[str]) -> bool:
    repo = Repository()
    if os.path.isdir(os.path.join(repo.git_dir, "rebase-merge")):
        for line in losses.describe(rebases.after_rebase(repo, ())):
            tell(line)
    return True
