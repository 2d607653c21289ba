"""After any sequence of git operations, the index answers as a fresh scan does."""

import random
from collections import Counter

import pytest

from lorepipe.git.repository import Repository
from lorepipe.history.browse import select_stale
from lorepipe.history.memory import Memory
from lorepipe.history.view import View

FOLDERS = ["src", "lib", "src/deep"]


class Worker:
    """Does at random what people do to a repository. Git may refuse any of it."""

    def __init__(self, repo, seed):
        self.repo = repo
        self.rng = random.Random(seed)

    def path(self):
        return f"{self.rng.choice(FOLDERS)}/{self.rng.choice('abc')}.py"

    def block(self):
        pick = self.rng.choice
        extra = ["Blast: local", "Blast: system", f"Supersedes: r-00000{pick('12345678')}"]
        extra.append(f"X-Scope: {pick(FOLDERS)}")
        return f"Limit: {pick('xyz')}\n{pick(extra)}\nRecord-Id: r-00000{pick('12345678')}\n"

    def some_commit(self):
        return self.rng.choice(self.repo.git("rev-list", "--all", "--not", "--glob=notes").split())

    def attempt(self, *command):
        self.repo.git(*command, check=False)
        self.repo.git("reset", "--hard")

    def commit(self):
        date = f"2026-01-0{self.rng.randint(1, 3)}T00:00:00Z"
        self.repo.commit(f"Change\n\n{self.block()}", self.path(), date=date)

    def rename(self):
        names = self.rng.choice([(self.path(), self.path()), self.rng.sample(FOLDERS[:2], 2)])
        self.repo.git("mv", *names, check=False)
        self.repo.commit("Rename")

    def delete(self):
        self.repo.git("rm", "-r", self.rng.choice([self.path(), *FOLDERS]), check=False)
        self.repo.commit("Delete")

    def amend(self):
        self.attempt("commit", "--amend", "--allow-empty", "-m", f"Amend\n\n{self.block()}")

    def merge(self):
        self.attempt("merge", "--no-ff", "--strategy-option=ours", self.some_commit())

    def revert(self):
        self.attempt("revert", "--no-edit", "HEAD")

    def reset(self):
        self.attempt("reset", "--hard", self.some_commit())

    def switch(self):
        self.attempt("switch", "-C", f"b{self.rng.randrange(3)}", self.some_commit())

    def note(self):
        self.repo.note(self.block(), self.some_commit())

    def remove_note(self):
        self.attempt("notes", "--ref=commitlore", "remove", self.some_commit())

    def step(self):
        often = [self.commit, self.commit, self.rename, self.merge, self.note, self.delete]
        seldom = [self.amend, self.revert, self.reset, self.switch, self.remove_note]
        self.rng.choice(often * 2 + seldom)()


def check_against_git(repo, records):
    """Orphans and tiers, from the tree and the log alone."""
    present = set(repo.git("ls-tree", "-r", "-t", "--name-only", "HEAD").split())
    on_trunk = set(repo.git("rev-list", "main").split())
    renamed = repo.git("log", "-M", "-m", "--diff-filter=R", "--format=", "--name-only")
    for record in records:
        assert record.tier == ("trunk" if record.sha in on_trunk else "branch")
        is_gone = bool(record.paths) and present.isdisjoint(record.paths)
        if "orphaned" in record.flags:
            assert is_gone
        elif is_gone:
            # It looks ahead to a folder, or a merge discarded its file's rename.
            assert record.values("X-Scope") or (
                renamed and repo.git("rev-list", "--merges", "HEAD")
            )


@pytest.mark.parametrize("seed", range(6))
def test_the_index_equals_a_scan(repo, seed):
    worker = Worker(repo, seed)
    worker.commit()
    records_seen = 0
    for _ in range(40):
        worker.step()
        indexed = Memory.open(Repository(str(repo.path)))
        scanned = Memory.open(Repository(str(repo.path)), use_index=False)
        everything = scanned.records()
        assert indexed.records() == everything
        assert select_stale(indexed.unsettled()) == select_stale(everything)
        check_against_git(repo, everything)
        assert indexed.ask(View.count_tiers) == Counter(record.tier for record in everything)
        assert indexed.commit_count == int(repo.git("rev-list", "--count", "HEAD"))
        for path in repo.git("ls-files").split():
            found = indexed.for_paths([path])
            assert found == scanned.for_paths([path])
            assert [r for r in everything if path in r.paths and r not in found] == []
        records_seen += len(everything)
    assert indexed.index.fault is None
    assert records_seen > 40
