"""The steps of set-up and of its removal. None changes anything: each proposes edits.

This clone's git config: whom it trusts, and that a fetch brings the notes.

The section of AGENTS.md that teaches the protocol to an agent without hooks.

The attribute that lets two branches append to the journal without a conflict.

What set-up keeps under the git directory.

Changing the capture policy, and keeping its local file out of commits.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from glob import escape, glob
from importlib.resources import files
from typing import NamedTuple

from lorepipe.capture.backfill import ledger_path
from lorepipe.capture.policy import (
    LOCAL,
    SHARED,
    Mode,
    Policy,
    PolicyFile,
    Value,
    file_text,
    first_fault,
    why_no_consent,
)
from lorepipe.cli.tool import describe
from lorepipe.errors import LorepipeError
from lorepipe.files import locked, read_if_present, write_whole
from lorepipe.git.notes import NOTES_REF, fetch_refspec, refspec_stamp
from lorepipe.git.repository import Repository
from lorepipe.journal.file import FILE_NAME
from lorepipe.setup import git_hooks, hosts
from lorepipe.setup.edits import (
    Choices,
    ConfigEdit,
    Edit,
    FileEdit,
    Proposal,
    Section,
    SharedFile,
    amending,
    carry_out,
    edit_or_problem,
    read_receipt,
    receipt_path,
)
from lorepipe.setup.settings_files import SavedText
from lorepipe.wire import Change, Check, Notice

_TRUSTED = "commitlore.trustedAuthor"
# These fetch straight into our own ref, and so fail on an unpushed note or lose it.
_UNSAFE_REFSPECS = {f"{force}{r}:{r}" for force in ("", "+") for r in ("refs/notes/*", NOTES_REF)}


class _Remembered(NamedTuple):
    edit: ConfigEdit
    starts_fetching_notes: bool = False

    def describe(self) -> Change | None:
        return self.edit.describe()

    def apply(self) -> None:
        edit = self.edit
        with amending(edit.repo.common_dir) as receipt:
            settings = receipt.config_removed if edit.remove else receipt.config_added
            settings.add((edit.key, edit.value))
        if self.starts_fetching_notes:
            write_whole(refspec_stamp(edit.repo), b"", durable=False)
        edit.apply()


def trust_author(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    address = repo.config.get("author.email") or repo.config.get("user.email")
    if not address:
        detail = "git has no user.email, so no record here can be a directive"
        yield Check(_TRUSTED, "warn", detail, "git config user.email ADDRESS && commitlore init")
    elif address not in repo.config.all(_TRUSTED.lower()):
        yield _Remembered(ConfigEdit(repo, _TRUSTED, address, f"trust the records of {address}"))


def fetch_notes(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    for remote in repo.config.subsections("remote", "fetch"):
        key = f"remote.{remote}.fetch"
        held = repo.config.all(key)
        # A mirror fetches every ref as it is.
        if not repo.config.local(key) or any(s.lstrip("+").startswith("refs/*") for s in held):
            continue
        unsafe = sorted(_UNSAFE_REFSPECS.intersection(held))
        if fetch_refspec(remote) not in held:
            edit = ConfigEdit(repo, key, fetch_refspec(remote), f"fetch {remote}'s notes")
            yield _Remembered(edit, starts_fetching_notes=not unsafe)
        for refspec in unsafe:
            detail = f"stop fetching {remote}'s notes over this clone's own"
            yield _Remembered(ConfigEdit(repo, key, refspec, detail, remove=True))


def restore(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    receipt = read_receipt(repo.common_dir)
    fetch_keys = [f"remote.{name}.fetch" for name in repo.config.subsections("remote", "fetch")]
    for key, value in sorted(receipt.config_removed):
        if key in fetch_keys:
            yield ConfigEdit(repo, key, value, f"put {value} back in {key}")
    for key, value in sorted(receipt.config_added):
        # A remote that is renamed takes the refspec along.
        for place in fetch_keys if key.startswith("remote.") else [key]:
            yield ConfigEdit(repo, place, value, f"take {value} out of {place}", remove=True)


_AGENTS_FILE = "AGENTS.md"
_AGENTS_SECTION = Section("<!-- commitlore:begin -->", "<!-- commitlore:end -->")


def add_agents_section(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    if choices.agents_md:
        text = files("lorepipe.setup").joinpath("agents_section.md").read_text("utf-8")
        file, detail = (
            SharedFile(repo, _AGENTS_FILE, _AGENTS_SECTION.cut),
            "tell agents about the records",
        )
        yield edit_or_problem(
            _AGENTS_FILE, lambda: file.change(lambda c: _AGENTS_SECTION.put(c, text), detail)
        )


def remove_agents_section(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    file = SharedFile(repo, _AGENTS_FILE, _AGENTS_SECTION.cut)
    yield edit_or_problem(_AGENTS_FILE, lambda: file.restore("take out our section"))


_ATTRIBUTES_FILE = ".gitattributes"
_JOURNAL_SECTION = Section("# lorepipe: begin journal", "# lorepipe: end journal")
_RULE = f"{FILE_NAME} merge=union"


def add_journal_merge(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    if choices.merge_journal and not _is_set(repo):
        file, detail = (
            SharedFile(repo, _ATTRIBUTES_FILE, _JOURNAL_SECTION.cut),
            "merge journals by union",
        )
        yield edit_or_problem(
            _ATTRIBUTES_FILE, lambda: file.change(lambda c: _JOURNAL_SECTION.put(c, _RULE), detail)
        )


def remove_journal_merge(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    file = SharedFile(repo, _ATTRIBUTES_FILE, _JOURNAL_SECTION.cut)
    yield edit_or_problem(
        _ATTRIBUTES_FILE, lambda: file.restore("take out the journal's attribute")
    )


def is_needed(repo: Repository) -> bool:
    return os.path.exists(os.path.join(repo.directory, FILE_NAME)) and not _is_set(repo)


def offer(repo: Repository, *, is_first_run: bool) -> Iterator[Notice]:
    """Without a journal, it is said only when something else was set up."""
    if is_needed(repo) or (is_first_run and not _is_set(repo)):
        detail = f"commitlore init --merge-journal adds `{_RULE}` to {_ATTRIBUTES_FILE}"
        yield Notice("journal-merge", f"to merge branches' journals without conflict, {detail}")


def _is_set(repo: Repository) -> bool:
    return repo.text("check-attr", "merge", "--", FILE_NAME).endswith(": union")


_PATIENCE = 30


def exclusive(repo: Repository) -> AbstractContextManager[None]:
    """Two set-ups at once would each take the other's changes for what was there before."""
    os.makedirs(_folder(repo), exist_ok=True)
    return locked(_lock(repo), timeout=_PATIENCE)


