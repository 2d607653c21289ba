"""The captures that CommitLore left pending, offered as suggestions. Its files are never edited."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob

import msgspec

from lorepipe.capture.binding import Binding, Files, files_between
from lorepipe.capture.drafts import finish
from lorepipe.capture.pending.store import Pending
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.protocol.screening import screen_text, spoken
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.times import DAY
from lorepipe.storage import read_if_present
from lorepipe.wire import Draft, Gap, Trailer


class _Record(msgspec.Struct):
    trailers: list[Trailer]


class _File(msgspec.Struct):
    phase: str
    created_at: str = ""
    consumed: bool = False
    base_head: str | None = None
    staged_tree_oid: str | None = None
    records: list[_Record] = []

    @property
    def is_waiting(self) -> bool:
        return bool(self.records) and not self.consumed and self.phase != "consumed"


def inherited(repo: Repository) -> tuple[list[Pending], dict[str, Gap]]:
    """Those that hold a record which no commit took, and a gap by the id of each unreadable one."""
    captures, gaps = [], {}
    for nonce, file in _files(repo):
        if file is None:
            detail = f"{_path(repo, nonce)} cannot be read; run: commitlore pending drop {nonce}"
            gaps[nonce] = Gap("unreadable-capture", detail)
        elif file.is_waiting:
            captures.append(_as_suggestion(repo, nonce, file))
    return captures, gaps


def remove(repo: Repository, nonce: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_path(repo, nonce))


def collect(repo: Repository) -> None:
    """Delete the day-old files that hold nothing to settle."""
    for nonce, file in _files(repo):
        with suppress(OSError):
            is_old = time.time() - os.path.getmtime(_path(repo, nonce)) > DAY
            if is_old and file and not file.is_waiting:
                remove(repo, nonce)


def _files(repo: Repository) -> Iterator[tuple[str, _File | None]]:
    for path in sorted(glob(os.path.join(escape(_folder(repo)), "*.json"))):
        try:
            file = msgspec.json.decode(read_if_present(path) or b"", type=_File)
        except (OSError, ValueError, msgspec.DecodeError, RecursionError):
            file = None
        yield os.path.basename(path).removesuffix(".json"), file


def _as_suggestion(repo: Repository, nonce: str, file: _File) -> Pending:
    base = repo.find_commit(file.base_head) if file.base_head else None
    files: Files = {}
    if base and file.staged_tree_oid and file.staged_tree_oid.isalnum():
        with suppress(LorepipeError):  # Git prunes a tree that no commit holds.
            files = files_between(repo, base, file.staged_tree_oid)
    drafts = [_screened(record.trailers) for record in file.records]
    return Pending(
        id=nonce,
        phase="suggested",
        origin="commitlore",
        created_at=mask(file.created_at),
        binding=Binding(base, files),
        drafts=[draft for draft in drafts if draft],
        detail="CommitLore left it pending" if all(drafts) else "unsafe text in it was withheld",
    )


def _screened(trailers: list[Trailer]) -> Draft | None:
    """Nothing of ours verified these, so they are held to what any record must pass."""
    text = spoken(trailers)
    return finish(Draft(trailers, []), "drafted") if screen_text(text) == text else None


def _folder(repo: Repository) -> str:
    return os.path.join(repo.git_dir, "commitlore", "pending")


def _path(repo: Repository, nonce: str) -> str:
    return os.path.join(_folder(repo), f"{nonce}.json")
