"""Set-up as a list of edits, so that a dry run shows exactly what a real run does.

A receipt in the git directory keeps what each edit replaced, so that `init --remove` can restore it
byte for byte.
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
from lorepipe.files import (
    PRIVATE,
    State,
    is_project_file,
    read_if_present,
    relative_to,
    write_whole,
)
from lorepipe.git.objects import read_file
from lorepipe.git.repository import Repository, read_local_setting, remove_setting, set_setting
from lorepipe.protocol.secrets import mask
from lorepipe.setup.settings_files import SavedText, SettingsError
from lorepipe.text import decode_document
from lorepipe.wire import Change, Check, Notice

RECEIPT_VERSION = 1


class Edit(Protocol):
    """One change to a file or to git config."""

    def describe(self) -> Change | None:
        """Return the change as an output line, or None if there is nothing to do."""

    def apply(self) -> None: ...


Proposal = Edit | Check | Notice
"""What a step yields: an edit, an obstacle to one, or something that the user should know."""


class Choices(NamedTuple):
    """What the user asked `init` to set up or remove."""

    hosts: Sequence[str] | None = None
    """None means the detected hosts, or on removal all of them."""
    agents_md: bool = False
    merge_journal: bool = False
    mine: bool = False


class FileEdit(NamedTuple):
    """Create, replace or delete a file. A content of None means that the file is absent."""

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
        return Change(self.path, _name_action(self.before, self.after), self.detail, mask(diff))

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
        if (self.value in read_local_setting(self.repo, self.key)) != self.remove:
            return None
        path = os.path.join(self.repo.common_dir, "config")
        sign = "-" if self.remove else "+"
        return Change(path, "update", self.detail, f"{sign}{self.key} = {self.value}")

    def apply(self) -> None:
        if self.remove:
            remove_setting(self.repo, self.key, self.value)
        else:
            set_setting(self.repo, self.key, self.value, add=True)


class FileVersions(Struct):
    """A file's content before and after set-up. None means that the file is absent."""

    before: bytes | None
    after: bytes | None


class _Versioned(Struct):
    version: int = RECEIPT_VERSION


class Receipt(_Versioned):
    """What set-up changed, and what was there before.

    Each work tree has a receipt for its files. That of the common directory also lists config.
    """

    files: dict[str, FileVersions] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    config_added: set[tuple[str, str]] = field(default_factory=set)
    config_removed: set[tuple[str, str]] = field(default_factory=set)


class SharedFile(NamedTuple):
    """A file of the user's that also holds entries of ours."""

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
        """Plan to rewrite the file, keeping its original content on the receipt."""
        current = self.read()
        wanted = rewrite(current)
        saved = read_receipt(self.repo.git_dir).files.get(self.name)
        original = self._compute_original(current, saved) if saved else current
        return _RecordedEdit(self, self._plan_edit(current, wanted, detail), original)

    def restore(self, detail: str) -> Edit:
        """Plan to put the original back or, if the user edited it since, to remove our entries."""
        current = self.read()
        saved = read_receipt(self.repo.git_dir).files.get(self.name)
        wanted = (
            current if not saved and self.is_committed() else self._compute_original(current, saved)
        )
        return _UndoEdit(self, self._plan_edit(current, wanted, detail))

    def is_committed(self) -> bool:
        """Whether the file in HEAD has entries of ours, which then belong to the project."""
        name = relative_to(self.path, self.repo.directory).replace(os.sep, "/")
        committed = read_file(self.repo, "HEAD", name)
        with suppress(SettingsError):
            return self.without_ours(committed) != committed
        return False

    def parent_folders(self) -> Iterator[str]:
        """Yield the folders that contain the file, innermost first."""
        name = self.name
        while (name := os.path.dirname(name)) and os.path.basename(name) != os.pardir:
            yield name

    def _compute_original(self, current: bytes | None, saved: FileVersions | None) -> bytes | None:
        if saved and current == saved.after:
            return saved.before
        if current is None:
            return None
        rest = self.without_ours(current)
        is_our_file = rest != current and (saved is None or saved.before is None)
        return None if is_our_file and self.is_blank(rest) else rest

    def _plan_edit(self, current: bytes | None, wanted: bytes | None, detail: str) -> FileEdit:
        # A cloned symlink can point anywhere, and the user's own may lead to global settings.
        if current != wanted and not self._stays_inside():
            raise SettingsError(f"links to {self.path}, which is not among the project's files")
        if current is not None and current != wanted and not os.access(self.path, os.W_OK):
            raise SettingsError("is read-only")
        return FileEdit(self.path, current, wanted, detail)

    def _stays_inside(self) -> bool:
        named = os.path.normpath(os.path.join(self.repo.directory, self.name))
        is_gits = named.startswith(os.path.join(self.repo.common_dir, ""))
        return is_gits or is_project_file(self.path, self.repo.directory)


