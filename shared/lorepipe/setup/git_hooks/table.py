"""The git hooks that we install. Each has a handler in `lorepipe.hooks.git`."""

from typing import NamedTuple


class Hook(NamedTuple):
    name: str
    purpose: str
    reads_stdin: bool = False
    may_veto: bool = False
    idle_when: str = "false"
    """A POSIX `sh` test of the hook's arguments. If it holds, Python is not started."""


# A record needs a colon, and a secret an assignment, a long token or a key's armour. Only grep's
# "no match" is believed, so a missing grep or file leaves the decision to Python.
_PLAIN_MESSAGE = """{
  LC_ALL=C grep -Eq -e '[:=]|-----|[A-Za-z0-9_./+-]{14}|[^ -~]' -- "$1" 2>/dev/null
  [ $? = 1 ]
}"""

HOOKS = (
    Hook("commit-msg", "refuse wrong records and secrets", may_veto=True, idle_when=_PLAIN_MESSAGE),
)
