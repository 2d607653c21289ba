"""Edits to hook files, each planned against the files as the edits before it leave them.

The edits that install our hooks, and those that undo them.

Being called from hooks that are not ours to move: husky's, lefthook's, a project's, a user's.

Where git looks for hooks, and whose place that is.

CommitLore's own hooks, which ours replace until they are uninstalled.

Whether git would run our hooks, judged from the files alone.

Marked sections in other people's files. Taking one out leaves the bytes that were there.

Our git hooks, installed beside whatever hooks and hook managers a repository already has.
"""

import errno
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from shlex import quote
from typing import Literal, NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.files import read_if_present, write_whole
from lorepipe.git.repository import Repository
from lorepipe.setup import hook_scripts
from lorepipe.setup.edits import Edit, FileEdit, installed_command
from lorepipe.setup.hook_scripts import CHAINED, HOOKS, PRIVATE_FOLDER, Hook
from lorepipe.wire import Change, Check, Notice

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


Owner = Literal["clone", "project", "husky", "others"]
"""`clone` is the git directory, `project` the work tree, and `others` anywhere else."""


class Place(NamedTuple):
    folder: str
    owner: Owner
    private: str
    """Holds our scripts when `folder` is not the clone's, and what uninstalling needs."""

    @classmethod
    def of(cls, repo: Repository) -> "Place":
        named = os.fsdecode(repo.run("rev-parse", "--git-path", "hooks")).removesuffix("\n")
        folder = os.path.realpath(os.path.join(repo.directory, named))
        private = os.path.join(os.path.realpath(repo.common_dir), PRIVATE_FOLDER)
        return cls(folder, _owner(repo, folder), private)

    def entry(self, name: str, draft: Draft) -> str:
        """The file that has to be our script, or to call it."""
        path = os.path.join(self.folder, name)
        if self.owner == "husky":  # It regenerates `_`, whose hooks run the files above them.
            return os.path.join(os.path.dirname(self.folder), name)
        if self.owner == "clone" and b"File generated by pre-commit" in draft.read(path):
            return f"{path}.legacy"  # pre-commit runs this first, and leaves it be.
        return path


def _owner(repo: Repository, folder: str) -> Owner:
    common = os.path.realpath(repo.common_dir)
    if _is_within(folder, common):
        return "clone"
    main_tree = os.path.dirname(common) if os.path.basename(common) == ".git" else None
    if not any(_is_within(folder, tree) for tree in (repo.root, main_tree) if tree):
        return "others"
    # A home directory can be a work tree, and hold the hooks of all its owner's repositories.
    setting = repo.config.get("core.hookspath") or ""
    if not repo.config.local("core.hookspath") and os.path.isabs(os.path.expanduser(setting)):
        return "others"
    return "husky" if os.path.basename(folder) == "_" else "project"


def _is_within(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(os.path.join(folder, "")))


_CREATED = b"# This file was created by lorepipe.\n"
_BEGIN, _END = b"# lorepipe begin", b"# lorepipe end"
_LIST = "edited-v1"


class Sections:
    """Lists the files that this clone edited, so that a section a colleague committed stays."""

    def __init__(self, draft: Draft, private: str) -> None:
        self._draft = draft
        self._private = private
        self._list = os.path.join(private, _LIST)

    def add(
        self, path: str, text: str, detail: str, *, at: int = 0, mode: int | None = None
    ) -> None:
        """Insert at an offset. `mode` is for a new file, and makes it a shell script."""
        if self._draft.exists(path):
            content, mode = self._draft.read(path), None
        else:
            content = (b"#!/bin/sh\n" if mode else b"") + _CREATED
            at = len(content)
        names = dict.fromkeys([*self._names(), os.fsencode(os.path.relpath(path, self._private))])
        self._draft.write(self._list, b"\n".join([*names, b""]), "note what uninstalling must undo")
        section = b"\n".join([_BEGIN, text.encode(), _END, b""])
        self._draft.write(path, content[:at] + section + content[at:], detail, mode)

    def remove_all(self) -> None:
        for name in self._names():
            path = os.path.normpath(os.path.join(self._private, os.fsdecode(name)))
            content = self._draft.read(path)
            rest = _without_sections(content)
            if rest.replace(b"\r\n", b"\n").removeprefix(b"#!/bin/sh\n") == _CREATED:
                self._draft.delete(path, "it held only our lines")
            elif rest != content:
                self._draft.write(path, rest, "take our lines out")

    def _names(self) -> list[bytes]:
        return self._draft.read(self._list).splitlines()


