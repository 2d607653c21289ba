"""The attribute that lets two branches append to the journal without a conflict."""

import os
from collections.abc import Iterator

from lorepipe.git.repository import Repository
from lorepipe.journal.book import FILE_NAME
from lorepipe.setup.choices import Choices, Proposal, edit_or_problem
from lorepipe.setup.sections import Section
from lorepipe.setup.shared_file import SharedFile
from lorepipe.wire import Notice

_NAME = ".gitattributes"
_SECTION = Section("# lorepipe: begin journal", "# lorepipe: end journal")
_RULE = f"{FILE_NAME} merge=union"


def install(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    if choices.merge_journal and not _is_set(repo):
        file, detail = SharedFile(repo, _NAME, _SECTION.cut), "merge journals by union"
        yield edit_or_problem(_NAME, lambda: file.change(lambda c: _SECTION.put(c, _RULE), detail))


def remove(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    file = SharedFile(repo, _NAME, _SECTION.cut)
    yield edit_or_problem(_NAME, lambda: file.restore("take out the journal's attribute"))


def is_needed(repo: Repository) -> bool:
    return os.path.exists(os.path.join(repo.directory, FILE_NAME)) and not _is_set(repo)


def offer(repo: Repository, *, is_first_run: bool) -> Iterator[Notice]:
    """Without a journal, it is said only when something else was set up."""
    if is_needed(repo) or (is_first_run and not _is_set(repo)):
        detail = f"commitlore init --merge-journal adds `{_RULE}` to {_NAME}"
        yield Notice("journal-merge", f"to merge branches' journals without conflict, {detail}")


def _is_set(repo: Repository) -> bool:
    return repo.text("check-attr", "merge", "--", FILE_NAME).endswith(": union")
