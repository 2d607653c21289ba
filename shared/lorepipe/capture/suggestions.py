"""List, accept and drop the captures that wait.

Captures that CommitLore left pending are offered as suggestions too. Its files are never edited.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from glob import escape, glob

import msgspec

from lorepipe.capture.binding import Binding, Files, is_same_change, map_files, staged_binding
from lorepipe.capture.drafts import finish
from lorepipe.capture.pending import (
    SHORT_ID,
    Pending,
    PendingStore,
    find,
    find_landing,
    find_target,
    is_said,
    open_store,
    reconcile,
    remove_expired,
    resolve_target,
)
from lorepipe.errors import LorepipeError
from lorepipe.files import State, read_if_present
from lorepipe.git.changes import list_between
from lorepipe.git.repository import Repository
from lorepipe.history.annotate import annotate
from lorepipe.history.memory import Memory
from lorepipe.history.validate import read_rules, validate_message
from lorepipe.protocol.records import mirrors
from lorepipe.protocol.screen import screen_text, spoken
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.trailers import format_block
from lorepipe.protocol.values import DAY
from lorepipe.wire import Capture, Draft, Gap, Trailer, Violation


class _CommitLoreRecord(msgspec.Struct):
    trailers: list[Trailer]


class _CommitLoreFile(msgspec.Struct):
    """One of CommitLore's pending files."""

    phase: str
    created_at: str = ""
    consumed: bool = False
    base_head: str | None = None
    staged_tree_oid: str | None = None
    records: list[_CommitLoreRecord] = []

    @property
    def is_waiting(self) -> bool:
        return bool(self.records) and not self.consumed and self.phase != "consumed"


def list_waiting(repo: Repository, *, everything: bool = False) -> tuple[list[Pending], list[Gap]]:
    """List the waiting captures, newest first. `everything` adds consumed and empty ones."""
    with open_store(repo.git_dir, to_read=True) as store:
        captures, gaps = _list_current(repo, store)
        for pending in captures:
            if pending.phase == "suggested":
                resolve_target(repo, store, pending)
    listed = [each for each in captures if everything or each.phase not in ("consumed", "empty")]
    return listed, list(gaps.values())


def accept(repo: Repository, name: str, commit: str | None = None) -> Pending:
    """Write a note on the capture's commit, or stage it again if that is still to be made."""
    with open_store(repo.git_dir) as store:
        pending = find(_list_current(repo, store)[0], name)
        if pending.phase == "consumed":
            return pending
        if not pending.drafts:
            raise LorepipeError(f"capture {pending.short_id} holds no verified record to accept")
        is_commitlores, pending.accepted = pending.origin == "commitlore", True
        if target := commit or find_target(repo, pending):
            _write_note(repo, pending, target)
        else:
            _stage_again(repo, pending)
        if is_commitlores:
            pending.origin = "capture"
        store.save(pending)
        if is_commitlores:
            _remove_commitlore(repo, pending.id)
        return pending


def drop(repo: Repository, name: str) -> Capture:
    """Delete a capture that is not yet in git."""
    with open_store(repo.git_dir) as store:
        captures, gaps = _list_current(repo, store)
        unreadable = [each for each in gaps if name in (each, each[:SHORT_ID])]
        dropped = Capture(id=unreadable[0], phase="") if unreadable else find(captures, name).line()
        if dropped.phase == "consumed":
            raise LorepipeError(f"capture {name} is already in git; supersede its record instead")
        store.remove(dropped.id)
        _remove_commitlore(repo, dropped.id)
    return Capture(id=dropped.id, phase="dropped", drafts=dropped.drafts)


def collect(repo: Repository) -> tuple[list[Capture], list[Gap]]:
    """Delete the expired captures, and return a line for each."""
    with open_store(repo.git_dir) as store:
        reconcile(repo, store)
        over = remove_expired(store)
        _collect_commitlore(repo)
    removed = [Capture(id=each.id, phase="removed", detail=f"was {each.phase}") for each in over]
    return removed, list(store.gaps.values())


def check_records(repo: Repository, drafts: Sequence[Draft], tip: str | None) -> None:
    """Raise if commit-msg would refuse these records on top of `tip`."""
    if fault := fault_in(repo, drafts, tip):
        raise LorepipeError(f"the record cannot be written, since {fault}")


def fault_in(repo: Repository, drafts: Sequence[Draft], tip: str | None) -> str | None:
    """Say why commit-msg would refuse these records on top of `tip`, if it would."""
    message = "\n".join(["Subject\n", *(format_block(draft.trailers) for draft in drafts)])
    tips = [tip] if tip else []
    with ExitStack() as opened:
        review = validate_message(
            message,
            read_rules(repo),
            lambda: opened.enter_context(closing(Memory.open(repo, tips=tips, mine=False))),
        )
    wrong = next((each for each in review.problems if isinstance(each, Violation)), None)
    return f"its {wrong.key} breaks the rule {wrong.rule}: want {wrong.want}" if wrong else None


