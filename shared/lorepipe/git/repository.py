"""Running git, and opening a repository: its location, HEAD, config and a few refs.

Every command runs with the user's presentation settings overridden and the network turned off.
"""

import os
import subprocess
import threading
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TypeVar

from lorepipe.errors import LorepipeError
from lorepipe.files import read_if_present, scratch_file
from lorepipe.text import decode, encode_path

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


Answer = TypeVar("Answer")

REFETCH = "(with git before 2.36, clone again instead); run git fetch --refetch --no-filter"
"""How to end a sentence about what a partial clone lacks."""
REBASE_FOLDERS = ("rebase-merge", "rebase-apply")
LIST_CONFIG = ("config", "--list", "--show-scope", "-z")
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


class GitError(LorepipeError):
    """Git ran and failed."""


class NoRepositoryError(LorepipeError):
    """The directory is in no git repository."""


class Running:
    """A git command that has started. Several may run while we wait for one."""

    def __init__(self, process: "subprocess.Popen[bytes]", verb: str) -> None:
        self.process = process
        self._verb = verb

    def output(self, stdin: bytes | None = None, ok: Container[int] = (0,)) -> bytes:
        """Wait for the command, and return its output. Raises if its exit code is not `ok`."""
        stdout, stderr = self.process.communicate(stdin)
        if self.process.returncode not in ok:
            raise self.failure(stderr)
        return stdout

    def failure(self, stderr: bytes) -> GitError:
        """Make an error of the line of `stderr` that names the cause."""
        lines = decode(stderr).splitlines() or [describe_exit(self.process.returncode)]
        # Advice follows the cause. A fatal line that follows a failed write only sums it up.
        errors = [line for line in lines if line.startswith("error: ")]
        fatal = [line for line in lines if line.startswith("fatal: ")]
        ranked = [*errors, *fatal] if self._verb in _WRITERS else [*fatal, *errors[-1:]]
        cause = ranked[0].partition(": ")[2] if ranked else lines[-1]
        for line in lines:
            if "--add safe.directory" in line:
                cause = f"{cause}; if you trust its owner, run {line.strip()}"
        return GitError(f"git {self._verb} failed: {cause}")


class Git:
    """Runs git commands in one directory. They never see our stdin."""

    def __init__(self, directory: str, environment: Mapping[str, str] = os.environ) -> None:
        self.directory = directory
        self.environment = dict(environment)

    def run(self, *args: str, stdin: bytes | None = None, ok: Container[int] = (0,)) -> bytes:
        """Run a command and return its output. Raises if its exit code is not in `ok`."""
        source = subprocess.DEVNULL if stdin is None else subprocess.PIPE
        return self.start(args, stdin=source).output(stdin, ok)

    def text(self, *args: str, ok: Container[int] = (0,)) -> str:
        """Run a command and return its decoded output, without the last newline."""
        return decode(self.run(*args, ok=ok)).removesuffix("\n")

    def as_author(self, author: str, time: int) -> "Git":
        """Return a git whose commits get this `Name <address>` and these seconds since 1970."""
        name, _, address = author.rpartition(" <")
        identity = {
            "GIT_AUTHOR_NAME": name,
            "GIT_AUTHOR_EMAIL": address.removesuffix(">"),
            "GIT_AUTHOR_DATE": f"@{time} +0000",
            "GIT_COMMITTER_DATE": f"@{time} +0000",
        }
        return Git(self.directory, self.environment | identity)

    def stream(self, *args: str, stdin: bytes = b"") -> Generator[bytes, None, None]:
        """Run a command and yield its output in chunks. Closing the generator stops git."""
        # A pipe for stderr would fill with warnings while we wait on stdout.
        with _open_for_errors() as stderr, _feed(stdin) as question:
            running = self.start(args, stdin=question, stderr=stderr.fileno())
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
        """Start a command without waiting for it."""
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
        return Running(process, args[2] if args[0] == "-c" else args[0])


class Config:
    """Git's configuration, read once.

    Keys are as git lists them: section and name in lower case, a subsection as written.
    """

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
        """Return the value that this clone's own config sets."""
        entries = reversed(self._entries.get(key, ()))
        return next((value for scope, value in entries if scope in ("local", "worktree")), None)

    def flag(self, key: str) -> bool:
        """Read a boolean setting. Unset is false, and a value that is no boolean is true."""
        return (self.get(key) or "").lower() not in ("", "false", "no", "off", "0")

    def subsections(self, section: str, name: str) -> list[str]:
        """List the subsections that set `name`: `("remote", "url")` gives the remotes."""
        prefix, suffix = f"{section}.", f".{name}"
        keys = (key.removeprefix(prefix) for key in self if key.startswith(prefix))
        return [key.removesuffix(suffix) for key in keys if key.endswith(suffix)]


