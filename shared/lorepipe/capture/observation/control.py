"""Starting and stopping, for every work tree of a clone."""

from lorepipe.capture.observation import switch
from lorepipe.capture.observation.invitation import withdraw_invitations
from lorepipe.capture.observation.spool import Spool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.wire import Notice


def start(repo: Repository) -> Notice:
    if repo.root is None:
        raise LorepipeError(f"{repo.git_dir} has no work tree here; run this in a checkout")
    if switch.is_on(repo.common_dir):
        return Notice("unchanged", "observation is already on")
    switch.turn_on(repo.common_dir)
    return Notice(
        "observing",
        "observation is on: prompts and agents' replies are kept, with secrets masked, in "
        f"{Spool(repo.git_dir).folder} until a commit uses them; commitlore stop ends it",
    )


def stop(repo: Repository, *, keep: bool) -> Notice:
    was_on = switch.is_on(repo.common_dir)
    switch.turn_off(repo.common_dir)
    conversations = 0
    for git_dir in switch.git_dirs(repo.common_dir):
        conversations += Spool(git_dir).summary().conversations
        withdraw_invitations(git_dir, older_than=0)
        if not keep:
            Spool(git_dir).erase()
    state = "observation is off" if was_on else "observation was already off"
    if not conversations:
        return Notice("stopped" if was_on else "unchanged", f"{state}, and the spool is empty")
    held = f"{conversations} conversation{'s' if conversations > 1 else ''}"
    fate = "is kept for later commits" if keep else "was deleted"
    return Notice("stopped", f"{state}, and the spool of {held} {fate}")
