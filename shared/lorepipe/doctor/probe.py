"""Running a hook or an MCP server as its caller would, and the findings that the doctor reports."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import msgspec

from lorepipe import __version__
from lorepipe.errors import LINE_LIMIT, LorepipeError
from lorepipe.files import kill_tree
from lorepipe.setup.edits import Edit, Proposal
from lorepipe.text import decode
from lorepipe.wire import Check, Notice

TIME_LIMIT = 30
_LONGEST_QUOTE = 200
_HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "cl-doctor", "version": __version__},
}


Remedy = Callable[[], Iterable[Edit]]
"""What `--fix` may do unasked: nothing that widens trust, uses the network or loses work."""


class Finding(NamedTuple):
    """The result of one check, and the edits that `--fix` would make for it."""

    check: Check
    remedy: Remedy | None = None


class ProbeError(LorepipeError):
    """The command did not do its job. The message continues a sentence that names it."""


class Exit(NamedTuple):
    """How a command ended."""

    status: int
    stdout: bytes
    stderr: str


class Probe:
    """A running command, which is killed with its children if it takes too long."""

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

    def finish(self) -> Exit:
        self._stdin.close()
        stdout = self._stdout.read(LINE_LIMIT.size)
        status = self._process.wait()
        if self._is_late:
            raise ProbeError(f"did not finish within {TIME_LIMIT} seconds")
        self._stderr.seek(0)
        return Exit(status, stdout, decode(self._stderr.read(LINE_LIMIT.size)))

    def give_up(self) -> None:
        self._is_late = True
        self.stop()

    def stop(self) -> None:
        kill_tree(self._process)


class _TextPart(msgspec.Struct):
    text: str = ""


class _Result(msgspec.Struct, rename="camel"):
    content: list[_TextPart] = []
    is_error: bool = False


class _RpcError(msgspec.Struct):
    message: str = ""


class _Message(msgspec.Struct):
    id: int | str | None = None
    result: _Result | None = None
    error: _RpcError | None = None


@contextmanager
def start(command: Sequence[str], folder: str, variables: Mapping[str, str]) -> Iterator[Probe]:
    """Start a command with extra environment variables, and kill it on leaving."""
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
        watchdog = threading.Timer(TIME_LIMIT, probe.give_up)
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
) -> Exit:
    """Run a command to its end, within the time limit."""
    with start(command, folder, variables) as probe:
        probe.send(stdin)
        return probe.finish()


def quote_last_line(stderr: str) -> str:
    """Return the last line of a command's stderr in brackets, to end a sentence with."""
    last = stderr.strip().rpartition("\n")[2][:_LONGEST_QUOTE]
    return f" ({last})" if last else ""


def call_tool(
    command: Sequence[str],
    folder: str,
    variables: Mapping[str, str],
    tool: str,
    arguments: Mapping[str, str],
) -> str:
    """Start an MCP server, call one tool and return its text.

    The SDK's client would take half a second to import.
    """
    with start(command, folder, variables) as server:
        _ask(server, 1, "initialize", _HANDSHAKE)
        _send(server, {"method": "notifications/initialized"})
        result = _ask(server, 2, "tools/call", {"name": tool, "arguments": arguments})
    text = "".join(part.text for part in result.content)
    if result.is_error:
        raise ProbeError(f"fails at {tool}{quote_last_line(text)}")
    return text


def select_edits(proposals: Iterable[Proposal]) -> list[Edit]:
    """Return the edits that a step of `init` proposes, so that `init --remove` undoes a fix too."""
    return [each for each in proposals if not isinstance(each, Check | Notice)]


def passed(name: str, detail: str) -> Finding:
    return Finding(Check(name, "pass", detail))


def skipped(name: str, detail: str, fix: str = "") -> Finding:
    return Finding(Check(name, "skip", detail, fix))


def warned(name: str, detail: str, fix: str, remedy: Remedy | None = None) -> Finding:
    return Finding(Check(name, "warn", detail, fix), remedy)


def failed(name: str, detail: str, fix: str, remedy: Remedy | None = None) -> Finding:
    return Finding(Check(name, "fail", detail, fix), remedy)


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
            raise ProbeError(f"refuses {method}{quote_last_line(message.error.message)}")
        if message.id == number and message.result:
            return message.result
    outcome = server.finish()
    raise ProbeError(
        f"exits with {outcome.status} before it answers{quote_last_line(outcome.stderr)}"
    )