class Section(NamedTuple):
    """A part of a text file that is ours, between two marker lines."""

    begin: str
    end: str

    def put(self, content: bytes | None, body: str) -> bytes:
        """Return the content with the section replaced, or appended if it has none."""
        saved = SavedText.of(content)
        section = "".join(
            line + saved.newline for line in [self.begin, *body.splitlines(), self.end]
        )
        if parts := self._split(saved.text):
            return saved.encode(section.join(parts))
        text = saved.text
        if text:
            text += saved.newline * (1 if text.endswith("\n") else 2)
        return saved.encode(text + section)

    def cut(self, content: bytes) -> bytes:
        """Return the content without the section."""
        saved = SavedText.of(content)
        if not (parts := self._split(saved.text)):
            return content
        above, below = parts
        if above.endswith(saved.newline * 2) and (not below or below.startswith(saved.newline)):
            above = above.removesuffix(saved.newline)
        return saved.encode(above + below)

    def _split(self, text: str) -> tuple[str, str] | None:
        """Return the text above and below the section, or None if there is no section."""
        lines = text.splitlines(keepends=True)
        marks = [(line.strip(), number) for number, line in enumerate(lines)]
        match [(mark, number) for mark, number in marks if mark in self]:
            case []:
                return None
            case [(self.begin, first), (self.end, last)]:
                return "".join(lines[:first]), "".join(lines[last + 1 :])
        raise SettingsError(f"should have one line {self.begin} and then one line {self.end}")


def carry_out(edits: Iterable[Edit], *, dry_run: bool) -> Iterator[Change]:
    """Apply each edit that has something to do, and yield its description."""
    for edit in edits:
        if change := edit.describe():
            if not dry_run:
                edit.apply()
            change.applied = not dry_run
            yield change


def try_edit(name: str, make: Callable[[], Edit]) -> Edit | Check:
    """Return the edit that `make` plans, or a failed check if the file cannot be edited."""
    try:
        return make()
    except SettingsError as error:
        return report_untouched(name, error)


def report_untouched(name: str, error: SettingsError) -> Check:
    """Return the failed check for a file that we cannot safely edit."""
    return Check(name, "fail", f"{error}, so it is left alone; fix it and run this again")


def read_receipt(git_dir: str) -> Receipt:
    """Read the receipt. A missing or damaged one is empty: our entries are still recognisable."""
    return _decode_receipt(State.RECEIPT.under(git_dir)) or Receipt()


def check_receipt(git_dir: str) -> list[Notice]:
    """Return a warning if the receipt is damaged. Raises if a newer release wrote it."""
    path = State.RECEIPT.under(git_dir)
    detail = f"{path} is damaged, so --remove cannot restore earlier files or undo git config"
    return [] if _decode_receipt(path) else [Notice("damaged-receipt", detail)]


@contextmanager
def update_receipt(git_dir: str) -> Iterator[Receipt]:
    """Yield the receipt to be changed, then save it, or delete it if it is empty."""
    receipt = read_receipt(git_dir)
    yield receipt
    if receipt == Receipt():
        with suppress(FileNotFoundError):
            os.unlink(State.RECEIPT.under(git_dir))
    else:
        # Private, since settings files hold keys.
        write_whole(State.RECEIPT.under(git_dir), msgspec.json.encode(receipt), mode=PRIVATE)


def find_tool(name: str) -> str:
    """Return the absolute path of a tool, such as `cl-hook`, in the running installation."""
    # Links are not followed: pipx's and Homebrew's outlive an upgrade, and their targets may not.
    beside_us = [os.path.dirname(os.path.abspath(sys.argv[0]))] if _is_tool(sys.argv[0]) else []
    for folder in (*beside_us, sysconfig.get_path("scripts"), *os.get_exec_path()):
        for suffix in (".exe", ".cmd", "") if os.name == "nt" else ("",):
            if os.path.isabs(folder) and (
                found := shutil.which(os.path.join(folder, name + suffix))
            ):
                return found
    raise LorepipeError(f"{name} is not installed; install lorepipe again")


def _name_action(before: bytes | None, after: bytes | None) -> str:
    return "create" if before is None else "delete" if after is None else "update"


class _RecordedEdit(NamedTuple):
    """A file edit that is also written to the receipt."""

    file: SharedFile
    edit: FileEdit
    original: bytes | None

    def describe(self) -> Change | None:
        return self.edit.describe()

    def apply(self) -> None:
        repo = self.file.repo
        # The receipt comes first, so that a kill never leaves a change that it does not list.
        with update_receipt(repo.git_dir) as receipt:
            receipt.files[self.file.name] = FileVersions(self.original, self.edit.after)
            for name in self.file.parent_folders():
                if not os.path.exists(os.path.join(repo.directory, name)):
                    receipt.folders.add(name)
        self.edit.apply()


class _UndoEdit(NamedTuple):
    """A file edit that also takes the file off the receipt, and deletes folders that we made."""

    file: SharedFile
    edit: FileEdit

    def describe(self) -> Change | None:
        return self.edit.describe()

    def apply(self) -> None:
        repo = self.file.repo
        self.edit.apply()
        with update_receipt(repo.git_dir) as receipt:
            receipt.files.pop(self.file.name, None)
            for name in filter(receipt.folders.__contains__, self.file.parent_folders()):
                with suppress(OSError):
                    os.rmdir(os.path.join(repo.directory, name))
                    receipt.folders.remove(name)


def _is_tool(path: str) -> bool:
    return os.path.basename(path).startswith(("cl-", "commitlore"))


def _decode_receipt(path: str) -> Receipt | None:
    raw = read_if_present(path) or b"{}"
    try:
        if msgspec.json.decode(raw, type=_Versioned).version > RECEIPT_VERSION:
            raise LorepipeError(f"a newer lorepipe wrote {path}; upgrade this one")
        return msgspec.json.decode(raw, type=Receipt)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
