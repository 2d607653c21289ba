"""The post-rewrite hook: carry records through an amend or a rebase, and say what was lost.

The post-checkout hook: the only one for a rebase that replays nothing, or that was quit.
"""

import os
import sys

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hooks.git.run import tell
from lorepipe.rewrites import carry, detect

_STEPS = {"amend": detect.after_amend, "rebase": detect.after_rebase}


def run_post_rewrite(arguments: list[str]) -> bool:
    if not arguments or arguments[0] not in _STEPS:
        raise LorepipeError("it needs `amend` or `rebase`, as in `cl-hook git post-rewrite amend`")
    pairs = detect.read_pairs(sys.stdin.read())
    for line in carry.describe(_STEPS[arguments[0]](Repository(), pairs)):
        tell(line)
    return True


def run_post_checkout(arguments: list[str]) -> bool:
    repo = Repository()
    if os.path.isdir(os.path.join(repo.git_dir, "rebase-merge")):
        lost = detect.after_rebase(repo, ())
    else:
        lost = detect.after_start(repo) + detect.after_quit(repo)
    for line in carry.describe(lost):
        tell(line)
    return True
