"""The part of post-commit that follows a cherry-pick, a reset or `rebase --quit`."""

import os
from collections.abc import Collection

from lorepipe.git.repository import Repository
from lorepipe.hooks.git import contained, tell


def carry_records(repo: Repository, squashed: Collection[str]) -> None:
    if any(os.path.isdir(f"{repo.git_dir}/rebase-{kind}") for kind in ("merge", "apply")):
        return
    with contained(
        "records may not have followed their commits; check with cl-validate --conserve"
    ):
        from lorepipe.survival.rewrites import losses, picks, resets, unfinished

        lost = unfinished.after_quit(repo) + picks.after_commit(repo)
        for line in losses.describe(lost + resets.after_commit(repo, squashed)):
            tell(line)
