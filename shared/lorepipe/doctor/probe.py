"""Running a hook or a server as its caller would, without waiting on it for ever.

Just enough of an MCP client to ask one question. The SDK's takes half a second to import.

What an examination reports.
"""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import msgspec

from lorepipe import __version__
from lorepipe.errors import LINE_LIMIT, LorepipeError
from lorepipe.setup.edits import Edit, Proposal
from lorepipe.text import decode
from lorepipe.wire import Check, Notice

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


_HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "cl-doctor", "version": __version__},
}


class _Text(msgspec.Struct):
    text: str = ""


class _Result(msgspec.Struct, rename="camel"):
    content: list[_Text] = []
    is_error: bool = False


class _Fault(msgspec.Struct):
    message: str = ""


class _Message(msgspec.Struct):
    id: int | str | None = None
    result: _Result | None = None
    error: _Fault | None = None


def call_tool(
    command: Sequence[str],
    folder: str,
    variables: Mapping[str, str],
    tool: str,
    arguments: Mapping[str, str],
) -> str:
    with started(command, folder, variables) as server:
        _ask(server, 1, "initialize", _HANDSHAKE)
        _send(server, {"method": "notifications/initialized"})
        result = _ask(server, 2, "tools/call", {"name": tool, "arguments": arguments})
    text = "".join(part.text for part in result.content)
    if result.is_error:
        raise ProbeError(f"fails at {tool}{complaint(text)}")
    return text


def _send(server: Probe, message: dict[str, Any]) -> None:
    server.send(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")


def _ask(server: Probe, number: int, method: str, params: Mapping[str, Any]) -> _Result:
    _send(server, {"id": number, "method": method, "params": params})
    while line := server.read_line():
        try:
            message = msgspec.json.decode(line, type=_Message)
        except msgspec.DecodeError:
            raise ProbeError("prints something other than MCP on stdout") from None
        if message.error:
            raise ProbeError(f"refuses {method}{complaint(message.error.message)}")
        if message.id == number and message.result:
            return message.result
    outcome = server.finish()
    raise ProbeError(f"exits with {outcome.status} before it answers{complaint(outcome.stderr)}")


Remedy = Callable[[], Iterable[Edit]]
"""What `--fix` may do unasked: nothing that widens trust, uses the network or loses work."""


class Finding(NamedTuple):
    check: Check
    remedy: Remedy | None = None


def edits_among(proposals: Iterable[Proposal]) -> list[Edit]:
    """Mends are init's own steps, so that `init --remove` undoes them too."""
    return [each for each in proposals if not isinstance(each, Check | Notice)]


def passed(name: str, detail: str) -> Finding:
    return Finding(Check(name, "pass", detail))


def skipped(name: str, detail: str, fix: str = "") -> Finding:
    return Finding(Check(name, "skip", detail, fix))


def warned(name: str, detail: str, fix: str, remedy: Remedy | None = None) -> Finding:
    return Finding(Check(name, "warn", detail, fix), remedy)


def failed(name: str, detail: str, fix: str, remedy: Remedy | None = None) -> Finding:
    return Finding(Check(name, "fail", detail, fix), remedy)
