"""Captures on their way into git: a private file each, in the work tree's own git directory.

Bringing captures up to date with the repository and the clock.

Finding the commit that a capture was drafted for.

The change that a capture is bound to, and whether a commit makes it.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
from msgspec import Struct

from lorepipe.capture.policy import Policy
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.files import FOLDER, MARKER, PRIVATE, locked, read_if_present, write_whole
from lorepipe.git.repository import Repository
from lorepipe.protocol.records import Block
from lorepipe.protocol.values import DAY, format_instant
from lorepipe.text import decode, decode_path
from lorepipe.wire import Capture, Draft, Gap

_RAW = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
_PATCH = ("--patch", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")
_CACHED = ("diff-index", "--cached", "--ita-invisible-in-index")
_COMMITTED = ("diff-tree", "-r", "--root", "--no-commit-id", "--diff-merges=first-parent")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")

Files = dict[str, str]
"""Each changed path, with the mode and blob that it ends up with. No diff setting affects it."""


class Binding(Struct):
    """HEAD, and what is staged on top of it."""

    base: str | None
    files: Files


def staged_binding(repo: Repository) -> Binding:
    """In a hook, this is what the commit will hold, whether by `-a`, paths or the index."""
    return Binding(repo.head, _files(repo.run(*_CACHED, *_RAW, _base(repo), "--")))


def committed_files(repo: Repository, commit: str) -> Files:
    return _files(repo.run(*_COMMITTED, *_RAW, commit, "--"))


def files_between(repo: Repository, base: str, tree: str) -> Files:
    return _files(repo.run("diff-tree", "-r", *_RAW, base, tree, "--"))


def staged_diff(repo: Repository) -> bytes:
    return _bounded(repo.stream(*_CACHED, *_PATCH, _base(repo), "--"))


def diff_of(repo: Repository, commit: str | None) -> str:
    """The patch of a commit, or else of what is staged."""
    if commit is None:
        return decode(staged_diff(repo))
    return decode(_bounded(repo.stream(*_COMMITTED, *_PATCH, commit, "--")))


def staged_tree(repo: Repository) -> str:
    """Written from a copy of the index, whose lock belongs to the user's own commands."""
    import shutil
    import tempfile

    from lorepipe.git.repository import Git

    index = repo.environment.get("GIT_INDEX_FILE") or os.path.join(repo.git_dir, "index")
    with tempfile.TemporaryDirectory(prefix="lorepipe-") as scratch:
        copy = os.path.join(scratch, "index")
        if os.path.exists(index):
            shutil.copyfile(index, copy)
        git = Git(repo.directory, repo.environment | {"GIT_INDEX_FILE": copy})
        if git.run("ls-files", "--unmerged"):
            raise LorepipeError("the index has unmerged files; resolve them, then capture")
        return git.text("write-tree")


def is_replaying(repo: Repository) -> bool:
    """Whether the next commit concludes a merge, or repeats or undoes an earlier commit."""
    return any(os.path.exists(os.path.join(repo.git_dir, name)) for name in _UNFINISHED)


def _base(repo: Repository) -> str:
    return repo.head or repo.text("hash-object", "-t", "tree", "--stdin")


def _files(raw: bytes) -> Files:
    fields = raw.split(b"\0")[:-1]
    entries = zip(map(bytes.split, fields[::2]), fields[1::2], strict=True)
    return {decode_path(path): decode(b" ".join(words[1:4:2])) for words, path in entries}


def _bounded(chunks: Iterator[bytes]) -> bytes:
    diff = bytearray()
    for chunk in chunks:
        diff += chunk
        DIFF_LIMIT.check(len(diff), "the change")
    return bytes(diff)


def is_part_of(given: str, diff: str) -> bool:
    """Whether `diff` adds and removes every line that `given` does, however they were printed."""
    return set(_changed_lines(given)) <= set(_changed_lines(diff))


def _changed_lines(diff: str) -> Iterable[str]:
    lines = (line.rstrip() for line in diff.split("\n") if line.startswith(("+", "-")))
    return (line for line in lines if line[1:] and not line.startswith(("+++ ", "--- ")))


VERSION = 1
SHORT_ID = 8

Phase = Literal["prepared", "empty", "verified", "staged", "applied", "suggested", "consumed"]
Origin = Literal["capture", "observation", "endorsement", "commitlore"]

_LIFETIMES: dict[Phase, int] = {"staged": 5 * 60, "suggested": 30 * DAY}
_PATIENCE = 10