def _without_sections(content: bytes) -> bytes:
    while (begin := content.find(_BEGIN)) >= 0 and (end := content.find(_END, begin)) >= 0:
        content = content[:begin] + content[end:].partition(b"\n")[2]
    return content


_SHELL = rb"#![^\n]*[/ ](?:ba|da|k|z|a)?sh\b"
_LEFTHOOK_LOCAL = "lefthook-local"


class UnreachableError(LorepipeError):
    """Git would not run our hook until the user acts. `command` is one way for them to."""

    def __init__(self, message: str, command: str) -> None:
        super().__init__(f"{message}, then try again")
        self.command = command


def join_hook(repo: Repository, place: Place, hook: Hook, draft: Draft) -> None:
    """Have the hook that git runs call our script."""
    path = place.entry(hook.name, draft)
    content = draft.read(path)
    if place.owner == "husky" and not os.path.isdir(place.folder):
        raise UnreachableError(
            f"git runs no hooks in this work tree, since husky's {place.folder} is missing;"
            " run `npx husky`",
            "npx husky",
        )
    if hook_scripts.is_called_by(content, hook):
        return
    by_hand = f"add the line `{hook_scripts.call(hook)}` to a shell script at {path}"
    if place.owner == "others":
        own = os.path.join(repo.common_dir, "hooks")
        leave = (
            f"rm {quote(own)}" if os.path.islink(own) else f"git config core.hooksPath {quote(own)}"
        )
        raise UnreachableError(
            f"git takes its hooks from {place.folder}, which other repositories may share; either"
            f" stop using that folder here with `{leave}`, or {by_hand}, which does nothing for"
            " the others",
            leave,
        )
    if draft.exists(path) and (obstacle := _obstacle(path, content, place)):
        edit = f"${{EDITOR:-vi}} {quote(path)}"
        raise UnreachableError(f"the project's {hook.name} hook {obstacle}; {by_hand}", edit)
    Sections(draft, place.private).add(
        path,
        hook_scripts.call_sharing_stdin(hook),
        "call our hook, in clones that have it",
        at=_after_preamble(content),
        mode=EXECUTABLE,
    )


def is_lefthooks(content: bytes) -> bool:
    return b"call_lefthook" in content


def lefthook_settings(repo: Repository) -> str:
    """The file that lefthook merges over the project's, whose name it mirrors."""
    names = os.listdir(repo.directory)
    dot = "." if any(name.startswith(".lefthook.") for name in names) else ""
    present = sorted(name for name in names if name.lstrip(".").startswith(f"{_LEFTHOOK_LOCAL}."))
    return os.path.join(repo.directory, present[0] if present else f"{dot}{_LEFTHOOK_LOCAL}.yml")


def join_lefthook(repo: Repository, place: Place, hook: Hook, draft: Draft) -> None:
    """lefthook puts its own hook back at each install. Its local settings outlast that."""
    path = lefthook_settings(repo)
    content = draft.read(path)
    # Without parsing YAML, only a new key at the top of a plain mapping is safe to add.
    is_plain = not re.search(rb"(?m)^(?:---|[{%\xef\xfe\xff])", content)
    is_named = re.search(rb"(?<![\w-])" + re.escape(hook.name.encode()), content)
    if not path.endswith((".yml", ".yaml")) or not is_plain or is_named:
        return
    sections = Sections(draft, place.private)
    if not draft.exists(path):
        exclude = os.path.join(repo.common_dir, "info", "exclude")
        sections.add(exclude, f"/{os.path.basename(path)}", "keep lefthook's local file untracked")
    job = [f"run: '{hook_scripts.call(hook, '{0}')}'", *(["use_stdin: true"] * hook.reads_stdin)]
    lines = [f"{hook.name}:", "  commands:", "    lorepipe:", *(f"      {line}" for line in job)]
    sections.add(path, "\n".join(lines), "have lefthook call our hook")


