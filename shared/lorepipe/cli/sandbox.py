"""A throwaway repository that the user's git config and hooks cannot reach."""

import os
import site
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Git
from lorepipe.git.worktree import commit_everything, create_repository
from lorepipe.text import decode

_CONFIG = "[user]\nname = Demo\nemail = demo@example.com\n[init]\ndefaultBranch = main\n"


class Sandbox:
    """A new repository under `home`, which also serves as its HOME."""

    def __init__(self, home: str) -> None:
        with open(os.path.join(home, ".gitconfig"), "w", encoding="utf-8") as config:
            config.write(_CONFIG)
        self.git = Git(os.path.join(home, "repository"), _seal_environment(home))
        os.mkdir(self.git.directory)
        create_repository(self.git)

    def write(self, files: Mapping[str, str]) -> None:
        for name, content in files.items():
            with open(os.path.join(self.git.directory, name), "w", encoding="utf-8") as file:
                file.write(content)

    def commit(self, message: str, files: Mapping[str, str]) -> None:
        self.write(files)
        commit_everything(self.git, message)

    def shell(self, command: str, *, expected_status: int) -> str:
        """Run a shell command, and return what it prints, stderr included."""
        done = subprocess.run(
            ["sh", "-c", command],
            cwd=self.git.directory,
            env=self.git.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        output = decode(done.stdout)
        if done.returncode != expected_status:
            last_line = output.strip().rpartition("\n")[2]
            raise LorepipeError(
                f"`{command}` exited {done.returncode} instead of {expected_status}: {last_line}"
            )
        return output


@contextmanager
def open_sandbox() -> Iterator[Sandbox]:
    """Create a sandbox in a temporary folder, and delete it afterwards."""
    with tempfile.TemporaryDirectory(prefix="lorepipe-") as home:
        yield Sandbox(home)


def _seal_environment(home: str) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name == "GIT_EXEC_PATH" or not name.startswith(("GIT_", "XDG_"))
    }
    # Our other executables lie beside this one, which need not be on PATH.
    ours = os.path.dirname(os.path.realpath(sys.argv[0])), sysconfig.get_path("scripts")
    return inherited | {
        "PATH": os.pathsep.join([*ours, *os.get_exec_path()]),
        "HOME": home,
        "PYTHONUSERBASE": site.getuserbase(),  # `pip install --user` put us under the real HOME.
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
    }