def remove_state(repo: Repository, choices: Choices) -> Iterator[Proposal]:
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


Steps = dict[str, Callable[[Repository, Choices], Iterable[Proposal]]]

SETUP: Steps = {
    "git hooks": lambda repo, choices: git_hooks.install(repo),
    "trust": trust_author,
    "notes": fetch_notes,
    "hosts": hosts.install,
    "AGENTS.md": add_agents_section,
    "journal": add_journal_merge,
}
_REMOVAL: Steps = {
    "journal": remove_journal_merge,
    "AGENTS.md": remove_agents_section,
    "hosts": hosts.remove,
    "git config": restore,
    "git hooks": lambda repo, choices: git_hooks.uninstall(repo),
    "state": remove_state,
}


def removal_steps(choices: Choices) -> Steps:
    """All of them, unless the user named what is to go."""
    named = {
        "hosts": bool(choices.hosts),
        "AGENTS.md": choices.agents_md,
        "journal": choices.merge_journal,
    }
    return {name: step for name, step in _REMOVAL.items() if named.get(name)} or _REMOVAL


def plan(repo: Repository, choices: Choices) -> list[Edit]:
    """The edits that set-up would make, less those of a step that cannot be taken."""
    proposals = (p for name in SETUP for p in _propose(SETUP, name, repo, choices))
    return [proposal for proposal in proposals if not isinstance(proposal, Check | Notice)]


