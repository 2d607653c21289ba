"""The post-commit hook: consume what the commit took, and say what is left waiting."""

from lorepipe.capture import observation
from lorepipe.capture.binding import is_replaying
from lorepipe.capture.pending.marker import is_armed
from lorepipe.git.repository import Repository
from lorepipe.hooks.git import contained, squashing, tell
from lorepipe.hooks.git.recommit import carry_records


def allows(arguments: list[str]) -> bool:
    repo = Repository()
    squashed = squashing.after_commit(repo)
    carry_records(repo, squashed)
    if is_replaying(repo):
        return True
    if is_armed(repo.git_dir):
        from lorepipe.capture.transaction.attaching import consume

        with contained("the pending captures were not settled"):
            for line in consume(repo):
                tell(line)
    for line in observation.after_commit(repo):
        tell(line)
    return True
