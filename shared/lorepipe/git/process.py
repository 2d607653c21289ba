"""Running git, with the user's presentation settings pinned and the network shut."""

import os
import subprocess
from collections.abc import Container, Generator, Mapping, Sequence

from lorepipe.decoding import decode
from lorepipe.errors import LorepipeError
from lorepipe.storage import scratch_file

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
