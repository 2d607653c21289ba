"""Reading files out of commits one at a time, when each answer decides the next question."""

import os
import subprocess
from contextlib import suppress
from typing import IO

from lorepipe.decoding import encode_path
from lorepipe.git.process import GitError
from lorepipe.git.repository import Repository


class Blobs:
    """Keeps a `git cat-file` running. Raises GitError for what the clone lacks."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def find(self, commit: str, path: str) -> str | None:
        """The id of the file at `path`, if the commit has one."""
        name = encode_path(path)
        # To cat-file, a file that a partial clone lacks is the same as no file.
        if self._repo.is_partial or b"\n" in name or name.endswith(b"\r"):
            return self.listed(commit, path)
        header, _ = self._ask("--batch-check", commit.encode() + b":" + name)
        return header[0].decode() if len(header) == 3 and header[1] == b"blob" else None

    def listed(self, commit: str, path: str) -> str | None:
        """As `find`, but slower, and from the trees alone."""
        entry = self._repo.run("ls-tree", "-z", commit, "--", os.fsdecode(encode_path(path)))
        columns = entry.partition(b"\t")[0].split()
        return columns[2].decode() if columns and columns[1] == b"blob" else None

    def read(self, blob: str) -> bytes:
        header, answer = self._ask("--batch", blob.encode())
        if len(header) != 3:
            raise GitError(f"this clone lacks the object {blob}")
        return answer.read(int(header[2]) + 1)[:-1]

    def close(self) -> None:
        for mode in list(self._processes):
            self._stop(mode)

    def _ask(self, mode: str, request: bytes) -> tuple[list[bytes], IO[bytes]]:
        if mode not in self._processes:
            running = self._repo.start(
                ["cat-file", mode], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            self._processes[mode] = running.process
        process = self._processes[mode]
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(request + b"\n")
            process.stdin.flush()
        if not (header := process.stdout.readline()):
            self._stop(mode)
            raise GitError("git cat-file failed: an object is missing or damaged")
        return [] if header.endswith(b" missing\n") else header.split(), process.stdout

    def _stop(self, mode: str) -> None:
        with suppress(BrokenPipeError):
            self._processes.pop(mode).communicate()