def _obstacle(path: str, content: bytes, place: Place) -> str | None:
    if os.path.islink(path):
        return "is a link, perhaps to a file that other hooks share"
    if place.owner == "husky":
        return None  # It hands the file to `sh`, whatever its mode and first line.
    if b"\0" in content or (content.startswith(b"#!") and not re.match(_SHELL, content)):
        return "is not a shell script"
    if os.path.exists(path) and not os.access(path, os.X_OK):
        return "is not executable"
    return None


def _after_preamble(content: bytes) -> int:
    """We go first, since a script may exit anywhere; but old husky's first line reruns the file."""
    preamble = re.search(rb"(?m)^\. [^\n]*husky\.sh\"?\r?\n", content)
    preamble = preamble or re.match(rb"#![^\n]*\n", content)
    return preamble.end() if preamble else 0


_NAMES = ("commit-msg", "prepare-commit-msg", "post-commit", "pre-push")
_CHAINED = ".commitlore-chained"


def installed(place: Place, draft: Draft) -> list[str]:
    return [
        name
        for name in _NAMES
        if f"\n# commitlore:{name}:v".encode() in draft.read(_path(place, name, draft))
    ]


def retire(place: Place, draft: Draft) -> None:
    for name in installed(place, draft):
        path = _path(place, name, draft)
        draft.move(path, _kept(place, name), f"set CommitLore's {name} hook aside")
        if draft.exists(chained := os.path.join(place.folder, name + _CHAINED)):
            draft.move(chained, path, "your hook, back from behind CommitLore's")


def restore(place: Place, draft: Draft) -> None:
    for name in _NAMES:
        if not draft.exists(kept := _kept(place, name)) or name in installed(place, draft):
            continue
        path, chained = _path(place, name, draft), os.path.join(place.folder, name + _CHAINED)
        if draft.exists(path) and not draft.exists(chained):
            draft.move(path, chained, "your hook, behind CommitLore's as before")
        if not draft.exists(path):
            draft.move(kept, path, "put CommitLore's hook back")


def _path(place: Place, name: str, draft: Draft) -> str:
    return place.entry(name, draft) if place.owner == "clone" else os.path.join(place.folder, name)


def _kept(place: Place, name: str) -> str:
    return os.path.join(place.private, f"{name}.commitlore")


_RENAMED_BY_MANAGERS = (".legacy", ".old")  # By pre-commit, and by lefthook.


def install(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Edit]:
    """To be applied in order. Raises, with the mend, where git would not run our hooks."""
    place, draft = Place.of(repo), Draft()
    tool = installed_command("cl-hook")
    if place.owner != "others":
        retire(place, draft)
    for hook in hooks:
        script = hook_scripts.script(hook, tool)
        entry = place.entry(hook.name, draft)
        if place.owner != "clone":
            _join(repo, place, hook, draft)
        elif is_lefthooks(draft.read(entry)):
            join_lefthook(repo, place, hook, draft)
        private = os.path.join(place.private, hook.name)
        via_lefthook = hook_scripts.is_called_by(draft.read(lefthook_settings(repo)), hook)
        if place.owner != "clone" or via_lefthook:
            draft.write_script(private, script, hook.purpose)
        if place.owner == "clone":
            _make_room(entry, os.path.join(place.folder, hook.name), draft)
            draft.write_script(entry, script, hook.purpose)
    return draft.edits


def uninstall(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Edit]:
    """To be applied in order."""
    place, draft = Place.of(repo), Draft()
    # core.hooksPath may have been set since we were installed.
    default = os.path.join(os.path.dirname(place.private), "hooks")
    folders = dict.fromkeys([default, place.folder] if place.owner == "clone" else [default])
    for hook in hooks:
        for folder in folders:
            _give_back(os.path.join(folder, hook.name), draft)
    Sections(draft, place.private).remove_all()
    home = place._replace(folder=default, owner="clone") if place.owner == "others" else place
    restore(home, draft)
    for folder in folders:
        draft.delete(folder + CHAINED, "the links through which your hooks ran")
    draft.delete(place.private, "our hooks' own files")
    return draft.edits


def _join(repo: Repository, place: Place, hook: Hook, draft: Draft) -> None:
    try:
        join_hook(repo, place, hook, draft)
    except UnreachableError:
        if not hook.is_optional:
            raise