def _read_commitlore(repo: Repository) -> tuple[list[Pending], dict[str, Gap]]:
    """Return CommitLore's uncommitted captures, and a gap for each unreadable file."""
    captures, gaps = [], {}
    for nonce, file in _files(repo):
        if file is None:
            detail = f"{_path(repo, nonce)} cannot be read; run: commitlore pending drop {nonce}"
            gaps[nonce] = Gap("unreadable-capture", detail)
        elif file.is_waiting:
            captures.append(_as_suggestion(repo, nonce, file))
    return captures, gaps


def _remove_commitlore(repo: Repository, nonce: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_path(repo, nonce))


def _collect_commitlore(repo: Repository) -> None:
    """Delete CommitLore's day-old files that hold no waiting record."""
    for nonce, file in _files(repo):
        with suppress(OSError):
            is_old = time.time() - os.path.getmtime(_path(repo, nonce)) > DAY
            if is_old and file and not file.is_waiting:
                _remove_commitlore(repo, nonce)


def _files(repo: Repository) -> Iterator[tuple[str, _CommitLoreFile | None]]:
    for path in sorted(glob(os.path.join(escape(_folder(repo)), "*.json"))):
        try:
            file = msgspec.json.decode(read_if_present(path) or b"", type=_CommitLoreFile)
        except (OSError, ValueError, msgspec.DecodeError, RecursionError):
            file = None
        yield os.path.basename(path).removesuffix(".json"), file


def _as_suggestion(repo: Repository, nonce: str, file: _CommitLoreFile) -> Pending:
    base = repo.find_commit(file.base_head) if file.base_head else None
    files: Files = {}
    if base and file.staged_tree_oid and file.staged_tree_oid.isalnum():
        with suppress(LorepipeError):  # Git prunes a tree that no commit holds.
            files = map_files(list_between(repo, base, file.staged_tree_oid))
    drafts = [_screen(record.trailers) for record in file.records]
    return Pending(
        id=nonce,
        phase="suggested",
        origin="commitlore",
        created_at=mask(file.created_at),
        binding=Binding(base, files),
        drafts=[draft for draft in drafts if draft],
        detail="CommitLore left it pending" if all(drafts) else "unsafe text in it was withheld",
    )


def _screen(trailers: list[Trailer]) -> Draft | None:
    """Finish a record that our verifier never saw, unless readers would mask or withhold it."""
    text = spoken(trailers)
    return finish(Draft(trailers, []), "drafted") if screen_text(text) == text else None


def _folder(repo: Repository) -> str:
    return State.COMMITLORE_PENDING.under(repo.git_dir)


def _path(repo: Repository, nonce: str) -> str:
    return os.path.join(_folder(repo), f"{nonce}.json")


def _list_current(repo: Repository, store: PendingStore) -> tuple[list[Pending], dict[str, Gap]]:
    reconcile(repo, store)
    remove_expired(store)
    theirs, gaps = _read_commitlore(repo)
    ours = {pending.id for pending in store.captures}
    left = [e for e in theirs if e.id not in ours and not find_landing(repo, e)]
    return [*store.captures, *left], store.gaps | gaps


def _stage_again(repo: Repository, pending: Pending) -> None:
    if pending.origin != "endorsement":
        now = staged_binding(repo)
        had, has = pending.binding.files.items(), now.files.items()
        if pending.commit or not (
            (had and had <= has) or is_same_change(repo, pending.binding, now)
        ):
            raise LorepipeError(
                f"no commit here makes the change that {pending.short_id} was drafted for;"
                " name one with --commit REV"
            )
        pending.binding = now
    check_records(repo, pending.drafts, repo.head)
    pending.announced = False
    pending.advance("accept", "accepted")


def _write_note(repo: Repository, pending: Pending, commit: str) -> None:
    """Write a capture's records on a commit, unless it has them already."""
    with closing(Memory.open(repo, tips=[commit], mine=False)) as memory:
        records = memory.of_commits([commit])
    pending.commit = commit
    if is_said(pending, (trailer for held in records for trailer in held.trailers)):
        pending.advance("note", "the commit already says the same")
        return
    check_records(repo, pending.drafts, commit)
    ours = dict(zip(pending.record_ids, pending.drafts, strict=True))
    for held in records:
        # Two texts under one id would both be withheld.
        if held.ref in ours and not mirrors(held.trailers, ours[held.ref].trailers):
            raise LorepipeError(
                f"{commit[:12]} has another record named {held.ref}; drop this capture and"
                " draft it again without a Record-Id"
            )
    annotate(repo, {commit: [draft.trailers for draft in pending.drafts]}, "Accept")
    pending.advance("note", "written as a note")
