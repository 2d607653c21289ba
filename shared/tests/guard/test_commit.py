import pytest

from lorepipe.git.repository import Repository
from lorepipe.guard.commit import check_commit
from lorepipe.wire import Gap, Match


@pytest.fixture
def staged(repo):
    repo.record("r-rules1", "a.py", says="Ruled-out: Redis | no\nX-Forbid: *.py | eval(")
    repo.git("config", "commitlore.guard", "block")
    repo.write("b.py", "import redis\n")
    repo.git("add", ".")
    return repo


def check(repo, message="Store\n"):
    lines, blocks = check_commit(Repository(repo.path), message)
    return [line.path for line in lines if isinstance(line, Match)], blocks


def test_the_setting_decides(staged):
    for mode, expected in {"block": (["b.py"], True), "warn": (["b.py"], False)}.items():
        staged.git("config", "commitlore.guard", mode)
        assert check(staged) == expected
    staged.git("config", "commitlore.guard", "off")
    assert check(staged) == ([], False)
    staged.git("config", "--unset", "commitlore.guard")
    assert check(staged) == ([], False)


@pytest.mark.parametrize("trailer", ["Supersedes: r-rules1", "X-Allow: r-rules1 | b.py | a probe"])
def test_the_message_can_let_its_own_commit_through(staged, trailer):
    assert check(staged, f"Store\n\n{trailer}\n") == ([], False)


def test_a_rebase_is_not_checked(staged):
    (staged.path / ".git/rebase-merge").mkdir()
    assert check(staged) == ([], False)


def test_a_merge_answers_only_for_its_own_lines(staged):
    staged.git("switch", "-c", "side")
    staged.commit("Side", files={"c.py": "eval(theirs)\n"})
    staged.git("switch", "main")
    staged.git("merge", "--no-ff", "--no-commit", "side")
    assert check(staged) == ([], False)
    staged.write("c.py", "eval(theirs)\neval(ours)\n")
    staged.git("add", ".")
    assert check(staged) == (["c.py"], True)


def test_history_that_is_not_mined_yet_is_named(repo):
    repo.commit("Start", "a.py")
    for key in ("commitlore.guard", "commitlore.mine"):
        repo.git("config", key, "true")
    lines, blocks = check_commit(Repository(repo.path), "Store\n")
    assert ([line.reason for line in lines if isinstance(line, Gap)], blocks) == (
        ["mining-unfinished"],
        False,
    )