class Repository(Git):
    """A repository as it was when we opened it.

    Commands run at the root of the work tree, or in the git directory if there is none.
    """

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
        """Open the repository that holds `directory`, or return None if there is none."""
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

    @property
    def is_rebasing(self) -> bool:
        return any(map(self.has_state, REBASE_FOLDERS))

    @property
    def is_replaying(self) -> bool:
        """Whether the next commit concludes a merge, or repeats or undoes an earlier commit."""
        heads = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
        return self.is_rebasing or any(map(self.has_state, heads))

    @property
    def has_proposed_message(self) -> bool:
        """Whether git has prepared the next message, as a merge, a pick or a revert does."""
        return self.has_state("MERGE_MSG")

    def has_state(self, name: str) -> bool:
        """Whether git has a file or folder of this name in the work tree's git directory."""
        return os.path.exists(os.path.join(self.git_dir, name))

    def read_state(self, name: str) -> str:
        """Return the text of a file in the git directory, or "" if there is none."""
        return decode(read_if_present(os.path.join(self.git_dir, name)) or b"")

    def read_rebase_state(self, name: str) -> str:
        """Return the text of a file of the rebase in progress, under either backend."""
        return next(filter(None, (self.read_state(f"{f}/{name}") for f in REBASE_FOLDERS)), "")

    def if_held(self, ask: Callable[[], Answer]) -> Answer | None:
        """Return what `ask` returns, or None if git fails because this clone is partial."""
        try:
            return ask()
        except GitError:
            if not self.is_partial:
                raise
            return None

    def find_commit(self, revision: str) -> str | None:
        """Return the id of the commit that a revision names, or None."""
        verify = ("rev-parse", "--quiet", "--verify", "--end-of-options")
        # Two steps, since `:/text^{commit}` would search for the suffix too.
        found = self.text(*verify, revision, ok=(0, 1, 128))
        return (found and self.text(*verify, f"{found}^{{commit}}", ok=(0, 1, 128))) or None

    def commit(self, revision: str) -> str:
        """Return the id of the commit that a revision names, or raise."""
        if sha := self.find_commit(revision):
            return sha
        place = "shallow clone; run git fetch --unshallow" if self.is_shallow else "repository"
        raise LorepipeError(f"{revision or 'an empty revision'} names no commit in this {place}")

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.directory, path))


class Background:
    """A git command that runs while we do something else.

    It reads and writes scratch files, since on pipes it would stall whenever we were busy.
    """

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


def describe_exit(status: int) -> str:
    """Describe a signal or an exit code, for a git that failed without a message."""
    import signal

    return (signal.strsignal(-status) if status < 0 else None) or f"exit code {status}"


def encode_lines(names: Iterable[str]) -> bytes:
    """Encode names one a line, as input for a `--stdin` or `--batch` command."""
    return encode_path("".join(f"{name}\n" for name in names))


def read_version(git: Git) -> str:
    """Return git's version, such as `2.39.5`."""
    return git.text("version").removeprefix("git version ")


def read_author(git: Git) -> str:
    """Return the `Name <address>` that a commit would get, or "" if git knows none."""
    identity = git.text("var", "GIT_AUTHOR_IDENT", ok=(0, 128))
    return identity[: identity.rfind(">") + 1]


def read_pager(git: Git) -> str:
    """Return the pager command that git would use."""
    return git.text("var", "GIT_PAGER", ok=(0, 1))


def read_editor(git: Git) -> str:
    """Return the editor command that git would use, or "" if it has none."""
    return git.text("var", "GIT_EDITOR", ok=(0, 1, 128))


def read_path_setting(git: Git, key: str) -> str:
    """Return a setting's value as a path, with `~` expanded, or "" if it is unset."""
    return git.text("config", "--type=path", key, ok=(0, 1))


def read_local_setting(git: Git, key: str) -> list[str]:
    """Return the values that the clone's own config gives a key right now."""
    return git.text("config", "--local", "--null", "--get-all", key, ok=(0, 1)).split("\0")[:-1]


def set_setting(git: Git, key: str, value: str, *, add: bool = False) -> None:
    """Set a key in the clone's own config, or with `add` give it one more value."""
    git.run("config", "--local", *(["--add"] if add else []), "--", key, value)


def remove_setting(git: Git, key: str, value: str) -> None:
    """Remove one value of a key from the clone's own config."""
    git.run("config", "--local", "--fixed-value", "--unset-all", "--", key, value)


def _open_for_errors() -> IO[bytes]:
    """Open a file for git's messages. On a full disk they are dropped, and reading goes on."""
    try:
        return scratch_file()
    except OSError:
        return open(os.devnull, "w+b")


@contextmanager
def _feed(content: bytes) -> Iterator[int]:
    """Open a pipe that a thread fills. Unlike a scratch file, it needs no room on any disk."""

    def write() -> None:
        with suppress(OSError), open(writer, "wb") as pipe:  # Git may stop before it has read all.
            pipe.write(content)

    reader, writer = os.pipe()
    threading.Thread(target=write, daemon=True).start()
    try:
        yield reader
    finally:
        os.close(reader)


def _environment(given: Mapping[str, str], inherit_location: bool) -> dict[str, str]:
    environment = {name: value for name, value in given.items() if name not in _LOCATION_VARIABLES}
    if inherit_location:
        inherited = (name for name in _LOCATION_VARIABLES if given.get(name))
        environment |= {name: os.path.abspath(given[name]) for name in inherited}
    return environment
