"""The hooks' work, done for a host that turns git's hooks off."""

import pytest

from lorepipe.git.repository import Repository
from lorepipe.hooks.git.skipped import catch_up, check_message
from testing.rewriting import Hooked

WRONG = "Change it\n\nBlast: enormous\nRecord-Id: r-wrong1\n"
TOKEN = "ghp_" + "q7Rk2" * 7 + "Z"


@pytest.fixture
def work(tmp_path):
    return Hooked.start(tmp_path / "work")


def opened(repo):
    return Repository(str(repo.path))


def test_a_message_is_judged_as_the_hook_would_judge_it(work):
    text, refuses = check_message(opened(work), WRONG, is_amend=False)
    assert (refuses, "Blast: enormous" in text) == (True, True)
    assert check_message(opened(work), "Go\n\nLimit: one writer\n", is_amend=False) == ("", False)


def test_nothing_is_done_where_our_hooks_are_not_installed(repo):
    repo.commit(WRONG, "a")
    assert check_message(opened(repo), WRONG, is_amend=False) == ("", False)
    assert catch_up(opened(repo), None) == []


def test_new_commits_are_validated_and_an_amend_keeps_its_note(work):
    before = work.in_note("a")
    work.do("git -c core.hooksPath= commit --amend -m Reworded")
    work.quietly(f"Sign in\n\nUse {TOKEN} for it.\n", "b")
    said = "\n".join(catch_up(opened(work), before))
    assert "holds a secret" in said
    assert TOKEN not in said
    assert work.served() == {"a": ("a", "directive")}
    assert catch_up(opened(work), work.head) == []


def test_the_guard_checks_a_commit_that_staged_its_own_files(work):
    before = work.quietly(
        "Decide\n\nRuled-out: redis | one more service\nRecord-Id: r-ruling1", "a.py"
    )
    work.git("config", "commitlore.guard", "warn")
    work.quietly("Cache it", files={"a.py": "import redis\n"})
    assert "r-ruling1" in "\n".join(catch_up(opened(work), before))
