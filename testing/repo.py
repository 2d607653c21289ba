"""A real git repository, with a clock that the test controls."""

import itertools
import os
import subprocess
from pathlib import Path

from testing.shell import run

_clock = itertools.count(1_767_225_600, 60)  # From the start of 2026, a minute a command.


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def init(cls, path, *options):
        repo = cls(path)
        repo.path.mkdir(parents=True, exist_ok=True)
        repo.git("init", "--quiet", "--initial-branch=main", *options)
        return repo

    def clone(self, path, *options):
        self.git("clone", "--quiet", *options, self.path.as_uri(), str(path))
        return Repo(path)

    def git(self, *args, stdin=None, date=None, check=True):
        date = date or f"{next(_clock)} +0000"
        done = subprocess.run(
            ["git", *args],
            cwd=self.path,
            input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
            capture_output=True,
            env=os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date},
        )
        assert not check or done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout.decode(errors="replace").removesuffix("\n")

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message, *touched, files=None, date=None, author=None):
        """Commit everything, after adding a line to each of `touched` and writing `files`."""
        for name in touched:
            path = self.path / name
            before = path.read_bytes() if path.exists() else b""
            self.write(name, before + f"{name!a} at {next(_clock)}\n".encode())
        for name, content in (files or {}).items():
            self.write(name, content)
        self.git("add", "--all")
        options = ["--allow-empty", "--cleanup=verbatim", "--file=-"]
        options += [f"--author={author}"] if author else []
        self.git("commit", "--quiet", *options, stdin=message, date=date)
        return self.head

    def record(self, record_id, *touched, says="Limit: stays small", **options):
        """Commit a record with this id."""
        message = f"Decide {record_id}\n\n{says}\nRecord-Id: {record_id}\n"
        return self.commit(message, *touched, **options)

    def grow(self, commits, record_every=None):
        """Add many empty commits to main at once."""
        stream = []
        start = self.git("rev-parse", "--quiet", "--verify", "main", check=False)
        for number in range(1, commits + 1):
            message = f"Step {number}\n"
            if record_every and number % record_every == 0:
                message += f"\nLimit: at most {number}\nRecord-Id: r-{number:06}\n"
            stream.append(f"commit refs/heads/main\ncommitter A <a@b> {next(_clock)} +0000\n")
            stream.append(f"data {len(message)}\n{message}")
            if start and number == 1:
                stream.append(f"from {start}\n")
        self.git("fast-import", "--quiet", stdin="".join(stream))

    def move(self, old, new):
        (self.path / new).parent.mkdir(parents=True, exist_ok=True)
        self.git("mv", old, new)
        return self.commit(f"Move {old}")

    def note(self, text, commit="HEAD"):
        self.git("notes", "--ref=commitlore", "add", "--force", "--file=-", commit, stdin=text)

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def run(self, *command, **options):
        return run(*command, cwd=self.path, **options)

    def sh(self, script, **options):
        return self.run("sh", "-c", script, **options)


def git_version():
    """Return the major and minor version of the git on PATH."""
    return tuple(map(int, run("git", "version").stdout.split()[2].split(".")[:2]))
