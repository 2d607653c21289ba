"""The check that CI runs on our own history can fail, and fails only for a reason."""

import sys
from pathlib import Path

import pytest

RULING = "Ruled-out: Redis for sessions | nobody is on call for it"
REVIVAL = {"requirements.txt": "redis==5.0\n"}


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))


def check(repo):
    return repo.run(sys.executable, "-m", "testing.ourselves")


def test_a_revival_fails(repo):
    repo.record("r-cookie", "app.py", says=RULING)
    assert check(repo).status == 0
    revival = repo.commit("Store sessions", files=REVIVAL)
    result = check(repo)
    assert result.status == 1
    assert f"{revival[:9]} revives r-cookie in requirements.txt" in result.stdout


def test_a_broken_record_fails_even_in_the_first_commit(repo):
    broken = [repo.record(name, "app.py", says="Blast: huge") for name in ("r-first1", "r-later1")]
    result = check(repo)
    assert result.status == 1
    assert all(f"{sha[:9]} breaks" in result.stdout for sha in broken)


def test_a_shallow_clone_passes_and_says_what_it_could_not_see(repo, tmp_path):
    repo.record("r-cookie", "app.py", says=RULING)
    repo.commit("Tidy", "app.py")
    repo.record("r-signed", "app.py", says="Limit: cookies are signed\nFollows: r-cookie")
    result = check(repo.clone(tmp_path / "shallow", "--depth=2"))
    assert result.status == 0
    assert "not seen: this clone is shallow" in result.stdout
