"""Running git, with the user's presentation settings pinned and the network shut.

A repository as it stood when we opened it: where it is, its HEAD, a few refs and its config.

Git's configuration, read once.

Running git while we do something else.
"""

import os
import subprocess
from collections.abc import Container, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import IO

from lorepipe.errors import LorepipeError
from lorepipe.files import scratch_file
from lorepipe.text import decode

_PINNED_CONFIG = (
    "color.ui=false",
    "core.quotePath=false",
    "core.warnAmbiguousRefs=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
)
_PINNED_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_FLUSH": "0",
    "GIT_DIFF_OPTS": "",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    # A partial clone fetches what it lacks. Older gits ignore the first, and obey the second.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
}
_WRITERS = ("config", "fast-import", "update-ref")


class GitError(LorepipeError):
    """Git ran and failed."""


class Running:
    """A git command that has started. Several may run while we wait for one."""

    def __init__(self, process: "subprocess.Popen[bytes]", verb: str) -> None:
        self.process = process
        self._verb = verb

    def output(self, stdin: bytes | None = None, ok: Container[int] = (0,)) -> bytes:
        stdout, stderr = self.process.communicate(stdin)
        if self.process.returncode not in ok:
            raise self.failure(stderr)
        return stdout

    def failure(self, stderr: bytes) -> GitError:
        lines = decode(stderr).splitlines() or [ending(self.process.returncode)]
        # Advice follows the cause. A fatal line that follows a failed write only sums it up.
        errors = [line for line in lines if line.startswith("error: ")]
        fatal = [line for line in lines if line.startswith("fatal: ")]
        ranked = [*errors, *fatal] if self._verb in _WRITERS else [*fatal, *errors[-1:]]
        cause = ranked[0].partition(": ")[2] if ranked else lines[-1]
        return GitError(f"git {self._verb} failed: {cause}")


class Git:
    """Git, as run in one directory. It never sees our stdin."""

    def __init__(self, directory: str, environment: Mapping[str, str] = os.environ) -> None:
        self.directory = directory
        self.environment = dict(environment)

    def run(self, *args: str, stdin: bytes | None = None, ok: Container[int] = (0,)) -> bytes:
        source = subprocess.DEVNULL if stdin is None else subprocess.PIPE
        return self.start(args, stdin=source).output(stdin, ok)

    def text(self, *args: str, ok: Container[int] = (0,)) -> str:
        return decode(self.run(*args, ok=ok)).removesuffix("\n")

    def stream(self, *args: str) -> Generator[bytes, None, None]:
        """Output in chunks, for answers too large to hold. Closing it early stops git."""
        # A pipe for stderr would fill with warnings while we wait on stdout.
        with scratch_file() as stderr:
            running = self.start(args, stderr=stderr.fileno())
            with running.process as process:
                assert process.stdout is not None
                try:
                    while chunk := os.read(process.stdout.fileno(), 1 << 20):
                        yield chunk
                except BaseException:
                    process.kill()
                    raise
            if process.returncode:
                stderr.seek(0)
                raise running.failure(stderr.read())

    def start(
        self,
        args: Sequence[str],
        *,
        stdin: int = subprocess.DEVNULL,
        stdout: int = subprocess.PIPE,
        stderr: int = subprocess.PIPE,
    ) -> Running:
        pins = [word for setting in _PINNED_CONFIG for word in ("-c", setting)]
        try:
            process = subprocess.Popen(
                ["git", "-C", self.directory, *pins, *args],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=self.environment | _PINNED_ENVIRONMENT,
                # Killed along with us, it would leave a lock that stops every later write.
                start_new_session=args[0] in _WRITERS and "--list" not in args,
            )
        except FileNotFoundError:
            raise LorepipeError("git is not installed, or not on PATH") from None
        return Running(process, args[0])


def ending(status: int) -> str:
    """How a git that gave no reason ended."""
    import signal

    return (signal.strsignal(-status) if status < 0 else None) or f"exit code {status}"


LIST_CONFIG = ("config", "--list", "--show-scope", "-z")


