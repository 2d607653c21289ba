"""Set-up as a list of edits, so that a dry run shows exactly what a real one does.

What the user asked set-up for, and what a step of it answers.

What set-up changed and what was there before, so that it can be undone exactly.

A file of the user's that holds entries of ours.

A marked section of ours in a text file.

Where this installation's tools are, for callers whose PATH may not lead to them.
"""

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

import msgspec
from msgspec import Struct, field

from lorepipe.errors import LorepipeError
from lorepipe.files import PRIVATE, is_project_file, read_if_present, write_whole
from lorepipe.git.repository import Repository
from lorepipe.protocol.secrets import mask
from lorepipe.setup.settings_files import SavedText, SettingsError
from lorepipe.text import decode_document
from lorepipe.wire import Change, Check, Notice


class Edit(Protocol):
    def describe(self) -> Change | None:
        """None if there is nothing to do."""

    def apply(self) -> None: ...


class FileEdit(NamedTuple):
    """None is no file."""

    path: str
    before: bytes | None
    after: bytes | None
    detail: str
    mode: int | None = None

    def describe(self) -> Change | None:
        from difflib import unified_diff

        if self.before == self.after:
            return None
        old, new = (decode_document(text or b"").splitlines() for text in (self.before, self.after))
        # No context: the lines around ours, in a settings file, may hold the user's keys.
        diff = "\n".join(list(unified_diff(old, new, lineterm="", n=0))[2:])
        return Change(self.path, _action(self.before, self.after), self.detail, mask(diff))

    def apply(self) -> None:
        if self.after is None:
            os.unlink(self.path)
        else:
            write_whole(self.path, self.after, mode=self.mode)


class ConfigEdit(NamedTuple):
    """Add one value to a key of this clone's git config, or with `remove` take it out."""

    repo: Repository
    key: str
    value: str
    detail: str
    remove: bool = False

    def describe(self) -> Change | None:
        held = self.repo.text("config", "--local", "--null", "--get-all", self.key, ok=(0, 1))
        if (self.value in held.split("\0")) != self.remove:
            return None
        path = os.path.join(self.repo.common_dir, "config")
        sign = "-" if self.remove else "+"
        return Change(path, "update", self.detail, f"{sign}{self.key} = {self.value}")

    def apply(self) -> None:
        how = ("--fixed-value", "--unset-all") if self.remove else ("--add",)
        self.repo.run("config", "--local", *how, "--", self.key, self.value)


def carry_out(edits: Iterable[Edit], *, dry_run: bool) -> Iterator[Change]:
    for edit in edits:
        if change := edit.describe():
            if not dry_run:
                edit.apply()
            change.applied = not dry_run
            yield change


def _action(before: bytes | None, after: bytes | None) -> str:
    return "create" if before is None else "delete" if after is None else "update"


Proposal = Edit | Check | Notice
"""An edit, what stands in the way of one, or something that the user should know."""


class Choices(NamedTuple):
    hosts: Sequence[str] | None = None
    """None is those detected, or on removal all."""
    agents_md: bool = False
    merge_journal: bool = False


def edit_or_problem(name: str, make: Callable[[], Edit]) -> Edit | Check:
    try:
        return make()
    except SettingsError as error:
        return left_alone(name, error)


def left_alone(name: str, error: SettingsError) -> Check:
    return Check(name, "fail", f"{error}, so it is left alone; mend it and run this again")


VERSION = 1


class Contents(Struct):
    """None is no file."""

    before: bytes | None
    after: bytes | None


class _Versioned(Struct):
    version: int = VERSION


class Receipt(_Versioned):
    """Files are on the receipt of their work tree; config is on that of the common directory."""

    files: dict[str, Contents] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    config_added: set[tuple[str, str]] = field(default_factory=set)
    config_removed: set[tuple[str, str]] = field(default_factory=set)


def receipt_path(git_dir: str) -> str:
    return os.path.join(git_dir, "lorepipe", "setup.json")


def read_receipt(git_dir: str) -> Receipt:
    """Without one that can be read, our entries can still be told from the user's."""
    path = receipt_path(git_dir)
    raw = read_if_present(path) or b"{}"
    try:
        if msgspec.json.decode(raw, type=_Versioned).version > VERSION:
            raise LorepipeError(f"a newer lorepipe wrote {path}; upgrade this one")
        return msgspec.json.decode(raw, type=Receipt)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return Receipt()


@contextmanager
def amending(git_dir: str) -> Iterator[Receipt]:
    receipt = read_receipt(git_dir)
    yield receipt
    if receipt == Receipt():
        with suppress(FileNotFoundError):
            os.unlink(receipt_path(git_dir))
    else:
        # Private, since settings files hold keys.
        write_whole(receipt_path(git_dir), msgspec.json.encode(receipt), mode=PRIVATE)


