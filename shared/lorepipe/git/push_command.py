"""The `git push` that runs us. Git does not tell its pre-push hook about a dry run."""

import os
import subprocess
from collections.abc import Iterator, Sequence

_GLOBAL_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_PUSH_WITH_VALUE = ("--push-option", "--repo", "--receive-pack", "--exec", "--recurse-submodules")
_GENERATIONS = 32


def is_dry_run() -> bool:
    """Wrappers and hook managers may stand between. False where the system shows no parents."""
    for command in _ancestors():
        if (arguments := push_arguments(command)) is not None:
            return asks_for_dry_run(arguments)
    return False


def push_arguments(command: Sequence[str]) -> list[str] | None:
    """None for any other command. An alias runs as a `git push` of its own."""
    words = iter(command)
    program = os.path.basename(next(words, "")).removesuffix(".exe")
    if program == "git-push":
        return list(words)
    if program == "git":
        for word in words:
            if word == "push":
                return list(words)
            if word in _GLOBAL_WITH_VALUE:
                next(words, None)
    return None


def asks_for_dry_run(arguments: Sequence[str]) -> bool:
    """As git reads them: options may be clustered or abbreviated, and the last one wins."""
    asked = False
    words = iter(arguments)
    for word in words:
        if word in ("--", "--end-of-options"):
            break
        if word.startswith("--"):
            if "--dry-run".startswith(word) or "--no-dry-run".startswith(word):
                asked = word.startswith("--d")
            elif any(option.startswith(word) for option in _PUSH_WITH_VALUE):
                next(words, None)
        elif word.startswith("-"):
            flags, takes_value, value = word.partition("o")
            asked = asked or "n" in flags
            if takes_value and not value:
                next(words, None)
    return asked


def _ancestors() -> Iterator[list[str]]:
    describe = _from_proc if os.path.exists("/proc/self/cmdline") else _from_ps
    pid = os.getppid()
    for _ in range(_GENERATIONS):
        try:
            pid, command = describe(pid)
        except (OSError, ValueError):
            return
        yield command


def _from_proc(pid: int) -> tuple[int, list[str]]:
    """The process's parent, and its own command line."""
    with open(f"/proc/{pid}/stat", "rb") as stat, open(f"/proc/{pid}/cmdline", "rb") as command:
        _, parent, *_ = stat.read().rpartition(b")")[2].split()
        return int(parent), os.fsdecode(command.read()).split("\0")


def _from_ps(pid: int) -> tuple[int, list[str]]:
    asking = ["ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", str(pid)]
    answer = subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    parent, *command = os.fsdecode(answer.stdout).split()
    return int(parent), command
