"""The part of post-commit that follows a cherry-pick or a reset."""

import os

from lorepipe.git.repository import Repository
from lorepipe.hooks.git import contained, tell


def carry_records(repo: Repository) -> None:
    if any(os.path.isdir(f"{repo.git_dir}/rebase-{kind}") for kind in ("merge", "apply")):
        return
    with contained(
        "records may not have followed their commits; check with cl-validate --conserve"
    ):
        from lorepipe.survival.rewrites import losses, picks, resets

        for line in losses.describe(picks.after_commit(repo) + resets.after_commit(repo)):
            tell(line)