class SharedFile(NamedTuple):
    repo: Repository
    name: str
    """Relative to the root of the work tree."""
    without_ours: Callable[[bytes], bytes]
    is_blank: Callable[[bytes], bool] = lambda content: not content.strip()

    @property
    def path(self) -> str:
        return os.path.realpath(os.path.join(self.repo.directory, self.name))

    def read(self) -> bytes | None:
        try:
            return read_if_present(self.path)
        except OSError as error:
            raise SettingsError(f"cannot be read ({error.strerror})") from None

    def change(self, rewrite: Callable[[bytes | None], bytes | None], detail: str) -> Edit:
        current = self.read()
        wanted = rewrite(current)
        saved = read_receipt(self.repo.git_dir).files.get(self.name)
        original = self._restored(current, saved) if saved else current
        return _Remembered(self, self._edit(current, wanted, detail), original)

    def restore(self, detail: str) -> Edit:
        current = self.read()
        saved = read_receipt(self.repo.git_dir).files.get(self.name)
        wanted = current if not saved and self.is_committed() else self._restored(current, saved)
        return _Forgotten(self, self._edit(current, wanted, detail))

    def is_committed(self) -> bool:
        """Whether HEAD holds entries of ours here, which are then the project's."""
        name = os.path.relpath(self.path, self.repo.directory).replace(os.sep, "/")
        committed = self.repo.run("cat-file", "blob", f"HEAD:{name}", ok=(0, 128))
        with suppress(SettingsError):
            return self.without_ours(committed) != committed
        return False

    def folders(self) -> Iterator[str]:
        """Innermost first."""
        name = self.name
        while (name := os.path.dirname(name)) and os.path.basename(name) != os.pardir:
            yield name

    def _restored(self, current: bytes | None, saved: Contents | None) -> bytes | None:
        if saved and current == saved.after:
            return saved.before
        if current is None:
            return None
        rest = self.without_ours(current)
        is_our_file = rest != current and (saved is None or saved.before is None)
        return None if is_our_file and self.is_blank(rest) else rest

    def _edit(self, current: bytes | None, wanted: bytes | None, detail: str) -> FileEdit:
        # A clone's links are anyone's choice, and one's own lead to settings for all projects.
        if current != wanted and not self._stays_inside():
            raise SettingsError(f"links to {self.path}, which is not among the project's files")
        if current is not None and current != wanted and not os.access(self.path, os.W_OK):
            raise SettingsError("is read-only")
        return FileEdit(self.path, current, wanted, detail)

    def _stays_inside(self) -> bool:
        named = os.path.normpath(os.path.join(self.repo.directory, self.name))
        is_gits = named.startswith(os.path.join(self.repo.common_dir, ""))
        return is_gits or is_project_file(self.path, self.repo.directory)


class _Remembered(NamedTuple):
    file: SharedFile
    edit: FileEdit
    original: bytes | None

    def describe(self) -> Change | None:
        return self.edit.describe()

    def apply(self) -> None:
        repo = self.file.repo
        # The receipt comes first, so that a kill never leaves a change that it does not list.
        with amending(repo.git_dir) as receipt:
            receipt.files[self.file.name] = Contents(self.original, self.edit.after)
            for name in self.file.folders():
                if not os.path.exists(os.path.join(repo.directory, name)):
                    receipt.folders.add(name)
        self.edit.apply()


class _Forgotten(NamedTuple):
    file: SharedFile
    edit: FileEdit

    def describe(self) -> Change | None:
        return self.edit.describe()

    def apply(self) -> None:
        repo = self.file.repo
        self.edit.apply()
        with amending(repo.git_dir) as receipt:
            receipt.files.pop(self.file.name, None)
            for name in filter(receipt.folders.__contains__, self.file.folders()):
                with suppress(OSError):
                    os.rmdir(os.path.join(repo.directory, name))
                    receipt.folders.remove(name)


class Section(NamedTuple):
    begin: str
    end: str

    def put(self, content: bytes | None, body: str) -> bytes:
        """In place of the one that is there, or else at the end."""
        saved = SavedText.of(content)
        section = "".join(
            line + saved.newline for line in [self.begin, *body.splitlines(), self.end]
        )
        if parts := self._around(saved.text):
            return saved.encode(section.join(parts))
        text = saved.text
        if text:
            text += saved.newline * (1 if text.endswith("\n") else 2)
        return saved.encode(text + section)

    def cut(self, content: bytes) -> bytes:
        saved = SavedText.of(content)
        if not (parts := self._around(saved.text)):
            return content
        above, below = parts
        if above.endswith(saved.newline * 2) and (not below or below.startswith(saved.newline)):
            above = above.removesuffix(saved.newline)
        return saved.encode(above + below)

    def _around(self, text: str) -> tuple[str, str] | None:
        lines = text.splitlines(keepends=True)
        marks = [(line.strip(), number) for number, line in enumerate(lines)]
        match [(mark, number) for mark, number in marks if mark in self]:
            case []:
                return None
            case [(self.begin, first), (self.end, last)]:
                return "".join(lines[:first]), "".join(lines[last + 1 :])
        raise SettingsError(f"should have one line {self.begin} and then one line {self.end}")


def installed_command(name: str) -> str:
    """The absolute path of a tool, such as `cl-hook`, from the installation that is running."""
    # Links are not followed: pipx's and Homebrew's outlive an upgrade, and their targets may not.
    beside_us = [os.path.dirname(os.path.abspath(sys.argv[0]))] if _is_tool(sys.argv[0]) else []
    for folder in (*beside_us, sysconfig.get_path("scripts"), *os.get_exec_path()):
        for suffix in (".exe", ".cmd", "") if os.name == "nt" else ("",):
            if os.path.isabs(folder) and (
                found := shutil.which(os.path.join(folder, name + suffix))
            ):
                return found
    raise LorepipeError(f"{name} is not installed; install lorepipe again")


def _is_tool(path: str) -> bool:
    return os.path.basename(path).startswith(("cl-", "commitlore"))
