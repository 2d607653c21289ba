"""The steps of `init` and `init --remove`, and what `init` then says about the history.

A step only proposes edits; `perform` applies them.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from importlib.resources import files
from itertools import product
from shlex import quote
from typing import NamedTuple

from lorepipe.cache import list_caches, remove_caches
from lorepipe.cli.tool import describe
from lorepipe.errors import LorepipeError
from lorepipe.files import State, list_git_dirs, locked, write_whole
from lorepipe.git.changes import list_changes
from lorepipe.git.commits import read_commits
from lorepipe.git.note_refs import NOTES_REF, fetch_refspec
from lorepipe.git.objects import has_path
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_by_date
from lorepipe.git.worktree import read_attribute
from lorepipe.history.memory import Memory
from lorepipe.journal.file import FILE_NAME
from lorepipe.mining.records import NO_REASON, list_paragraphs
from lorepipe.protocol.records import list_rulings
from lorepipe.setup import git_hooks, hosts
from lorepipe.setup.edits import (
    Choices,
    ConfigEdit,
    Edit,
    Proposal,
    Receipt,
    Section,
    SharedFile,
    carry_out,
    read_receipt,
    try_edit,
    update_receipt,
)
from lorepipe.text import counted
from lorepipe.wire import Change, Check, Notice, Record

Steps = dict[str, Callable[[Repository, Choices], Iterable[Proposal]]]

_TRUSTED = "commitlore.trustedAuthor"
# These fetch straight into our own ref, and so fail on an unpushed note or lose it.
_UNSAFE_REFSPECS = {f"{force}{r}:{r}" for force in ("", "+") for r in ("refs/notes/*", NOTES_REF)}
_AGENTS_FILE = "AGENTS.md"
_AGENTS_SECTION = Section("<!-- commitlore:begin -->", "<!-- commitlore:end -->")
_ATTRIBUTES_FILE = ".gitattributes"
_JOURNAL_SECTION = Section("# lorepipe: begin journal", "# lorepipe: end journal")
_JOURNAL_RULE = f"{FILE_NAME} merge=union"
_LOCK_TIMEOUT = 30
_DISPOSABLE = (
    State.BACKFILL,
    State.EDITS,
    State.FIRED,
    State.NOTES_REFSPEC,
    State.SEEN,
    State.SENT,
    State.SETUP_LOCK,
    State.STRANDED,
    State.TRANSCRIPTS,
    State.WATCHED,
)
"""The state that goes with set-up. Captures that wait, and dismissals, are the user's work."""


_NOUNS = {
    "revert": "reverted change",
    "dependency": "dropped dependency",
    "adr": "decision document",
}
# Such words mean nothing to a shell inside double quotes, and history's text is anyone's.
_PLAIN_WORD = re.compile(r"[\w@][\w./+-]*")
_MOST_WORDS = 8
_RECENT_COMMITS = 50


class GitSetting(NamedTuple):
    """A value that `init` can give a key of git config."""

    key: str
    value: str
    purpose: str

    def is_chosen(self, repo: Repository) -> bool:
        return repo.config.get(self.key) is not None


GUARD = GitSetting("commitlore.guard", "warn", "warn at git commit when a change was ruled out")
MINING = GitSetting("commitlore.mine", "true", "use the records that history implies")
REVIEW = GitSetting("commitlore.review", "ask", "show an agent the rulings before it commits")


def perform(
    steps: Steps, repo: Repository, choices: Choices, *, dry_run: bool
) -> Iterator[Change | Check | Notice]:
    """Run the steps. One that cannot be planned is reported and skipped; a failed write raises."""
    for name in steps:
        for proposal in _propose(steps, name, repo, choices):
            if isinstance(proposal, Check | Notice):
                yield proposal
            else:
                yield from carry_out([proposal], dry_run=dry_run)


def choose_removal_steps(choices: Choices) -> Steps:
    """Return the removal steps that the user named, or else all of them."""
    named = {
        "hosts": bool(choices.hosts),
        "AGENTS.md": choices.agents_md,
        "journal": choices.merge_journal,
    }
    return {name: step for name, step in _REMOVAL.items() if named.get(name)} or _REMOVAL


def lock_setup(repo: Repository) -> AbstractContextManager[None]:
    """Keep other set-ups out, since two would each record the other's changes as the original."""
    os.makedirs(State.FOLDER.under(repo.common_dir), exist_ok=True)
    return locked(State.SETUP_LOCK.under(repo.common_dir), timeout=_LOCK_TIMEOUT)


