"""Long histories are diffed in the background, which must tell what a plain call does."""

import errno

import pytest

from lorepipe.git import changes, repository
from lorepipe.git.repository import GitError, Repository
from testing.repo import git_version


def no_room():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("has_room", [True, False])
def test_the_listing_equals_a_plain_one_with_or_without_room(repo, monkeypatch, has_room):
    repo.commit("Start", "old.py", 'docs/caf\u00e9 "one"\t.md', "cafe")
    repo.git("switch", "--quiet", "--create", "side")
    repo.move("old.py", "src/new.py")
    repo.git("switch", "--quiet", "main")
    repo.commit("Edit", "cafe")
    repo.git("merge", "--no-commit", "side")
    repo.commit("Merge, and add a file", "extra.py")
    shas = repo.git("rev-list", "--reverse", "HEAD").split()
    git = Repository(str(repo.path))
    if not has_room:
        monkeypatch.setattr(repository, "scratch_file", no_room)

    def summarise(changes):
        return [[(c.status, c.path, c.sources) for c in changes.of(sha)] for sha in shas]

    listed = summarise(changes.Changes(changes.start_changes(git, shas).output()))
    assert listed == summarise(changes.list_changes(git, shas))
    assert listed[-1] == [("AA", "extra.py", [])]


def test_a_failure_is_told_in_the_words_of_git(repo):
    running = repository.Background(Repository(str(repo.path)), ["rev-list", "--stdin"], b"nope\n")
    with pytest.raises(GitError, match="bad revision"):
        running.output()


@pytest.mark.skipif(git_version() < (2, 36), reason="this git has no safe.directory")
def test_a_repository_of_another_owner_is_refused_with_gits_advice(repo, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(GitError, match=r"run git config --global --add safe\.directory"):
        Repository(str(repo.path))