class Pending(msgspec.Struct, kw_only=True):
    """`binding` is the change that it was drafted for, and `commit` the commit that made it."""

    version: int = VERSION
    id: str = msgspec.field(default_factory=lambda: os.urandom(16).hex())
    phase: Phase = "prepared"
    origin: Origin = "capture"
    created_at: str = msgspec.field(default_factory=lambda: format_instant(time.time()))
    expires_at: str = ""
    changed_ns: int = 0
    """When it entered its phase, finely enough to order two captures of one second."""
    binding: Binding
    commit: str | None = None
    policy: str = ""
    """The identity of the policy that it was prepared under."""
    transcript_path: str | None = None
    transcript_hash: str | None = None
    unattended: bool = False
    accepted: bool = False
    """A person asked for it, so the policy has no say."""
    announced: bool = False
    awaits: str | None = None
    """The message file that it joins once the editor has closed."""
    untouched: str = ""
    """The hash of that message as the editor got it."""
    drafts: list[Draft] = []
    detail: str = ""

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def record_ids(self) -> list[str]:
        return [Block(draft.trailers).ref for draft in self.drafts]

    @property
    def is_staged(self) -> bool:
        """An applied capture's commit may have been refused, so it is still to be attached."""
        return self.phase in ("staged", "applied")

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= format_instant(time.time())

    def enter(self, phase: Phase, detail: str = "") -> "Pending":
        # An endorsement is bound to no change, so it can wait as long as a suggestion does.
        waits = phase in ("staged", "applied") and self.origin == "endorsement"
        lifetime = _LIFETIMES.get("suggested" if waits else phase, DAY)
        self.phase, self.detail, self.awaits = phase, detail, None
        self.changed_ns = time.time_ns()
        self.expires_at = format_instant(time.time() + lifetime)
        return self

    def line(self) -> Capture:
        return Capture(
            id=self.id,
            phase=self.phase,
            drafts=self.drafts,
            commit=self.commit,
            created_at=self.created_at,
            expires_at=self.expires_at or None,
            detail=self.detail,
        )


class Store:
    """Every capture of one work tree, newest first. Open it with `open_store`."""

    def __init__(self, git_dir: str) -> None:
        self.folder = pending_folder(git_dir)
        self.marker = os.path.join(git_dir, MARKER)
        self.captures: list[Pending] = []
        self.gaps: dict[str, Gap] = {}
        """By the id of each file that could not be read."""
        for name in sorted(os.listdir(self.folder)):
            if name.endswith(".json"):
                self._load(name.removesuffix(".json"))
        self.captures.sort(key=lambda pending: pending.changed_ns, reverse=True)

    def path(self, capture_id: str) -> str:
        return os.path.join(self.folder, f"{capture_id}.json")

    def save(self, pending: Pending) -> Pending:
        # The marker comes first: after a kill, hooks may run for nothing but never miss a capture.
        if _needs_hooks(pending) and not os.path.exists(self.marker):
            write_whole(self.marker, b"", mode=PRIVATE, durable=False)
        write_whole(self.path(pending.id), msgspec.json.encode(pending) + b"\n", mode=PRIVATE)
        if all(held is not pending for held in self.captures):
            self.captures = [pending, *(held for held in self.captures if held.id != pending.id)]
        return pending

    def remove(self, capture_id: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path(capture_id))
        self.captures = [pending for pending in self.captures if pending.id != capture_id]

    def _load(self, capture_id: str) -> None:
        try:
            raw = read_if_present(self.path(capture_id)) or b""
            if msgspec.json.decode(raw, type=_Versioned).version > VERSION:
                fault = "is a later release's; upgrade lorepipe"
            else:
                pending = msgspec.json.decode(raw, type=Pending)
                pending.id = capture_id
                self.captures.append(pending)
                return
        except (OSError, ValueError, msgspec.DecodeError, RecursionError):
            fault = f"cannot be read; mend it, or run: commitlore pending drop {capture_id}"
        self.gaps[capture_id] = Gap("unreadable-capture", f"{self.path(capture_id)} {fault}")


class _Versioned(msgspec.Struct):
    version: int


@contextmanager
def open_store(git_dir: str) -> Iterator[Store]:
    """Hold the lock, so that no two processes settle one capture. It is not re-entrant."""
    folder = pending_folder(git_dir)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    lock = os.path.join(folder, "lock")
    with suppress(FileExistsError):
        os.close(os.open(lock, os.O_CREAT | os.O_EXCL, PRIVATE))
    with locked(lock, timeout=_PATIENCE):
        store = Store(git_dir)
        yield store
        if not any(map(_needs_hooks, store.captures)):
            with suppress(FileNotFoundError):
                os.unlink(store.marker)


def pending_folder(git_dir: str) -> str:
    return os.path.join(git_dir, FOLDER)


def find(captures: list[Pending], name: str) -> Pending:
    """By its id, the start of it, or the id of one of its records."""
    name = name.strip().lower()
    found = [each for each in captures if name and each.id.startswith(name)]
    holders = [each for each in captures if name in each.record_ids]
    found = found or [each for each in holders if each.phase != "consumed"] or holders
    if len(found) == 1:
        return found[0]
    fault = f"{len(found)} captures match" if found else "no capture here is named"
    raise LorepipeError(f"{fault} {name!r}; commitlore pending lists them")


