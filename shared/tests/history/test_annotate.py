from concurrent.futures import ThreadPoolExecutor

import pytest

from lorepipe.errors import LorepipeError
from lorepipe.git.notes import edit_notes
from lorepipe.git.repository import Git
from lorepipe.history.annotate import annotate
from lorepipe.wire import Trailer


def limit(number):
    return [Trailer("Limit", f"at most {number}"), Trailer("Record-Id", f"r-{number:06}")]


def shown(repo, sha):
    return repo.git("notes", "--ref=commitlore", "show", sha, check=False)


def test_a_note_keeps_what_it_said_and_gains_a_record_once(repo):
    sha = repo.commit("Start")
    repo.note("Some prose.")
    git = Git(str(repo.path))
    assert annotate(git, {sha: [limit(1), limit(1)]}, "Test") == [sha]
    assert annotate(git, {sha: [limit(1)]}, "Test") == []
    assert shown(repo, sha) == "Some prose.\n\nLimit: at most 1\nRecord-Id: r-000001"


def test_writers_at_the_same_moment_lose_nothing(repo):
    sha = repo.commit("Start")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: annotate(Git(str(repo.path)), {sha: [limit(n)]}, "Race"), range(6)))
    assert sorted(repo.run("cl-context").refs) == [f"r-{n:06}" for n in range(6)]


def test_git_and_we_edit_the_same_notes_once_they_fan_out(repo):
    repo.grow(300)
    shas, git = repo.git("rev-list", "main").split(), Git(str(repo.path))
    annotate(git, {shas[0]: [limit(0)]}, "Flat")
    annotate(git, {sha: [limit(n)] for n, sha in enumerate(shas)}, "Many")
    repo.note("Warn: by git", shas[1])
    edit_notes(git, shas[:1], lambda sha, note: None, "Remove")
    assert [shown(repo, sha)[:12] for sha in shas[:3]] == ["", "Warn: by git", "Limit: at mo"]
    assert len(repo.git("notes", "--ref=commitlore", "list").splitlines()) == 299


def test_a_runner_needs_no_identity(repo, home):
    sha = repo.commit("Start")
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert annotate(Git(str(repo.path)), {sha: [limit(1)]}, "Test") == [sha]


def test_a_secret_is_never_written(repo):
    sha = repo.commit("Start")
    leak = [Trailer("Warn", "use https://deploy:k8Jq2mZx7w@db.internal/app")]
    with pytest.raises(LorepipeError, match="holds a secret"):
        annotate(Git(str(repo.path)), {sha: [leak]}, "Test")
    assert shown(repo, sha) == ""
