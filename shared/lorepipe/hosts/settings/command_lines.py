"""Writing the commands in a host's settings, and telling whose a command is."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

HOOK, SERVER = "cl-hook", "cl-mcp"

_WORD = re.compile(r"""(?:"[^"]*+"|'[^']*+'|[^\s"';&|])++|[;&|]++""")
_EXTENSIONS = (".exe", ".cmd", ".mjs", ".js")


def hook_command(host: str, program: str = HOOK) -> str:
    if program != HOOK:
        return f"{_quoted(program)} {host}"
    # Whoever shares the file may lack the command, and a host may take that failure for a refusal.
    # Windows PowerShell has no `||`, but there the failure is exit 1, which refuses nothing.
    return f"{HOOK} {host}" + ("" if os.name == "nt" else " || exit 0")


def repointed(command: str, program: str) -> str:
    """One of our hook commands, moved from another installation. Its flags stay."""
    first, *_ = _WORD.findall(command)
    if _program(first) == HOOK and re.match(r"""["']?(/|[A-Za-z]:)""", first):
        return command.replace(first, _quoted(program), 1)
    return command


def is_our_hook(command: str) -> bool:
    names = [_program(word) for word in _first_command(command)]
    return HOOK in names or ("commitlore", "hook") in pairwise(names)


def is_commitlore_hook(command: str) -> bool:
    words = _first_command(command)
    is_theirs = any(_program(word).startswith("commitlore") for word in words)
    return is_theirs and "inject" in words and "--hook-input" in words


def is_our_server(words: Sequence[str]) -> bool:
    return any(_program(word) == SERVER for word in words)


def is_commitlore_server(words: Sequence[str]) -> bool:
    return "mcp" in words and any(_program(word) == "commitlore" for word in words)


def _first_command(command: str) -> list[str]:
    """Its words. A line that does the user's own work too is theirs, and has none."""
    words = _WORD.findall(command)
    end = next((index for index, word in enumerate(words) if word[0] in ";&|"), len(words))
    return words[:end] if words[end + 1 : end + 2] in ([], ["true"], ["exit"], [":"]) else []


def _program(word: str) -> str:
    name = re.split(r"[/\\]", word.strip("\"'"))[-1].lower()
    stem, extension = os.path.splitext(name)
    return stem if extension in _EXTENSIONS else name


def _quoted(path: str) -> str:
    # On Windows, Claude Code runs hooks in Git Bash.
    return shlex.quote(path.replace(os.sep, "/"))
