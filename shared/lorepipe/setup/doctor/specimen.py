"""A file with records, to ask the hooks and the server about."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lorepipe.cli.sandbox import sandbox
from lorepipe.delivery.briefing import brief
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory

_RECENT_COMMITS = 500
_FILES_TRIED = 20
_MADE_UP = "Try the hook\n\nLimit: this file exists to be asked about\nRecord-Id: r-doctor\n"


class Specimen(NamedTuple):
    repo: Repository
    path: str
    refs: list[str]
    """A right answer names at least one of these."""

    def is_in(self, answer: str) -> bool:
        return any(ref in answer for ref in self.refs)


def find_specimen(repo: Repository) -> Specimen | None:
    if not repo.head or not repo.root:
        return None
    memory = Memory.open(repo)
    recent = repo.text("rev-list", f"--max-count={_RECENT_COMMITS}", repo.head, "--").split()
    records = memory.of_commits(recent) or memory.records()
    paths = dict.fromkeys(p for r in records if r.lifecycle == "active" for p in r.paths)
    files = [path for path in paths if _is_plain_file(os.path.join(repo.root, path))]
    for path in files[:_FILES_TRIED]:
        found = memory.for_paths([path])
        if brief(found, [path]).context.record_ids:
            return Specimen(repo, path, [record.ref for record in found])
    return None


@contextmanager
def made_up_specimen() -> Iterator[Specimen]:
    """For a repository that has no records yet."""
    with sandbox() as box:
        box.commit(_MADE_UP, {"specimen.txt": "specimen\n"})
        repo = Repository(box.git.directory, inherit_location=False)
        yield Specimen(repo, "specimen.txt", ["r-doctor"])


def _is_plain_file(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)
