"""Running the installed tools as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    def of(self, kind):
        return [line for line in self.lines if line["type"] == kind]

    @property
    def refs(self):
        return [record["ref"] for record in self.of("record")]

    @property
    def gaps(self):
        return [gap["reason"] for gap in self.of("gap")]


def run(*command, cwd=None, stdin=None, env=None):
    """Run a program. Without `stdin` it has /dev/null, which is no pipe."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    feed = {"stdin": subprocess.DEVNULL} if data is None else {"input": data}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, timeout=120, **feed)
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_typing(*command, keys, cwd):
    """Run a program that asks on a terminal, with `keys` already typed. It must succeed."""
    keyboard, terminal = os.openpty()
    os.write(keyboard, keys)
    streams = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.DEVNULL}
    subprocess.run(command, cwd=cwd, timeout=60, check=True, **streams)
    os.close(keyboard)
    os.close(terminal)
