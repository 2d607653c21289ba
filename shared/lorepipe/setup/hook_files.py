"""Where git's hooks are, and edits to them, each planned on top of the edits before it."""

import errno
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from lorepipe.files import State, read_if_present, relative_to, write_whole
from lorepipe.git.repository import LIST_CONFIG, Config, Git, Repository
from lorepipe.git.worktree import find_hooks_folder
from lorepipe.setup.edits import Edit, FileEdit
from lorepipe.setup.hook_scripts import EDITED_LIST
from lorepipe.wire import Change

EXECUTABLE = 0o755
_CREATED = b"# This file was created by lorepipe.\n"
_BEGIN, _END = b"# lorepipe begin", b"# lorepipe end"


Owner = Literal["clone", "project", "husky", "others"]
"""`clone` is the git directory, `project` the work tree, and `others` anywhere else."""


class MoveFile(NamedTuple):
    """Rename a hook, which keeps its mode, and keeps a symlink a symlink."""

    source: str
    target: str
    detail: str
    keeps_source: bool = False
    """The source stays until a later edit replaces it, so that git is never without the hook."""

    def describe(self) -> Change:
        return Change(self.target, "create", self.detail)

    def apply(self) -> None:
        os.makedirs(os.path.dirname(self.target), exist_ok=True)
        if not (self.keeps_source and self._link()):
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
    """Write one of our scripts. A dry run shows no diff, which would bury the other changes."""

    edit: FileEdit

    def describe(self) -> Change:
        action = "create" if self.edit.before is None else "update"
        return Change(self.edit.path, action, self.edit.detail)

    def apply(self) -> None:
        # What is left in a new script's place may be a link to a file of the user's.
        path, before, after, _, mode = self.edit
        write_whole(path, after or b"", mode=mode, follow_link=before is not None)


class DeleteFile(NamedTuple):
    """Delete a file or folder of ours, without following symlinks."""

    path: str
    detail: str

    def describe(self) -> Change:
        return Change(self.path, "delete", self.detail)

    def apply(self) -> None:
        if os.path.isdir(self.path) and not os.path.islink(self.path):
            shutil.rmtree(self.path)
        else:
            os.unlink(self.path)


class PlannedFiles:
    """A list of edits, and a view of the files as those edits will leave them."""

    def __init__(self) -> None:
        self.edits: list[Edit] = []
        self._planned: dict[str, bytes | None] = {}

    def exists(self, path: str) -> bool:
        return self._planned[path] is not None if path in self._planned else os.path.lexists(path)

    def read(self, path: str) -> bytes:
        """Return a file's planned content: empty for a missing file, a folder or a broken link."""
        if path in self._planned:
            return self._planned[path] or b""
        return (os.path.isfile(path) and read_if_present(path)) or b""

    def move(self, source: str, target: str, detail: str, *, keeps_source: bool = False) -> None:
        self._planned |= {target: self.read(source), source: None}
        self.edits.append(MoveFile(source, target, detail, keeps_source))

    def delete(self, path: str, detail: str) -> None:
        if self.exists(path):
            self._planned[path] = None
            self.edits.append(DeleteFile(path, detail))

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


class HooksFolder(NamedTuple):
    """The folder in which git looks for hooks, and who owns it."""

    folder: str
    owner: Owner
    private: str
    """Holds our scripts when `folder` is not the clone's, and what uninstalling needs."""

    @classmethod
    def of(cls, repo: Repository) -> "HooksFolder":
        """Find the folder that the config files name, whatever this shell puts in its place."""
        git = Git(repo.directory, _drop_hooks_override(repo.environment))
        config = (
            repo.config if git.environment == repo.environment else Config(git.run(*LIST_CONFIG))
        )
        private = State.HOOKS.under(os.path.realpath(repo.common_dir))
        if turns_hooks_off(config):
            return cls(os.devnull, "others", private)
        folder = os.path.realpath(find_hooks_folder(git))
        return cls(folder, _find_owner(repo, config, folder), private)

    def locate_entry(self, name: str, files: PlannedFiles) -> str:
        """Return the file that must be our script, or must call it, for git to run it."""
        path = os.path.join(self.folder, name)
        if self.owner == "husky":  # It regenerates `_`, whose hooks run the files above them.
            return os.path.join(os.path.dirname(self.folder), name)
        if self.owner == "clone" and b"File generated by pre-commit" in files.read(path):
            return f"{path}.legacy"  # pre-commit runs this first, and leaves it be.
        return path


