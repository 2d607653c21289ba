"""The post-rewrite and post-checkout hooks: carry records through amends and rebases."""

import sys

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hooks.git.run import tell
from lorepipe.rewrites import detect, losses

_STEPS = {"amend": detect.carry_amend, "rebase": detect.carry_rebase}


def run_post_rewrite(arguments: list[str]) -> bool:
    """Carry records through an amend or a rebase, and say what was lost."""
    if not arguments or arguments[0] not in _STEPS:
        raise LorepipeError("it needs `amend` or `rebase`, as in `cl-hook git post-rewrite amend`")
    pairs = detect.read_pairs(sys.stdin.read())
    for line in losses.describe(_STEPS[arguments[0]](Repository(), pairs)):
        tell(line)
    return True


def run_post_checkout(arguments: list[str]) -> bool:
    """Do the same for a rebase that replays nothing or was quit, which has no other hook."""
    repo = Repository()
    if repo.has_state("rebase-merge"):
        lost = detect.carry_rebase(repo, ())
    else:
        lost = detect.check_empty_rebase(repo) + detect.carry_quit_rebase(repo)
    for line in losses.describe(lost):
        tell(line)
    return True
