"""The post-merge hook: note what `git merge --squash` staged, before a stash erases git's list."""

from lorepipe.git.repository import Repository
from lorepipe.hooks.git import squashing


def allows(arguments: list[str]) -> bool:
    squashing.before_commit(Repository())
    return True
