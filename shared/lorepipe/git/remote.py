"""Talking to a remote, and reading the command line of the git that runs our hook.

This is the only place where git may use the network.
"""

import os
import subprocess
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.files import kill_tree, scratch_file
from lorepipe.git.objects import list_missing
from lorepipe.git.repository import Repository, describe_exit, encode_lines
from lorepipe.text import decode

_NO_TERMINAL = {"GIT_TERMINAL_PROMPT": "0"}
# An empty GIT_ASKPASS also overrides core.askPass. Credential helpers still answer.
_NO_DIALOG = {
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# With no refmap and no destination, a fetch brings objects and moves no ref.
_FETCH = (
    *("fetch", "--quiet", "--refmap=", "--no-write-fetch-head", "--no-tags", "--no-prune"),
    *("--no-recurse-submodules", "--no-auto-gc", "--no-filter", "--stdin"),
)
_PUSH = (
    *("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed"),
    "--recurse-submodules=no",
)
_TRACKING_PLACES = ("refs/remotes/", "refs/notes/remotes/", "refs/tags/")


_GLOBAL_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_PUSH_WITH_VALUE = ("--push-option", "--repo", "--receive-pack", "--exec", "--recurse-submodules")
_GENERATIONS = 32


class TransportError(LorepipeError):
    """The remote could not be reached, or failed."""


class RejectedError(TransportError):
    """The remote answered a push, and did not take it."""


class TransportOptions(NamedTuple):
    """How long each exchange with the remote may take, and how it may ask for a password."""

    timeout: float | None = 30
    askpass: bool = True
    terminal: bool = False


class Remote:
    """A remote that the repository's config names, or a URL."""

    def __init__(self, repo: Repository, name: str, manner: TransportOptions) -> None:
        known = repo.config.subsections("remote", "url")
        if name not in known and "://" not in name:
            fix = f"name one of {', '.join(known)}" if known else "add it with git remote add"
            raise LorepipeError(f"there is no remote named {name!r}; {fix}")
        self.name = name
        self._repo = repo
        self._manner = manner

    def refs(self) -> dict[str, str]:
        """Ask the remote for its refs."""
        listing = self._run(["ls-remote", "--refs", "--", self.name])
        return {ref: sha for sha, ref in (row.split("\t") for row in listing.split("\n") if row)}

    def fetch(self, wanted: Sequence[str]) -> None:
        """Fetch the objects of these refs or ids, and move no ref."""
        self._run([*_FETCH, "--", self.name], encode_lines(wanted))

    def fill_in(self, tip: str) -> None:
        """Fetch what a partial clone lacks of this history."""
        if missing := list_missing(self._repo, [tip]):
            blind = ("-c", "fetch.negotiationAlgorithm=noop")  # Or it assumes that we have them.
            self._run([*blind, *_FETCH, "--", self.name], encode_lines(missing))

    def push(self, commit: str, ref: str) -> None:
        """Push a commit to a ref, never with force."""
        self._run([*_PUSH, "--", self._push_address(), f"{commit}:{ref}"])

    def _push_address(self) -> str:
        """Return the remote's name, or its URL where a push by name would do harm.

        After a push by name, git overwrites whichever local ref the fetch refspecs map it to.
        """
        config = self._repo.config
        places = (spec.partition(":")[2] for spec in config.all(f"remote.{self.name}.fetch"))
        is_safe = all(place.startswith(_TRACKING_PLACES) for place in places if place)
        if is_safe and not config.flag(f"remote.{self.name}.mirror"):
            return self.name
        return self._repo.text("remote", "get-url", "--push", "--", self.name)

    def _run(self, args: Sequence[str], stdin: bytes = b"") -> str:
        manner = self._manner
        environment = self._repo.environment | {"LC_ALL": "C"}
        environment |= {} if manner.terminal else _NO_TERMINAL
        environment |= {} if manner.askpass else _NO_DIALOG
        # Files, since a shared ssh connection outlives git and would hold a pipe open.
        with scratch_file() as stdout, scratch_file() as stderr:
            process = subprocess.Popen(
                ["git", "-C", self._repo.directory, *args],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                start_new_session=not manner.terminal,  # So ssh finds no terminal to ask on.
            )
            try:
                process.communicate(stdin, manner.timeout)
            except subprocess.TimeoutExpired:
                waited = f"{self.name} gave no answer within {manner.timeout:g} seconds"
                raise TransportError(waited) from None
            finally:
                if process.poll() is None:
                    kill_tree(process)
            stdout.seek(0)
            stderr.seek(0)
            answer = decode(stdout.read())
            if process.returncode:
                raise self._failure(
                    answer, decode(stderr.read()) or describe_exit(process.returncode)
                )
            return answer

    def _failure(self, answer: str, complaint: str) -> TransportError:
        said = [row.strip() for row in complaint.splitlines() if row.strip()]
        for row in answer.splitlines():
            if row.startswith("!\t"):
                reasons = [each for each in said if each.startswith("remote: ")][:3]
                reason = " ".join([row.rpartition("\t")[2], *reasons])
                return RejectedError(f"{self.name} refused the push: {reason}")
        # What ssh or the server said comes first, and git's general advice after its verdict.
        verdict = next((at for at, row in enumerate(said) if row.startswith("fatal: ")), len(said))
        cause = " ".join(row.removeprefix("fatal: ") for row in said[: verdict + 1][-3:])
        return TransportError(f"git could not talk to {self.name}: {cause.rstrip('.') or 'failed'}")


def is_dry_run() -> bool:
    """Whether the `git push` that runs us is a dry run."""
    return asks_for_dry_run(read_git_arguments("push") or ())


def read_git_arguments(verb: str) -> list[str] | None:
    """Return the arguments of the nearest `git VERB` among our parent processes, if any shows.

    Git tells a hook nothing of its flags, and wrappers or hook managers may stand between.
    """
    found = (find_arguments(command, verb) for command in _ancestors())
    return next((arguments for arguments in found if arguments is not None), None)


def find_arguments(command: Sequence[str], verb: str) -> list[str] | None:
    """Return the arguments of a `git VERB` command line, or None for any other command."""
    words = iter(command)
    program = os.path.basename(next(words, "")).removesuffix(".exe")
    if program == f"git-{verb}":
        return list(words)
    if program == "git":
        for word in words:
            if word == verb:
                return list(words)
            if word in _GLOBAL_WITH_VALUE:
                next(words, None)
    return None


def asks_for_dry_run(arguments: Sequence[str]) -> bool:
    """Whether a push's arguments, clustered or abbreviated, ask for a dry run."""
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
    """Return a process's parent, and its own command line."""
    with open(f"/proc/{pid}/stat", "rb") as stat, open(f"/proc/{pid}/cmdline", "rb") as command:
        _, parent, *_ = stat.read().rpartition(b")")[2].split()
        return int(parent), os.fsdecode(command.read()).split("\0")


def _from_ps(pid: int) -> tuple[int, list[str]]:
    asking = ["ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", str(pid)]
    answer = subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    parent, *command = os.fsdecode(answer.stdout).split()
    return int(parent), command
