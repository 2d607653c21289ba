"""Which commands from a host's settings may be run. A clone's settings are anyone's text."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from string import Template

from lorepipe.git.repository import Repository
from lorepipe.setup.doctor.probe import ProbeError
from lorepipe.setup.launcher import installed_command

_OURS = ("cl-hook", "cl-mcp", "commitlore")
_FORGIVING = re.compile(r"\|\| *(exit 0|true|:) *$")


class ForeignCommandError(Exception):
    """The command does more than start one of our programs."""


class NotOnPathError(ProbeError):
    """The host would not find the program."""


def hook_words(command: str) -> list[str]:
    """Without the ending that hides a failure from the host, and would hide it from us."""
    try:
        words = shlex.split(_FORGIVING.sub("", command))
    except ValueError:
        raise ProbeError("has a quote that is not closed") from None
    if not all(re.fullmatch(r"[\w=./-]+", word) for word in words[1:]):
        raise ForeignCommandError
    return words


def variables_of(repo: Repository) -> dict[str, str]:
    """What hosts tell their commands, or expand in them."""
    names = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR", "workspaceFolder")
    return dict.fromkeys(names, repo.directory)


def runnable(repo: Repository, words: Sequence[str]) -> list[str]:
    """The command with its variables expanded and its program found, if that is one of ours."""
    known = os.environ | variables_of(repo)
    program, *arguments = (Template(word).safe_substitute(known) for word in words)
    name = os.path.splitext(os.path.basename(program))[0]
    if name not in _OURS:
        raise ForeignCommandError
    if not os.path.dirname(program):
        if not (found := shutil.which(program)):
            raise NotOnPathError(f"runs {program}, which is not on PATH")
        return [found, *arguments]
    path = os.path.realpath(os.path.join(repo.directory, os.path.expanduser(program)))
    is_from_clone = path.startswith(repo.directory + os.sep) and os.path.exists(path)
    if is_from_clone and path != os.path.realpath(installed_command(name)):
        raise ForeignCommandError
    return [path, *arguments]
