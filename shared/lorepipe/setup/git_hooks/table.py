"""The git hooks that we install. Each has a handler in `lorepipe.hooks.git`."""

from typing import NamedTuple

from lorepipe.capture.pending.marker import MARKER
from lorepipe.setup.git_hooks import rewrite_idling as rewrites
from lorepipe.survival.squash import merge as squash_merge


class Hook(NamedTuple):
    name: str
    purpose: str
    reads_stdin: bool = False
    may_veto: bool = False
    is_optional: bool = False
    """Where someone else's file keeps git from running it, the others are still installed."""
    idle_when: str = "false"
    """A POSIX `sh` test of the hook's arguments. If it holds, Python is not started."""


# A record needs a colon, and a secret an assignment, a long token, a flag or a key's armour. Only
# grep's "no match" is believed, so a missing grep or file leaves the decision to Python.
# The message file lies in the git directory, beside the mark of a capture that may be waiting.
_PLAIN_MESSAGE = f"""[ ! -e "${{1%/*}}/{MARKER}" ] && {{
  LC_ALL=C grep -Eq -e '[:=]|--|[A-Za-z0-9_./+-]{{14}}|[^ -~]' -- "$1" 2>/dev/null
  [ $? = 1 ]
}}"""

# A rebase writes SQUASH_MSG too, but never under this heading.
_IS_SQUASHING = f"""[ -e "$git_dir/{squash_merge.STATE}" ] || {{
    [ -f "$git_dir/SQUASH_MSG" ] && read -r heading <"$git_dir/SQUASH_MSG" &&
      [ "$heading" = "{squash_merge.HEADING}" ]
  }}"""

_NOTHING_TO_CAPTURE = f"""nothing_to_capture() {{
  {rewrites.FIND_GIT_DIR}
  {_IS_SQUASHING} && return 1
  [ -d "$git_dir/rebase-merge" ] || [ -d "$git_dir/rebase-apply" ] && return 0
  for file in "$git_dir/{MARKER}" "$git_dir"/lorepipe/spool/*; do
    [ -e "$file" ] && return 1
  done
  return 0
}}
nothing_to_capture"""

_BEFORE_COMMIT = f"{rewrites.REMEMBER_PICK}{_NOTHING_TO_CAPTURE}"
_AFTER_COMMIT = f"{rewrites.NOTHING_RECOMMITTED} && {{\n{_NOTHING_TO_CAPTURE}\n}}"

_NO_NOTES = "! git show-ref --verify --quiet refs/notes/commitlore"

HOOKS = (
    Hook("commit-msg", "refuse wrong records and secrets", may_veto=True, idle_when=_PLAIN_MESSAGE),
    Hook("prepare-commit-msg", "attach captures", is_optional=True, idle_when=_BEFORE_COMMIT),
    Hook("post-commit", "settle captures", is_optional=True, idle_when=_AFTER_COMMIT),
    Hook(
        "post-rewrite",
        "carry records through amends and rebases",
        reads_stdin=True,
        is_optional=True,
        idle_when=rewrites.NOTHING_AMENDED,
    ),
    Hook(
        "post-checkout",
        "report records that a rebase drops",
        is_optional=True,
        idle_when=rewrites.STILL_TO_REPLAY,
    ),
    Hook("post-merge", "note what a squash holds", is_optional=True, idle_when='[ "$1" != 1 ]'),
    Hook("pre-push", "share notes", reads_stdin=True, is_optional=True, idle_when=_NO_NOTES),
)
