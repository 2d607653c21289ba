"""Every writer is killed, and given a full disk and a read-only directory.

Nothing stored is lost, a failure names its cause, and the next run finishes the work. A seeded
sample runs by default; LOREPIPE_FAULTS=all takes every step, more sizes, and random moments.
"""

import itertools
import os
import random
import re
import shutil
import time

import pytest

from testing import faults
from testing.repo import Repo
from testing.team import script
from testing.writers import WRITERS, Squash, SquashHook, debris, do

IS_THOROUGH = os.environ.get("LOREPIPE_FAULTS") == "all"
SIZES = [0, 1, 60, 150, 250, 400, 1000, 3000, 4096, 9000, 70_000, 100_000]


class Trial:
    """One writer's repository, copied afresh for each fault."""

    def __init__(self, writer, folder):
        self.writer, self._folder, self._copies = writer, folder, itertools.count()
        self.random = random.Random(type(writer).__name__)
        writer.arrange(Repo.init(folder / "start/repo", "--template="))
        before, repo = writer.facts(self.fresh()), self.fresh()
        started = time.monotonic()
        result, self.steps = faults.count_steps(
            repo.path, *writer.command, stdin=writer.stdin(repo)
        )
        self.seconds = time.monotonic() - started
        assert result.status == 0 and self.steps, result.stderr
        self.done = writer.facts(repo)
        self.lasting = before & self.done
        assert self.lasting

    def fresh(self):
        copy = self._folder / str(next(self._copies))
        return Repo(shutil.copytree(self._folder / "start", copy, symlinks=True) / "repo")

    def run(self, repo, fault=None):
        command, stdin = self.writer.command, self.writer.stdin(repo)
        return faults.forked(repo.path, *command, stdin=stdin, fault=fault)

    def some(self, choices, count):
        return choices if IS_THOROUGH else self.random.sample(choices, min(count, len(choices)))

    def assert_recovers(self, repo, result, cause=None):
        """`cause` is what a run that lived must have said, unless it did all of its work."""
        facts = self.writer.facts(repo)
        assert self.lasting <= facts
        if cause and (result.status or facts != self.done):
            assert re.search(cause, result.stderr + result.stdout), result
        again = self.run(repo)
        assert again.status == 0 or facts == self.done, again.stderr
        assert self.writer.facts(repo) == self.done
        assert not debris(repo.path.parent)


@pytest.fixture(scope="module", params=WRITERS, ids=lambda writer: writer.__name__.lower())
def trial(request, tmp_path_factory):
    return Trial(request.param(), tmp_path_factory.mktemp("faults"))


def test_killed_before_a_write(trial):
    for step in trial.some(range(1, trial.steps + 1), 2):
        repo = trial.fresh()
        result = trial.run(repo, faults.killed_before(step))
        assert result.status == faults.KILLED
        trial.assert_recovers(repo, result)


def test_killed_in_the_middle_of_a_write(trial):
    for size in trial.some(SIZES, 1):
        repo = trial.fresh()
        trial.assert_recovers(repo, trial.run(repo, faults.killed_writing(size)))


@pytest.mark.skipif(not IS_THOROUGH, reason="depends on the clock; set LOREPIPE_FAULTS=all")
def test_killed_at_a_random_moment(trial):
    for _ in range(20):
        repo, moment = trial.fresh(), trial.random.uniform(0, trial.seconds)
        trial.assert_recovers(repo, trial.run(repo, faults.killed_after(moment)))


def test_a_full_disk(trial):
    for size in SIZES if IS_THOROUGH else [0]:
        repo = trial.fresh()
        result = trial.run(repo, faults.full_disk(size))
        trial.assert_recovers(repo, result, "(?i)too large|file size limit|disk (is|may be) full")


def test_a_read_only_directory(trial):
    repo = trial.fresh()
    with faults.read_only(repo.path):
        result = trial.run(repo, faults.bound_by_modes)
    assert result.stderr or result.status, "it wrote all the same"
    trial.assert_recovers(repo, result, "(?i)permission|read-only")


def test_recover_finishes_a_squash_whose_hook_was_stopped(repo):
    writer = SquashHook()
    writer.arrange(repo)
    do(repo, "hooks", "install")
    assert "not kept" in faults.forked(repo.path, *writer.command, fault=faults.full_disk(0)).stderr
    squash = repo.head
    repo.commit("Next", "b.py")
    do(repo, "recover")
    records = do(repo, "context", "--json", "b.py", "c.py").of("record")
    assert {(each["ref"], each["sha"]) for each in records} == {
        ("r-topic1", squash),
        ("r-topic2", squash),
    }
    assert not (repo.path / ".git/lorepipe/squash").exists()


def test_git_finishes_its_write_when_we_are_killed_while_it_holds_the_lock(repo):
    writer = Squash()
    writer.arrange(repo)
    ours, finished = repo.path / ".git/group", repo.path / ".git/finished"
    os.mkfifo(finished)
    kill = f'kill -KILL "-$(cat {ours})"'
    hook = f"case $1 in prepared) {kill} ;; committed) echo >{finished} ;; esac"
    script(repo.path / ".git/hooks/reference-transaction", hook)
    result = faults.forked(
        repo.path, *writer.command, fault=lambda: ours.write_text(str(os.getpid()))
    )
    assert result.status == faults.KILLED
    assert repo.run("timeout", "20", "cat", finished).status == 0
    assert ("r-topic1", "b.py") in writer.facts(repo)
    assert not debris(repo.path)


def test_a_lock_that_another_git_left_is_named(repo):
    Squash().arrange(repo)
    repo.write(".git/refs/notes/commitlore.lock", "")
    result = faults.forked(repo.path, *Squash.command)
    assert result.status == 2 and "refs/notes/commitlore.lock" in result.stderr
