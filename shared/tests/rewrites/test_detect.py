"""Operations that git leaves half done, or of which it tells no hook."""

import pytest

from testing.rewriting import Hooked


@pytest.fixture
def work(tmp_path):
    repo = Hooked.start(tmp_path / "work")
    repo.git("switch", "--quiet", "--create", "topic")
    repo.in_message("a")
    repo.in_note("b")
    repo.git("switch", "--quiet", "main")
    repo.quietly("Move on", "upstream")
    return repo


INHERITED = {"a": ("a", "claim"), "b": ("b", "claim")}
HOTFIX = "echo x >fix && git add fix && git commit -m Fix"


@pytest.mark.parametrize(
    "detour",
    ["git stash && git stash pop", f"git stash && {HOTFIX} && git stash pop", "git reset"],
)
def test_a_squash_that_was_stashed_or_unstaged_keeps_its_records(work, detour):
    work.do(f"git merge --squash topic && {detour} && git add . && git commit -m Squashed")
    assert work.served() == INHERITED


def test_a_squash_that_was_thrown_away_is_forgotten(work):
    assert work.do(f"git merge --squash topic && git reset --hard && {HOTFIX}") == ""
    assert work.served() == {}
    work.do("test ! -e .git/lorepipe/squash")


def test_a_squash_after_a_hard_reset_copies_each_record_once(work):
    work.do("git switch -c copy topic && git reset --hard main")
    work.do("git merge --squash topic && git commit -m Squashed")
    assert work.git("notes", "--ref=commitlore", "show").count("Record-Id") == 2
    assert work.served() == INHERITED


def test_undone_work_that_waits_in_a_stash_is_reported_and_follows(work):
    report = work.do(f"git switch topic && git reset --soft HEAD~ && git stash && {HOTFIX}")
    assert "r-bbbbbb" in report
    work.do("git stash pop && git commit -am Again")
    assert work.served()["b"] == ("b", "directive")


def test_the_notes_of_a_rebase_that_was_quit_are_named_and_recovered(work):
    quit = "git switch topic && git rebase -i main && git rebase --quit && git switch -C topic"
    assert "r-bbbbbb was left behind" in work.do(f"{quit} && {HOTFIX}", "$a break")
    work.do("commitlore recover")
    assert work.served()["b"] == ("b", "claim")


def test_what_an_apply_rebase_with_nothing_to_replay_drops_is_named_at_the_next_commit(work):
    work.do("git cherry-pick topic~ && git checkout topic -- b")
    work.quietly("The same")
    report = work.do(f"git switch topic && git rebase --apply main && {HOTFIX}")
    assert "r-bbbbbb was left behind" in report
    assert "r-aaaaaa" not in report


@pytest.mark.parametrize(
    "squash",
    ["git switch main && git merge --squash topic", "git reset --soft main"],
)
def test_a_squash_does_not_revive_a_record_whose_revert_was_rebased(work, squash):
    work.do("git switch topic && git revert --no-edit HEAD~ && git rebase main")
    work.do(f"{squash} && git commit -m Squashed")
    assert list(work.served()) == ["b"]


@pytest.mark.parametrize(
    ("steps", "served"),
    [
        ("echo both >a && git add a && git stash && git stash pop", ["a"]),
        ("git reset --hard && echo other >a", []),
        ("git reset --hard && echo other >a && git stash && git stash pop", []),
    ],
)
def test_a_conflicted_squash_keeps_its_records_if_it_was_stashed(work, steps, served):
    work.quietly("Clash", "a")
    assert "warning" not in work.do(f"git merge --squash topic~; {steps} && git commit -am Done")
    assert list(work.served()) == served
