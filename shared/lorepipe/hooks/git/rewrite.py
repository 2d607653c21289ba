"""The post-rewrite and post-checkout hooks: carry records through amends and rebases."""

import sys

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hooks.git.run import name_stranded, tell, warn_on_failure
from lorepipe.rewrites import detect, losses

_STEPS = {"amend": detect.carry_amend, "rebase": detect.carry_rebase}


def run_post_rewrite(arguments: list[str]) -> bool:
    """Carry records through an amend or a rebase, and say what was lost."""
    if not arguments or arguments[0] not in _STEPS:
        raise LorepipeError("it needs `amend` or `rebase`, as in `cl-hook git post-rewrite amend`")
    repo, pairs = Repository(), detect.read_pairs(sys.stdin.read())
    with warn_on_failure("records did not follow their commits; run commitlore recover"):
        for line in losses.report(repo, _STEPS[arguments[0]](repo, pairs)):
            tell(line)
    if arguments[0] == "rebase":
        name_stranded(Repository())  # Opened again, to see the notes that were just carried.
    return True


def run_post_checkout(arguments: list[str]) -> bool:
    """Do the same for a rebase that replays nothing, for which git runs no post-rewrite."""
    repo = Repository()
    if repo.has_state("rebase-merge"):
        for line in losses.report(repo, detect.carry_rebase(repo, ())):
            tell(line)
        name_stranded(Repository())
    return True