def perform(
    steps: Steps, repo: Repository, choices: Choices, *, dry_run: bool
) -> Iterator[Change | Check | Notice]:
    """A step that cannot be planned is reported and the others go on. A failed write stops all."""
    for name in steps:
        for proposal in _propose(steps, name, repo, choices):
            if isinstance(proposal, Check | Notice):
                yield proposal
            else:
                yield from carry_out([proposal], dry_run=dry_run)


def _propose(steps: Steps, name: str, repo: Repository, choices: Choices) -> list[Proposal]:
    try:
        return list(steps[name](repo, choices))
    except (LorepipeError, OSError) as error:
        return [Check(name, "fail", describe(error))]


def set_policy(
    repo: Repository, policy: Policy, *, unattended: bool | None, mode: Mode | None, local: bool
) -> list[Edit]:
    """Write the keys that were asked for and those that must go with them; keep the others."""
    if repo.root is None:
        raise LorepipeError("the policy files belong to a work tree; run this in one")
    if unattended and mode not in (None, "auto"):
        raise LorepipeError(f"unattended capture needs the mode auto; drop `on` or --mode {mode}")
    if local and (objection := why_no_consent(repo)):
        raise LorepipeError(
            f"{objection.cause}, so it is not this clone's own; run {objection.fix}"
        )
    before = {file.name: file for file in policy.files}
    wanted = dict(_wanted(policy, unattended, mode, local))
    after = before | {name: _with(before.get(name), name, wanted[name]) for name in wanted}
    if fault := first_fault([after[name] for name in (SHARED, LOCAL) if name in after]):
        raise LorepipeError(f"{fault}; nothing was changed, so mend or delete it first")
    # The exclusion comes first, so that a kill never leaves the file in the way of `git add -A`.
    edits = exclude_local_file(repo) if local else []
    return edits + [
        _edit(repo, before.get(name), after[name], wanted[name])
        for name in wanted
        if name not in before or before[name].values != after[name].values
    ]


def exclude_local_file(repo: Repository) -> list[Edit]:
    """Not among init's own exclusions: `init --remove` leaves the file, so it must leave this."""
    path = os.path.join(repo.common_dir, "info", "exclude")
    before = read_if_present(path)
    saved, pattern = SavedText.of(before), f"/{LOCAL}"
    if pattern in saved.text.splitlines():
        return []
    joint = saved.newline if saved.text and not saved.text.endswith("\n") else ""
    after = saved.encode(saved.text + joint + pattern + saved.newline)
    return [FileEdit(path, before, after, f"keep {LOCAL} out of commits")]


def _wanted(
    policy: Policy, unattended: bool | None, mode: Mode | None, local: bool
) -> Iterator[tuple[str, dict[str, Value]]]:
    values: dict[str, Value] = {"mode": mode} if mode else {}
    if unattended:
        yield (LOCAL if local else SHARED), {"mode": "auto", "unattended": True}
        return
    turns_off = unattended is False or mode != "auto"
    if local:
        yield LOCAL, values | ({"unattended": False} if turns_off else {})
        return
    # Off means off: it reaches whichever file says on, and makes no file just to say the default.
    says_on = [file.name for file in policy.files if turns_off and file.values.get("unattended")]
    if values or SHARED in says_on:
        yield SHARED, values | ({"unattended": False} if SHARED in says_on else {})
    if LOCAL in says_on:
        yield LOCAL, {"unattended": False}


def _with(file: PolicyFile | None, name: str, values: dict[str, Value]) -> PolicyFile:
    if file and file.fault:
        return file
    merged = (file.values if file else {}) | values
    return PolicyFile(name, file_text(merged), merged)


def _edit(
    repo: Repository, before: PolicyFile | None, after: PolicyFile, values: dict[str, Value]
) -> Edit:
    path = os.path.join(repo.directory, after.name)
    # A clone's links are anyone's choice.
    if os.path.islink(path):
        raise LorepipeError(f"{after.name} is a symbolic link; edit the file that it leads to")
    if before and not os.access(path, os.W_OK):
        raise LorepipeError(f"{after.name} is read-only; make it writable first")
    detail = ", ".join(f"{key} {str(value).lower()}" for key, value in values.items())
    return FileEdit(path, before.raw if before else None, after.raw, detail)
