"""Distilling for HEAD on request, at any time after it was made."""

from msgspec.structs import replace

from lorepipe.capture.observation.drafting import draft_from
from lorepipe.capture.observation.invitation import withdraw_invitations
from lorepipe.capture.observation.involvement import Involved, involved, is_original, uncommitted
from lorepipe.capture.observation.settling import best, settle
from lorepipe.capture.pending.settling import accept, waiting
from lorepipe.capture.pending.store import Pending
from lorepipe.capture.policy import Policy
from lorepipe.capture.transaction.judging import finished
from lorepipe.git.repository import Repository
from lorepipe.wire import Draft


def distil_head(repo: Repository, head: str, policy: Policy) -> list[Pending]:
    """HEAD's suggestions, those that the hook left included. Given consent, they become notes."""
    settle(repo, _conversations(repo, head), head)
    suggestions = _suggestions(repo, head)
    if not (suggestions and policy.has_local_consent):
        return suggestions
    accepted = [accept(repo, pending.id, head) for pending in suggestions]
    withdraw_invitations(repo.git_dir, older_than=0)
    return accepted


def preview(repo: Repository, head: str, policy: Policy) -> list[Draft]:
    """What `distil_head` would offer. The spool stays as it is."""
    fresh = finished(best(draft_from(repo, _conversations(repo, head), head), policy))
    held = [draft for pending in _suggestions(repo, head) for draft in pending.drafts]
    return [replace(draft, commit=head) for draft in (*held, *fresh)]


def _conversations(repo: Repository, head: str) -> list[Involved]:
    """Talk about a file that has changed again since HEAD may be about that change, so it waits."""
    if not is_original(repo, head) or not (everyone := involved(repo, head)):
        return []
    changing = uncommitted(repo)
    done = (replace(each, committed=each.committed - changing) for each in everyone)
    return [c for c in done if any(c.committed.intersection(e.paths) for e in c.entries)]


def _suggestions(repo: Repository, head: str) -> list[Pending]:
    captures, _ = waiting(repo)
    wanted = ("suggested", "observation", head)
    return [each for each in captures if (each.phase, each.origin, each.commit) == wanted]
