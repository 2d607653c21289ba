"""Running a hook or a server as its caller would, without waiting on it for ever."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from lorepipe.decoding import decode
from lorepipe.errors import LINE_LIMIT, LorepipeError

PATIENCE = 30
_LONGEST_COMPLAINT = 200


class ProbeError(LorepipeError):
    """The command did not do its job. The message continues a sentence that names it."""


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


class Probe:
    """A running command."""

    def __init__(self, process: "subprocess.Popen[bytes]", stderr: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process, self._stderr = process, stderr
        self._stdin, self._stdout = process.stdin, process.stdout
        self._is_late = False

    def send(self, data: bytes) -> None:
        # A command that has died says more by its exit code than by a broken pipe.
        with suppress(OSError):
            os.write(self._stdin.fileno(), data)

    def read_line(self) -> bytes:
        return self._stdout.readline(LINE_LIMIT.size)

    def finish(self) -> Outcome:
        self._stdin.close()
        stdout = self._stdout.read(LINE_LIMIT.size)
        status = self._process.wait()
        if self._is_late:
            raise ProbeError(f"did not finish within {PATIENCE} seconds")
        self._stderr.seek(0)
        return Outcome(status, stdout, decode(self._stderr.read(LINE_LIMIT.size)))

    def give_up(self) -> None:
        self._is_late = True
        self.stop()

    def stop(self) -> None:
        with suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(self._process.pid, signal.SIGKILL)
            else:
                self._process.kill()


@contextmanager
def started(command: Sequence[str], folder: str, variables: Mapping[str, str]) -> Iterator[Probe]:
    with tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise ProbeError(f"cannot start: {command[0]}: {error.strerror}") from None
        probe = Probe(process, stderr)
        watchdog = threading.Timer(PATIENCE, probe.give_up)
        with process:
            watchdog.start()
            try:
                yield probe
            finally:
                watchdog.cancel()
                if process.returncode is None:
                    probe.stop()


def run(
    command: Sequence[str], folder: str, variables: Mapping[str, str], stdin: bytes = b""
) -> Outcome:
    with started(command, folder, variables) as probe:
        probe.send(stdin)
        return probe.finish()


def complaint(stderr: str) -> str:
    """A command's last words, to end a sentence with."""
    last = stderr.strip().rpartition("\n")[2][:_LONGEST_COMPLAINT]
    return f" ({last})" if last else ""