class Config:
    """Keys are as git lists them: section and name in lower case, a subsection as written."""

    def __init__(self, listing: bytes) -> None:
        self._entries: dict[str, list[tuple[str, str]]] = {}
        fields = decode(listing).split("\0")
        for scope, entry in zip(fields[0::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            self._entries.setdefault(key, []).append((scope, value if has_value else "true"))

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def all(self, key: str) -> list[str]:
        return [value for _, value in self._entries.get(key, ())]

    def get(self, key: str) -> str | None:
        return next(reversed(self.all(key)), None)

    def local(self, key: str) -> str | None:
        """The value that this clone's own config sets."""
        entries = reversed(self._entries.get(key, ()))
        return next((value for scope, value in entries if scope in ("local", "worktree")), None)

    def flag(self, key: str) -> bool:
        """False if unset. A value that is no boolean counts as true."""
        return (self.get(key) or "").lower() not in ("", "false", "no", "off", "0")

    def subsections(self, section: str, name: str) -> list[str]:
        """`subsections("remote", "url")` names the remotes."""
        prefix, suffix = f"{section}.", f".{name}"
        keys = (key.removeprefix(prefix) for key in self if key.startswith(prefix))
        return [key.removesuffix(suffix) for key in keys if key.endswith(suffix)]


TRUNK_REFS = {
    "origin/HEAD": "refs/remotes/origin/HEAD",
    "main": "refs/heads/main",
    "master": "refs/heads/master",
}
"""Where trunk is looked for, in order, unless it is configured."""

_LOCATE = ("rev-parse", "--git-dir", "--git-common-dir", "--is-inside-work-tree", "--show-cdup")
_LIST_REFS = ("for-each-ref", "--format=%(refname) %(objectname)", "refs/notes", "refs/replace")
# Hooks get these from git, some of them relative to the directory that they start in.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class NoRepositoryError(LorepipeError):
    """The directory is in no git repository."""


class Repository(Git):
    """Commands run at the root of the work tree, or in the git directory if there is none."""

    def __init__(self, directory: str = ".", *, inherit_location: bool = True) -> None:
        super().__init__(os.path.realpath(directory), _environment(os.environ, inherit_location))
        # Start-up is most of what a hook costs, so the three questions are asked at once.
        place = self.start([*_LOCATE, "--quiet", "--verify", "HEAD"])
        config, refs = self.start(LIST_CONFIG), self.start([*_LIST_REFS, *TRUNK_REFS.values()])
        try:
            git_dir, common_dir, in_tree, *rest = os.fsdecode(place.output(ok=(0, 1))).split("\n")
        except GitError as error:
            config.process.communicate()
            refs.process.communicate()
            if "not a git repository" in str(error):
                raise NoRepositoryError(f"{self.directory} is not in a git repository") from None
            raise
        self.config = Config(config.output())
        self.refs = dict(line.split(" ") for line in decode(refs.output()).split("\n") if line)
        self.git_dir = self._absolute(git_dir)
        self.common_dir = self._absolute(common_dir)
        self.root = self._absolute(rest[0]) if in_tree == "true" else None
        self.head = None if place.process.returncode else rest[-2]
        self.directory = self.root or self.git_dir
        if self.head is None:
            self.run("symbolic-ref", "HEAD")  # Fails if the branch is broken rather than unborn.

    @classmethod
    def find(cls, directory: str = ".") -> "Repository | None":
        try:
            return cls(directory)
        except NoRepositoryError:
            return None

    @property
    def is_shallow(self) -> bool:
        return os.path.exists(os.path.join(self.common_dir, "shallow"))

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.config)

    def find_commit(self, revision: str) -> str | None:
        verify = ("rev-parse", "--quiet", "--verify", "--end-of-options")
        # Two steps, since `:/text^{commit}` would search for the suffix too.
        found = self.text(*verify, revision, ok=(0, 1, 128))
        return (found and self.text(*verify, f"{found}^{{commit}}", ok=(0, 1, 128))) or None

    def commit(self, revision: str) -> str:
        if sha := self.find_commit(revision):
            return sha
        place = "shallow clone; run git fetch --unshallow" if self.is_shallow else "repository"
        raise LorepipeError(f"{revision or 'an empty revision'} names no commit in this {place}")

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.directory, path))


def _environment(given: Mapping[str, str], inherit_location: bool) -> dict[str, str]:
    environment = {name: value for name, value in given.items() if name not in _LOCATION_VARIABLES}
    if inherit_location:
        inherited = (name for name in _LOCATION_VARIABLES if given.get(name))
        environment |= {name: os.path.abspath(given[name]) for name in inherited}
    return environment


class Background:
    """Git reads and writes scratch files. On pipes it would stall whenever we were busy."""

    def __init__(self, git: Git, args: Sequence[str], stdin: bytes) -> None:
        self._git = git
        self._args = args
        self._stdin = stdin
        self._open = ExitStack()
        self._started: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        with suppress(OSError):
            self._start()

    def output(self) -> bytes:
        with self._open:
            if self._started:
                process, answer = self._started
                if process.wait() == 0:
                    answer.seek(0)
                    return answer.read()
        # This needs no room for files, and says why if git itself fails.
        return self._git.run(*self._args, stdin=self._stdin)

    def stop(self) -> None:
        self._open.close()

    def _start(self) -> None:
        answer = self._open.enter_context(scratch_file())
        with scratch_file() as question:
            question.write(self._stdin)
            question.seek(0)
            process = self._git.start(
                self._args,
                stdin=question.fileno(),
                stdout=answer.fileno(),
                stderr=subprocess.DEVNULL,
            ).process
        self._open.enter_context(process)
        self._open.callback(process.kill)
        self._started = process, answer
