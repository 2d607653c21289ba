"""Running git while we do something else."""

import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO

from lorepipe.git.process import Git
from lorepipe.storage import scratch_file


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
