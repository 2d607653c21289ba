"""Conversations as the hosts' hooks see them, kept until a commit gives them a meaning.

Every host hook imports this package, so the work of a commit is imported when there is one.
"""

from typing import TYPE_CHECKING

from lorepipe.capture.observation.spool import Spool, Summary

if TYPE_CHECKING:
    from lorepipe.git.repository import Repository


def before_commit(repo: "Repository") -> list[str]:
    """Stage a record for the commit being made, given consent. Returns lines for the user."""
    return []


def after_commit(repo: "Repository") -> list[str]:
    """Suggest a record for HEAD, and clear what it has used. Returns lines for the user."""
    return []


def spool_summary(repo: "Repository") -> Summary:
    return Spool(repo.git_dir).summary()
