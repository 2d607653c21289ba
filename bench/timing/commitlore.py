"""CommitLore on the same workload. What goes wrong for it is a result, and ends no run."""

import os
import shlex
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

from timing.table import BASELINES

MOST_RUNS = 3  # Some of its answers take minutes.
TIMEOUT = 600
ANSWERED = (0, 1, 3)
PARTIAL = 3


class NoAnswerError(Exception):
    pass


class CommitLore:
    def __init__(self, command):
        """Finds the command at once: the bench then changes PATH and the directory."""
        program, *words = shlex.split(command) or [""]
        if not (found := shutil.which(program)):
            raise ValueError(f"there is no command {program!r}")
        self._argv = [os.path.abspath(found)]
        self._argv += [os.path.abspath(word) if Path(word).is_file() else word for word in words]
        try:
            self.version = self._run(["--version"]).stdout.decode(errors="replace").strip()
        except NoAnswerError as error:
            raise ValueError(f"`{command} --version` {error}") from error
        if "lorepipe" in self.version:
            raise ValueError(f"{found} is lorepipe's own; give the path of CommitLore's")

    def measure(self, row, workload, runs):
        try:
            self._run(["index"], workload.path)
            timed = [self._time(row, workload) for _ in range(min(runs, MOST_RUNS) + 1)][1:]
        except NoAnswerError as error:
            return {"version": self.version, "failure": str(error)}
        bases, seconds, complete = zip(*timed, strict=True)
        return {
            "version": self.version,
            "milliseconds": round(statistics.median(seconds) * 1000, 3),
            "ratio": round(statistics.median(seconds) / statistics.median(bases), 4),
            "complete": all(complete),
        }

    def _time(self, row, workload):
        base = workload.time(BASELINES[row.baseline])
        wanted = row.before(workload) if row.before else ""
        arguments, stdin = workload.argv(row.theirs), row.stdin(workload) if row.stdin else b""
        start = time.perf_counter()
        done = self._run(arguments, workload.path, stdin)
        seconds = time.perf_counter() - start
        return base, seconds, done.returncode != PARTIAL and wanted.encode() in done.stdout

    def _run(self, arguments, folder=None, stdin=b""):
        argv = [*self._argv, *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(argv, cwd=folder, process_group=0, **pipes) as process:
            try:
                stdout, stderr = process.communicate(stdin, TIMEOUT)
            except subprocess.TimeoutExpired:
                raise NoAnswerError(f"took over {TIMEOUT} s") from None
            finally:
                if process.returncode is None:  # Its children would slow the rows that follow.
                    os.killpg(process.pid, signal.SIGKILL)
        # Node exits 1 on a crash, as a finding does, but only a finding has an answer.
        if process.returncode not in ANSWERED or (process.returncode == 1 and not stdout):
            raise NoAnswerError(f"exited {process.returncode}")
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)