def announcement(pending: Pending) -> str:
    """The one line that tells of a suggestion."""
    records = "a record waits" if len(pending.drafts) == 1 else "records wait"
    why = f" ({pending.detail})" if pending.detail else ""
    return (
        f"lorepipe: {records} as a suggestion{why}:"
        f" commitlore pending show|accept|drop {pending.short_id}"
    )


def _needs_hooks(pending: Pending) -> bool:
    return pending.is_staged or (pending.phase == "suggested" and not pending.announced)


_FORGOTTEN_AFTER = {".partial": DAY, ".json": 30 * DAY}


def drift(pending: Pending, now: Binding, policy: Policy) -> str | None:
    """What is no longer as it was when the capture was drafted."""
    if now.base != pending.binding.base:
        return "HEAD moved"
    if now.files != pending.binding.files:
        return "the staged change differs"
    if not pending.accepted and policy.identity != pending.policy:
        return "the policy changed"
    return None


def landing(repo: Repository, pending: Pending) -> str | None:
    """The commit since the capture whose message declares all its records."""
    base = pending.binding.base
    if not pending.drafts or repo.head in (None, base):
        return None
    greps = [f"--grep=^Record-Id: {ref}[[:space:]]*$" for ref in pending.record_ids]
    search = ("rev-list", "-1", "--ignore-missing", "--basic-regexp", "--all-match", *greps)
    return repo.text(*search, "HEAD", *([f"^{base}"] if base else []), "--") or None


def reconcile(repo: Repository, store: Store) -> None:
    """Consume what was committed, and keep as a suggestion what can no longer be attached.

    This is post-commit's work, but every reader does it, since that hook may never have run.
    """
    for pending in store.captures:
        if not pending.is_staged:
            continue
        if pending.phase == "applied" and (commit := landing(repo, pending)):
            pending.commit = commit
            store.save(pending.enter("consumed", "attached to the commit's message"))
        elif pending.origin != "endorsement" and pending.binding.base != repo.head:
            store.save(pending.enter("suggested", pending.detail or _missed(pending)))
        elif pending.has_expired:
            store.save(pending.enter("suggested", "it expired"))


def collect(store: Store) -> list[Pending]:
    """Delete, and return, what has waited its time. A staged capture is never deleted."""
    over = [each for each in store.captures if each.has_expired and not each.is_staged]
    for pending in over:
        store.remove(pending.id)
    for entry in os.scandir(store.folder):
        stem, suffix = os.path.splitext(entry.name)
        is_debris = suffix == ".partial" or (suffix == ".json" and stem in store.gaps)
        with suppress(OSError):
            if is_debris and time.time() - entry.stat().st_mtime > _FORGOTTEN_AFTER[suffix]:
                os.unlink(entry.path)
                store.gaps.pop(stem, None)
    return over


def _missed(pending: Pending) -> str:
    return "the commit's message lacks it" if pending.phase == "applied" else "HEAD moved"


_COMMITS_EXAMINED = 50
_AUTHORSHIP = "--format=%H %at %ae %s"


def target_of(repo: Repository, pending: Pending) -> str | None:
    """None while no commit is known to have made its change."""
    if pending.commit:
        return _as_rewritten(repo, pending.commit)
    if pending.origin == "endorsement" or repo.head is None:
        return None
    base, files = pending.binding.base, pending.binding.files
    since = ("rev-list", "--ignore-missing", "--reverse", "--parents", "--no-merges", "HEAD")
    listed = repo.text(*since, *([f"^{base}"] if base else []), "--").splitlines()
    next_commit = None
    for sha, *parents in map(str.split, listed[:_COMMITS_EXAMINED]):
        changed = committed_files(repo, sha)
        if files and files.items() <= changed.items():
            return sha
        # The files may have been edited once more on their way in, as by a formatter.
        if parents == ([base] if base else []) and files.keys() <= changed.keys():
            next_commit = next_commit or sha
    return next_commit


def _as_rewritten(repo: Repository, commit: str) -> str | None:
    """An amend or a rebase keeps the author and the date, and leaves the old commit on no ref."""
    if repo.find_commit(commit) is None:
        return None
    if not repo.text("rev-list", "-1", commit, "--not", "--all", "--"):
        return commit
    _, *authorship = repo.text("log", "-1", _AUTHORSHIP, commit, "--").split(" ", 3)
    later = repo.text("log", _AUTHORSHIP, "--ignore-missing", "HEAD", f"^{commit}", "--")
    rows = [row.split(" ", 3) for row in later.split("\n")]
    heirs = [row for row in rows if row[1:3] == authorship[:2]]
    heirs = [row for row in heirs if row[1:] == authorship] or heirs
    return heirs[0][0] if len(heirs) == 1 else None