def _make_room(entry: str, path: str, draft: Draft) -> None:
    if hook_scripts.is_ours(draft.read(f"{path}.old")):
        draft.delete(f"{path}.old", "our hook, which lefthook displaced")
    if not draft.exists(entry) or hook_scripts.is_ours(draft.read(entry)):
        return
    chained = path + CHAINED
    if draft.exists(chained) and draft.read(chained) != draft.read(entry):
        # Something overwrote our script, as it would have overwritten this hook.
        spare = next(name for n in count(1) if not draft.exists(name := f"{chained}.{n}"))
        draft.move(chained, spare, "an earlier hook of yours, since replaced; it no longer runs")
    detail = f"your {os.path.basename(path)} hook, which still runs first"
    draft.move(entry, chained, detail, lingers=True)


def _give_back(path: str, draft: Draft) -> None:
    chained = path + CHAINED
    places = (path + suffix for suffix in ("", *_RENAMED_BY_MANAGERS))
    ours = [each for each in places if hook_scripts.is_ours(draft.read(each))]
    has_theirs = draft.exists(chained)
    for each in ours:
        # Theirs takes our place in one step, so that git is never without it.
        if each != path or not has_theirs:
            draft.delete(each, "our hook")
    if not has_theirs:
        return
    if path in ours or not draft.exists(path):
        draft.move(chained, path, "your hook, as it was")
    elif draft.read(chained) == draft.read(path):
        draft.delete(chained, "a copy of the hook that is now in place")
    elif ours:
        draft.move(chained, ours[0], "your hook, where its manager keeps it")


INSTALL = "commitlore hooks install"


def status(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Check]:
    """A check for each hook, named after it."""
    place = Place.of(repo)
    checks = [_check(repo, place, hook) for hook in hooks]
    if place.owner != "others" and (left := installed(place, Draft())):
        detail = f"still installed: {', '.join(left)}"
        checks.append(Check("CommitLore's hooks", "warn", detail, INSTALL))
    return checks


def missing_for_capture(repo: Repository) -> list[Notice]:
    """A staged record waits in vain where git would not run the hook that attaches it."""
    attaching = [hook for hook in HOOKS if hook.name == "prepare-commit-msg"]
    return [
        Notice("no-hook", f"the hook that attaches records is out of order; run: {check.fix}")
        for check in status(repo, attaching)
        if check.status != "pass"
    ]


def _check(repo: Repository, place: Place, hook: Hook) -> Check:
    obstructed: Literal["warn", "fail"] = "warn" if hook.is_optional else "fail"
    try:
        if place.owner != "clone":
            join_hook(repo, place, hook, Draft())
    except UnreachableError as error:
        return Check(hook.name, obstructed, str(error), f"{error.command} && {INSTALL}")
    files = Draft()
    run_by_git, entry = os.path.join(place.folder, hook.name), place.entry(hook.name, files)
    if is_lefthooks(files.read(entry)):
        entry = lefthook_settings(repo)
    is_called = hook_scripts.is_called_by(files.read(entry), hook)
    path = os.path.join(place.private, hook.name) if is_called else entry
    content = files.read(path)
    if not hook_scripts.is_ours(content):
        return Check(hook.name, "fail", f"not installed in {place.folder}", INSTALL)
    if not os.access(path, os.X_OK):
        return Check(hook.name, "fail", f"{path} is not executable", INSTALL)
    if not os.access(run_by_git, os.X_OK):
        mend = "npx husky" if place.owner == "husky" else f"chmod +x {quote(run_by_git)}"
        return Check(hook.name, obstructed, f"git cannot run {run_by_git}", mend)
    tool = hook_scripts.tool_of(content)
    if tool is None or not os.access(tool, os.X_OK):
        return Check(hook.name, "fail", f"it runs {tool or 'a cl-hook'}, which is gone", INSTALL)
    if content != hook_scripts.script(hook, tool):
        return Check(hook.name, "warn", f"{path} was edited, or is another version's", INSTALL)
    detail = f"called from {entry}" if is_called else f"installed at {path}"
    if not is_called and os.access(run_by_git + hook_scripts.CHAINED, os.X_OK):
        detail += f", and runs {hook.name}{hook_scripts.CHAINED} first"
    return Check(hook.name, "pass", detail)
