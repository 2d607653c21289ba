"""A file of the user's that holds entries of ours."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from lorepipe.git.repository import Repository
from lorepipe.hosts.settings.document import SettingsError
from lorepipe.setup.plan import Edit, FileEdit
from lorepipe.setup.receipt import Contents, amending, read_receipt
from lorepipe.storage import is_project_file, read_if_present
from lorepipe.wire import Change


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
