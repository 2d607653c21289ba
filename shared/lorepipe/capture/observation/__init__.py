"""Conversations as the hosts' hooks see them, kept until a commit gives them a meaning.

Every host hook imports this package, and most commits concern no conversation, so the rest is
imported only once there is work for it.
"""

from typing import TYPE_CHECKING

from lorepipe.capture.observation.spool import Spool, Summary

if TYPE_CHECKING:
    from lorepipe.git.repository import Repository


def before_commit(repo: "Repository") -> list[str]:
    """Stage a record for the commit being made, given consent. Returns lines for the user."""
    from lorepipe.capture.observation.involvement import involved, is_original

    if is_original(repo, None) and (conversations := involved(repo, None)):
        from lorepipe.capture.policy import load_policy

        if (policy := load_policy(repo)).has_local_consent:
            from lorepipe.capture.observation.settling import stage

            stage(repo, conversations, policy)
    return []


def after_commit(repo: "Repository") -> list[str]:
    """Suggest a record for HEAD, and clear what it has used. Returns lines for the user."""
    from lorepipe.capture.observation.invitation import withdraw_invitations
    from lorepipe.capture.observation.involvement import involved, is_original

    Spool(repo.git_dir).prune()
    withdraw_invitations(repo.git_dir)
    if repo.head and (conversations := involved(repo, repo.head)) and is_original(repo, repo.head):
        from lorepipe.capture.observation.settling import settle

        return settle(repo, conversations, repo.head)
    return []


def spool_summary(repo: "Repository") -> Summary:
    """The conversations and turns that wait in this work tree."""
    return Spool(repo.git_dir).summary()