def trust_author(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose to trust the user's own address, so that their records can be directives."""
    address = repo.config.get("author.email") or repo.config.get("user.email")
    if not address:
        detail = "git has no user.email, so no record here can be a directive"
        yield Check(_TRUSTED, "warn", detail, "git config user.email ADDRESS && commitlore init")
    elif address not in repo.config.all(_TRUSTED.lower()):
        yield _RecordedConfigEdit(
            ConfigEdit(repo, _TRUSTED, address, f"trust the records of {address}")
        )


def fetch_notes(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose the refspec with which `git fetch` brings each remote's notes."""
    for remote in repo.config.subsections("remote", "fetch"):
        key = f"remote.{remote}.fetch"
        held = repo.config.all(key)
        # A mirror fetches every ref as it is.
        if not repo.config.local(key) or any(s.lstrip("+").startswith("refs/*") for s in held):
            continue
        unsafe = sorted(_UNSAFE_REFSPECS.intersection(held))
        if fetch_refspec(remote) not in held:
            edit = ConfigEdit(repo, key, fetch_refspec(remote), f"fetch {remote}'s notes")
            yield _RecordedConfigEdit(edit, starts_fetching_notes=not unsafe)
        for refspec in unsafe:
            detail = f"stop fetching {remote}'s notes over this clone's own"
            yield _RecordedConfigEdit(ConfigEdit(repo, key, refspec, detail, remove=True))


def set_defaults(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose to have `git commit` run the guard, and to use mined records if that was chosen."""
    if choices.mine:
        yield from propose_setting(repo, MINING)
    yield from propose_setting(repo, GUARD)


def propose_setting(repo: Repository, setting: GitSetting) -> list[Edit]:
    """Propose a setting for this clone, unless the user has given that key a value anywhere."""
    return [] if setting.is_chosen(repo) else [_RecordedConfigEdit(ConfigEdit(repo, *setting))]


def is_first_setup(repo: Repository) -> bool:
    """Whether this clone has neither been through `init` nor been given our hooks."""
    # An edit goes on the receipt before it is made, so a killed first run may have left this much.
    begun = Receipt(config_added={(MINING.key, MINING.value)})
    has_receipt = os.path.exists(State.RECEIPT.under(repo.common_dir))
    was_set_up = has_receipt and read_receipt(repo.common_dir) != begun
    return not (was_set_up or git_hooks.were_installed(repo))


def restore_config(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    """Propose to undo the config changes on the receipt."""
    receipt = read_receipt(repo.common_dir)
    fetch_keys = [f"remote.{name}.fetch" for name in repo.config.subsections("remote", "fetch")]
    for key, value in sorted(receipt.config_removed):
        if key in fetch_keys:
            yield ConfigEdit(repo, key, value, f"put {value} back in {key}")
    for key, value in sorted(receipt.config_added):
        # A remote that is renamed takes the refspec along.
        for place in fetch_keys if key.startswith("remote.") else [key]:
            yield ConfigEdit(repo, place, value, f"take {value} out of {place}", remove=True)


def add_agents_section(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    if choices.agents_md:
        text = files("lorepipe.setup").joinpath("agents_section.md").read_text("utf-8")
        file, detail = (
            SharedFile(repo, _AGENTS_FILE, _AGENTS_SECTION.cut),
            "tell agents about the records",
        )
        yield try_edit(
            _AGENTS_FILE, lambda: file.change(lambda c: _AGENTS_SECTION.put(c, text), detail)
        )


def remove_agents_section(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    file = SharedFile(repo, _AGENTS_FILE, _AGENTS_SECTION.cut)
    yield try_edit(_AGENTS_FILE, lambda: file.restore("take out our section"))


def add_journal_merge(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    if choices.merge_journal and not _merges_by_union(repo):
        file, detail = (
            SharedFile(repo, _ATTRIBUTES_FILE, _JOURNAL_SECTION.cut),
            "merge journals by union",
        )
        yield try_edit(
            _ATTRIBUTES_FILE,
            lambda: file.change(lambda c: _JOURNAL_SECTION.put(c, _JOURNAL_RULE), detail),
        )


def remove_journal_merge(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    file = SharedFile(repo, _ATTRIBUTES_FILE, _JOURNAL_SECTION.cut)
    yield try_edit(_ATTRIBUTES_FILE, lambda: file.restore("take out the journal's attribute"))


def needs_journal_merge(repo: Repository) -> bool:
    """Whether there is a journal, and git would not merge it by union."""
    return os.path.exists(os.path.join(repo.directory, FILE_NAME)) and not _merges_by_union(repo)


def suggest_journal_merge(repo: Repository, *, is_first_run: bool) -> Iterator[Notice]:
    """Mention `--merge-journal` if there is a journal, or else on the first run only."""
    if needs_journal_merge(repo) or (is_first_run and not _merges_by_union(repo)):
        detail = f"commitlore init --merge-journal adds `{_JOURNAL_RULE}` to {_ATTRIBUTES_FILE}"
        yield Notice("journal-merge", f"to merge branches' journals without conflict, {detail}")


def remove_state(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    yield _ClearState(repo)


def count_mined(memory: Memory) -> str:
    """Count the mined records in words, such as `3 reverted changes, 1 decision document`."""
    counts = memory.catalog.count() if memory.catalog else {}
    parts = (counted(counts[origin], noun) for origin, noun in _NOUNS.items() if counts.get(origin))
    return ", ".join(parts).replace("dependencys", "dependencies")


def suggest_question(memory: Memory) -> str | None:
    """Return a `commitlore why` command that this history answers, if there is one."""
    active = [record for record in memory.mined() if record.lifecycle == "active"]
    for record in sorted(active, key=_rank_example):
        if words := _PLAIN_WORD.findall(_find_topic(record))[:_MOST_WORDS]:
            form = "why not {}?" if record.origin == "dependency" else "{}"
            return f'commitlore why "{form.format(" ".join(words))}"'
    path = memory.repo.if_held(lambda: next(_list_explained_files(memory.repo), None))
    return f"commitlore why {quote(path)}" if path else None


class _RecordedConfigEdit(NamedTuple):
    """A config edit that is also written to the receipt."""

    edit: ConfigEdit
    starts_fetching_notes: bool = False

    def describe(self) -> Change | None:
        return self.edit.describe()

    def apply(self) -> None:
        edit = self.edit
        with update_receipt(edit.repo.common_dir) as receipt:
            settings = receipt.config_removed if edit.remove else receipt.config_added
            settings.add((edit.key, edit.value))
        if self.starts_fetching_notes:
            write_whole(State.NOTES_REFSPEC.under(edit.repo.common_dir), b"", durable=False)
        edit.apply()


def _merges_by_union(repo: Repository) -> bool:
    return read_attribute(repo, "merge", FILE_NAME) == "union"


class _ClearState(NamedTuple):
    """Delete the caches and receipts under the git directory."""

    repo: Repository

    def describe(self) -> Change | None:
        folder = State.FOLDER.under(self.repo.common_dir)
        if not list_caches(folder) and not os.path.exists(
            State.RECEIPT.under(self.repo.common_dir)
        ):
            return None
        return Change(folder, "delete", "the caches, and what set-up and hooks keep")

    def apply(self) -> None:
        repo = self.repo
        with update_receipt(repo.common_dir) as receipt:
            receipt.config_added.clear()
            receipt.config_removed.clear()
        with update_receipt(repo.git_dir) as receipt:
            # What is left to remember is a file that could not be restored.
            present = (n for n in receipt.files if os.path.exists(os.path.join(repo.directory, n)))
            receipt.files = {name: receipt.files[name] for name in present}
            if not receipt.files:
                receipt.folders.clear()
        remove_caches(State.FOLDER.under(repo.common_dir))
        for git_dir, state in product(list_git_dirs(repo.common_dir), _DISPOSABLE):
            shutil.rmtree(state.under(git_dir), ignore_errors=True)
            with suppress(OSError):
                os.unlink(state.under(git_dir))
        # Anything else in there is not set-up's to delete.
        for git_dir in list_git_dirs(repo.common_dir):
            with suppress(OSError):
                os.rmdir(State.FOLDER.under(git_dir))


def _rank_example(record: Record) -> tuple[bool, int, int]:
    """Order mined records by how good a first question they make: short, and answered at length."""
    ruling = next(iter(record.values("Ruled-out")), "")
    # A package of type stubs is nobody's decision, and a squash's list of commits is no reason.
    is_dull = ruling.startswith(("types-", "@types/")) or "| * " in ruling
    if record.origin == "dependency":  # One that the subject does not name went in passing.
        is_dull |= ruling.partition(" | ")[0].lower() not in (record.subject or "").lower()
    return is_dull, ("dependency", "adr", "revert").index(record.origin or ""), -len(ruling)


def _find_topic(record: Record) -> str:
    """Return the words by which to ask about a mined record, or none if it gives no reason."""
    if record.origin == "adr":
        return (record.subject or "") if record.trailers else ""
    rulings = list_rulings(record.ref, record.trailers)
    explained = (each.alternative for each in rulings if NO_REASON not in (each.reason or ""))
    return next(explained, "")


def _list_explained_files(repo: Repository) -> Iterator[str]:
    """Yield files that recent commits changed, those of commits with a body first."""
    if not repo.head:
        return
    recent = read_commits(repo, list_by_date(repo, [repo.head], limit=_RECENT_COMMITS))
    recent.sort(key=lambda commit: not list_paragraphs(commit.message))
    listing = list_changes(repo, [commit.sha for commit in recent])
    for commit in recent:
        for change in listing.of(commit.sha)[:1]:
            if _PLAIN_WORD.fullmatch(change.path) and has_path(repo, repo.head, change.path):
                yield change.path


def _propose(steps: Steps, name: str, repo: Repository, choices: Choices) -> list[Proposal]:
    try:
        return list(steps[name](repo, choices))
    except (LorepipeError, OSError) as error:
        return [Check(name, "fail", describe(error))]


SETUP: Steps = {
    "settings": set_defaults,  # First, since any other change ends `is_first_setup`.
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
    "git config": restore_config,
    "git hooks": lambda repo, choices: git_hooks.uninstall(repo),
    "state": remove_state,
}
