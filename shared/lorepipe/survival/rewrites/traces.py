"""Files in the git directory through which one hook tells a later one what it saw.

The hook scripts write or test them in `sh`. They last for one operation.
"""

PICKED = "lorepipe-picked"
"""The commit that is being cherry-picked."""
PROPOSED = "lorepipe-proposed"
"""The message that `cherry-pick --no-commit` or `revert --no-commit` proposed."""
UNDONE = "lorepipe-undone"
"""The last commit made since a reset, then the undone commits whose changes still wait."""
AMENDS = "lorepipe-amends"
"""Old and new commits, a pair a line. It lies in the rebase's own folder, and goes with it."""
REBASE_STEPS = ("pick", "reword", "edit", "fixup", "squash", "continue")
"""In the reflog, with no rebase under way and no `finish` after it, one of these marks a quit."""
