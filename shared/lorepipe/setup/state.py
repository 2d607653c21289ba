"""What set-up keeps under the git directory."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from glob import escape, glob
from typing import NamedTuple

from lorepipe.capture.backfill.ledger import ledger_path
from lorepipe.git.notes import refspec_stamp
from lorepipe.git.repository import Repository
from lorepipe.locking import locked
from lorepipe.setup.choices import Choices, Proposal
from lorepipe.setup.receipt import amending, receipt_path
from lorepipe.wire import Change

_PATIENCE = 30


def exclusive(repo: Repository) -> AbstractContextManager[None]:
    """Two set-ups at once would each take the other's changes for what was there before."""
    os.makedirs(_folder(repo), exist_ok=True)
    return locked(_lock(repo), timeout=_PATIENCE)


def remove(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    yield _Clearing(repo)


class _Clearing(NamedTuple):
    repo: Repository

    def describe(self) -> Change | None:
        if not self._index() and not os.path.exists(receipt_path(self.repo.common_dir)):
            return None
        return Change(_folder(self.repo), "delete", "the index, and what set-up and hooks keep")

    def apply(self) -> None:
        repo = self.repo
        with amending(repo.common_dir) as receipt:
            receipt.config_added.clear()
            receipt.config_removed.clear()
        with amending(repo.git_dir) as receipt:
            # What is left to remember is a file that could not be restored.
            present = (n for n in receipt.files if os.path.exists(os.path.join(repo.directory, n)))
            receipt.files = {name: receipt.files[name] for name in present}
            if not receipt.files:
                receipt.folders.clear()
        for path in [*self._index(), ledger_path(repo), refspec_stamp(repo), _lock(repo)]:
            with suppress(OSError):
                os.unlink(path)
        shutil.rmtree(os.path.join(_folder(repo), "sent"), ignore_errors=True)
        # Anything else in there is not set-up's to delete.
        for git_dir in (repo.git_dir, repo.common_dir):
            with suppress(OSError):
                os.rmdir(os.path.dirname(receipt_path(git_dir)))

    def _index(self) -> list[str]:
        return glob(os.path.join(escape(_folder(self.repo)), "index-*"))


def _folder(repo: Repository) -> str:
    return os.path.dirname(receipt_path(repo.common_dir))


def _lock(repo: Repository) -> str:
    return os.path.join(_folder(repo), "setup.lock")
