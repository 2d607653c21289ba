"""The post-rewrite hook: carry records through an amend or a rebase, and say what was lost."""

import sys

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hooks.git import tell
from lorepipe.survival.rewrites import losses, rebases

_STEPS = {"amend": rebases.after_amend, "rebase": rebases.after_rebase}


def allows(arguments: list[str]) -> bool:
    if not arguments or arguments[0] not in _STEPS:
        raise LorepipeError("it needs `amend` or `rebase`, as in `cl-hook git post-rewrite amend`")
    pairs = rebases.read_pairs(sys.stdin.read())
    for line in losses.describe(_STEPS[arguments[0]](Repository(), pairs)):
        tell(line)
    return True
