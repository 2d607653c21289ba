"""The prepare-commit-msg hook: attach what was captured for this very change.

The post-commit hook: consume what the commit took, and say what is left waiting.

The part of post-commit that follows a cherry-pick, a reset or `rebase --quit`.

Conversations as the hosts' hooks see them, kept until a commit gives them a meaning.

Every host hook imports this package, and most commits concern no conversation, so the rest is
imported only once there is work for it.
"""

import os
import time
from collections.abc import Collection

from lorepipe.capture.pending import is_replaying
from lorepipe.capture.spool import Spool, Summary
from lorepipe.errors import LorepipeError
from lorepipe.files import is_armed
from lorepipe.git.repository import Repository
from lorepipe.hooks.git import squash
from lorepipe.hooks.git.run import contained, tell


def before_commit(repo: "Repository") -> list[str]:
    """Stage a record for the commit being made, given consent. Returns lines for the user."""
    from lorepipe.capture.exchanges import involved, is_original

    if is_original(repo, None) and (conversations := involved(repo, None)):
        from lorepipe.capture.policy import load_policy

        if (policy := load_policy(repo)).has_local_consent:
            from lorepipe.capture.observe import stage

            stage(repo, conversations, policy)
    return []


def after_commit(repo: "Repository") -> list[str]:
    """Suggest a record for HEAD, and clear what it has used. Returns lines for the user."""
    from lorepipe.capture.exchanges import involved, is_original
    from lorepipe.capture.spool import withdraw_invitations

    Spool(repo.git_dir).prune()
    withdraw_invitations(repo.git_dir)
    if repo.head and (conversations := involved(repo, repo.head)) and is_original(repo, repo.head):
        from lorepipe.capture.observe import settle

        return settle(repo, conversations, repo.head)
    return []


def spool_summary(repo: "Repository") -> Summary:
    """The conversations and turns that wait in this work tree."""
    return Spool(repo.git_dir).summary()


_MOMENT = 2  # Seconds. Git fixed the author date before it ran the hooks.


def run_prepare_commit_msg(arguments: list[str]) -> bool:
    if not arguments:
        raise LorepipeError(
            "it needs the message file, as in `cl-hook git prepare-commit-msg FILE`"
        )
    path, source, reused = [*arguments, "", ""][:3]
    repo = Repository()
    squash.before_commit(repo)
    if source in ("merge", "squash") or is_replaying(repo):
        return True
    with contained("the observed conversations were not distilled"):
        for line in before_commit(repo):
            tell(line)
    if is_armed(repo.git_dir):
        from lorepipe.capture.attach import attach

        is_new = reused != "HEAD" and not _keeps_heads_date(repo) and not _is_gits_own(repo)
        attach(repo, path, is_new=is_new, is_template=source == "template")
    return True


def _keeps_heads_date(repo: Repository) -> bool:
    """The only sign that git gives of `--amend -m`: an author date that is HEAD's, and not now."""
    authored, committed = (os.environ.get(f"GIT_{who}_DATE", "") for who in ("AUTHOR", "COMMITTER"))
    seconds = authored.removeprefix("@").partition(" ")[0]
    if repo.head is None or not seconds.isdecimal():
        return False
    if seconds in committed or abs(time.time() - int(seconds)) <= _MOMENT:
        return False
    return seconds == repo.text("log", "-1", "--format=%at", repo.head, "--")


def _is_gits_own(repo: Repository) -> bool:
    """A revert without conflicts leaves no REVERT_HEAD, only the message that git proposed."""
    return os.path.exists(os.path.join(repo.git_dir, "MERGE_MSG"))


def carry_records(repo: Repository, squashed: Collection[str]) -> None:
    if any(os.path.isdir(f"{repo.git_dir}/rebase-{kind}") for kind in ("merge", "apply")):
        return
    with contained(
        "records may not have followed their commits; check with cl-validate --conserve"
    ):
        from lorepipe.rewrites import carry, detect

        lost = detect.after_quit(repo) + detect.carry_picked(repo)
        for line in carry.describe(lost + detect.carry_reset(repo, squashed)):
            tell(line)


def run_post_commit(arguments: list[str]) -> bool:
    repo = Repository()
    squashed = squash.after_commit(repo)
    carry_records(repo, squashed)
    if is_replaying(repo):
        return True
    if is_armed(repo.git_dir):
        from lorepipe.capture.attach import consume

        with contained("the pending captures were not settled"):
            for line in consume(repo):
                tell(line)
    for line in after_commit(repo):
        tell(line)
    return True
