"""Edits to hook files, each planned against the files as the edits before it leave them."""

import errno
import os
import shutil
from contextlib import suppress
from typing import NamedTuple

from lorepipe.setup.plan import Edit, FileEdit
from lorepipe.storage import read_if_present, write_whole
from lorepipe.wire import Change

EXECUTABLE = 0o755


class Move(NamedTuple):
    """A rename, which keeps a hook's mode, and a link a link."""

    source: str
    target: str
    detail: str
    lingers: bool = False
    """The source stays until a later edit replaces it, so that git is never without the hook."""

    def describe(self) -> Change:
        return Change(self.target, "create", self.detail)

    def apply(self) -> None:
        os.makedirs(os.path.dirname(self.target), exist_ok=True)
        if not (self.lingers and self._link()):
            shutil.move(self.source, self.target)  # A work tree may be on another disk.

    def _link(self) -> bool:
        with suppress(FileNotFoundError):
            os.unlink(self.target)
        try:
            os.link(self.source, self.target, follow_symlinks=False)
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            return False
        return True


class WriteScript(NamedTuple):
    """A script of ours. A dry run shows no diff of it, which would bury the other changes."""

    edit: FileEdit

    def describe(self) -> Change:
        action = "create" if self.edit.before is None else "update"
        return Change(self.edit.path, action, self.edit.detail)

    def apply(self) -> None:
        # What lingers in a new script's place may be a link to a file of the user's.
        path, before, after, _, mode = self.edit
        write_whole(path, after or b"", mode=mode, follow_link=before is not None)


class Delete(NamedTuple):
    """A file or folder of ours. Links in it are not followed."""

    path: str
    detail: str

    def describe(self) -> Change:
        return Change(self.path, "delete", self.detail)

    def apply(self) -> None:
        if os.path.isdir(self.path) and not os.path.islink(self.path):
            shutil.rmtree(self.path)
        else:
            os.unlink(self.path)


class Draft:
    def __init__(self) -> None:
        self.edits: list[Edit] = []
        self._planned: dict[str, bytes | None] = {}

    def exists(self, path: str) -> bool:
        return self._planned[path] is not None if path in self._planned else os.path.lexists(path)

    def read(self, path: str) -> bytes:
        """Empty for a missing file, a folder or a broken link."""
        if path in self._planned:
            return self._planned[path] or b""
        return (os.path.isfile(path) and read_if_present(path)) or b""

    def move(self, source: str, target: str, detail: str, *, lingers: bool = False) -> None:
        self._planned |= {target: self.read(source), source: None}
        self.edits.append(Move(source, target, detail, lingers))

    def delete(self, path: str, detail: str) -> None:
        if self.exists(path):
            self._planned[path] = None
            self.edits.append(Delete(path, detail))

    def write(self, path: str, content: bytes, detail: str, mode: int | None = None) -> None:
        before = self.read(path) if self.exists(path) else None
        if before == content:
            return
        self._planned[path] = content
        for at, earlier in enumerate(self.edits):
            if isinstance(earlier, FileEdit) and earlier.path == path:
                self.edits[at] = earlier._replace(after=content)
                return
        self.edits.append(FileEdit(path, before, content, detail, mode))

    def write_script(self, path: str, content: bytes, detail: str) -> None:
        before = self.read(path) if self.exists(path) else None
        if before != content or not os.access(path, os.X_OK):
            self._planned[path] = content
            self.edits.append(WriteScript(FileEdit(path, before, content, detail, EXECUTABLE)))