class MarkedSections:
    """Adds marked lines to other people's files, and removes them again.

    It lists the files that this clone edited, so that a section that a colleague committed stays.
    """

    def __init__(self, files: PlannedFiles, private: str) -> None:
        self._files = files
        self._private = private
        self._list = os.path.join(private, EDITED_LIST)

    def add(
        self, path: str, text: str, detail: str, *, at: int = 0, mode: int | None = None
    ) -> None:
        """Insert a section at an offset. `mode` is for a new file, and makes it a shell script."""
        if self._files.exists(path):
            content, mode = self._files.read(path), None
        else:
            content = (b"#!/bin/sh\n" if mode else b"") + _CREATED
            at = len(content)
        names = dict.fromkeys([*self._list_files(), os.fsencode(relative_to(path, self._private))])
        self._files.write(self._list, b"\n".join([*names, b""]), "note what uninstalling must undo")
        section = b"\n".join([_BEGIN, text.encode(), _END, b""])
        self._files.write(path, content[:at] + section + content[at:], detail, mode)

    def replace(self, path: str, text: str, detail: str) -> None:
        """Make `text` the file's only section of ours, at its top."""
        rest = _strip_sections(self._files.read(path))
        if self._files.exists(path):
            self._files.write(path, rest, detail)
        self.add(path, text, detail, at=len(_CREATED) * rest.startswith(_CREATED))

    def read_rest(self, path: str) -> bytes | None:
        """Return a file without our sections, or None if we created it and it has no more."""
        rest = _strip_sections(self._files.read(path))
        is_ours = rest.replace(b"\r\n", b"\n").removeprefix(b"#!/bin/sh\n") == _CREATED
        return None if is_ours else rest

    def remove(self, path: str) -> None:
        if (rest := self.read_rest(path)) is None:
            self._files.delete(path, "it held only our lines")
        elif rest != self._files.read(path):
            self._files.write(path, rest, "take our lines out")

    def remove_all(self) -> None:
        for name in self._list_files():
            self.remove(os.path.normpath(os.path.join(self._private, os.fsdecode(name))))

    def _list_files(self) -> list[bytes]:
        return self._files.read(self._list).splitlines()


def turns_hooks_off(config: Config) -> bool:
    """Whether `core.hooksPath` names no folder, which is how a caller turns git's hooks off."""
    return config.get("core.hookspath") in ("", "/dev/null", os.devnull)


def _drop_hooks_override(environment: Mapping[str, str]) -> dict[str, str]:
    """Rename `core.hooksPath` in the settings that `git -c` or an agent's shell passes down."""
    return {
        name: re.sub(r"(?i)core\.hookspath", "lorepipe.unused", value)
        if name.startswith(("GIT_CONFIG_KEY_", "GIT_CONFIG_PARAMETERS"))
        else value
        for name, value in environment.items()
    }


def _find_owner(repo: Repository, config: Config, folder: str) -> Owner:
    common = os.path.realpath(repo.common_dir)
    if _is_within(folder, common):
        return "clone"
    main_tree = os.path.dirname(common) if os.path.basename(common) == ".git" else None
    if not any(_is_within(folder, tree) for tree in (repo.root, main_tree) if tree):
        return "others"
    # A home directory can be a work tree, and hold the hooks of all its owner's repositories.
    setting = config.get("core.hookspath") or ""
    if not config.local("core.hookspath") and os.path.isabs(os.path.expanduser(setting)):
        return "others"
    return "husky" if os.path.basename(folder) == "_" else "project"


def _is_within(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(os.path.join(folder, "")))


def _strip_sections(content: bytes) -> bytes:
    while (begin := content.find(_BEGIN)) >= 0 and (end := content.find(_END, begin)) >= 0:
        content = content[:begin] + content[end:].partition(b"\n")[2]
    return content
