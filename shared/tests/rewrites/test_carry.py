"""Records through amends and rebases, with the installed hooks."""

import os

import pytest

from lorepipe.git.repository import Git, read_version
from testing.rewriting import STRANGER, Hooked, decision

NOTES = "refs/notes/commitlore"
NEEDS_POST_CHECKOUT = pytest.mark.skipif(
    [int(part) for part in read_version(Git(os.sep)).split(".")[:2]] < [2, 39],
    reason="older gits run no hook in a rebase that replays nothing",
)


@pytest.fixture
def work(tmp_path):
    """On a branch that main has moved away from."""
    repo = Hooked.start(tmp_path / "work")
    repo.git("branch", "topic")
    repo.quietly("Move on", "upstream")
    repo.git("switch", "--quiet", "topic")
    return repo


def directives(*names):
    return {name: (name, "directive") for name in names}


def test_an_amend_keeps_a_note_with_its_prose_and_a_corrected_record(work):
    work.in_message("a")
    note = f"Talked over at length.\n\n{decision('b')}"
    work.note(note)
    assert work.do(f"git commit --amend -m 'Add a' -m '{decision('a', 'corrected')}'") == ""
    assert work.git("notes", "--ref=commitlore", "show") == note.strip()
    assert work.served() == {"a": ("a", "directive"), "b": ("a", "directive")}


@pytest.mark.parametrize("is_root", [False, True])
def test_a_removed_record_is_reported_with_a_command_that_restores_it(work, is_root):
    if is_root:
        work.git("switch", "--quiet", "--orphan", "fresh")
    work.in_message("a")
    report = work.do("git commit --amend -m Bare")
    assert "r-aaaaaa is no longer in the message" in report
    assert work.served() == {}
    work.restore(report)
    assert work.served()["a"][0] == "a"


@pytest.mark.parametrize(
    "command",
    [
        "git rebase main",
        "git rebase --apply main",
        "git rebase --rebase-merges main",
        "git pull --rebase . main",
        "git switch --detach && git rebase main",
        f"git -c notes.rewriteRef={NOTES} rebase main",
        "git rebase main --exec 'git commit --amend --no-edit --date=2001-01-01T00:00'",
        "git rebase HEAD~2 --exec 'git commit --amend --no-edit --date=2001-01-01T00:00'",
    ],
)
def test_notes_follow_a_rebase_and_keep_their_trust(work, command):
    work.in_note("a")
    work.in_note("b", writer=STRANGER)
    assert work.do(command) == ""
    assert work.served() == {"a": ("a", "directive"), "b": ("b", "claim")}


def test_a_note_known_only_from_a_remote_follows(work):
    work.in_note("a")
    work.git("update-ref", "refs/notes/remotes/origin/commitlore", NOTES)
    work.git("update-ref", "-d", NOTES)
    work.do("git commit --amend -m Again")
    assert work.served() == directives("a")


def test_a_note_keeps_all_of_its_writers(work):
    work.in_note("a", writer=STRANGER)
    work.git("notes", "--ref=commitlore", "append", "-m", decision("b"))
    work.do("git rebase main")
    assert {trust for _, trust in work.served().values()} == {"claim"}
    work.git("config", "--add", "commitlore.trustedAuthor", "eve@example.net")
    assert {trust for _, trust in work.served().values()} == {"directive"}


def test_an_aborted_rebase_changes_nothing(work):
    work.in_note("a")
    before = work.git("rev-parse", NOTES)
    work.do("git rebase -i main && git commit --amend -m Other && git rebase --abort", "s/^pick/e/")
    assert work.git("rev-parse", NOTES) == before


@pytest.mark.parametrize("options", ["", f"-c notes.rewriteRef={NOTES}"])
@pytest.mark.parametrize("kind", ["fixup", "squash"])
def test_folded_records_keep_their_own_paths(work, kind, options):
    work.in_message("a")
    work.in_message("b", f"{kind}! Add a")
    work.in_note("c", f"{kind}! Add a")
    assert work.do(f"git {options} rebase -i --autosquash main") == ""
    assert work.git("rev-list", "--count", "main..") == "1"
    assert work.served() == directives("a", "b", "c")


@pytest.mark.parametrize("kind", ["fixup", "squash"])
def test_folding_a_strangers_commit_into_mine_raises_no_trust(work, kind):
    work.in_message("a")
    work.in_message("b", f"{kind}! Add a", author=STRANGER)
    work.do("git rebase -i --autosquash main")
    assert work.served() == {"a": ("a", "directive"), "b": ("b", "claim")}


def test_a_folded_record_can_still_be_corrected_and_removed(work):
    work.in_message("a")
    work.in_message("b", "fixup! Add a")
    work.do("git rebase -i --autosquash main")
    work.do(f"git commit --amend -m 'Add a' -m '{decision('a', 'corrected')}'")
    assert work.served() == directives("a", "b")
    assert "stays small" not in str(work.records()["r-aaaaaa"])
    assert "r-aaaaaa" in work.do("git commit --amend -m Bare")
    assert work.served() == directives("b")


def test_a_fixup_that_rewords_its_targets_record_is_reported(work):
    work.in_message("a")
    work.quietly(f"fixup! Add a\n\n{decision('a', 'changed')}", "a")
    assert "r-aaaaaa lost the later wording" in work.do("git rebase -i --autosquash main")
    assert work.served() == directives("a")


def test_a_reword_or_an_amending_fixup_that_removes_a_record_is_reported_once(work):
    work.in_message("a")
    work.in_message("b")
    work.quietly("amend! Add b\n\nBare b\n")
    command = "GIT_EDITOR='echo Bare >' git rebase -i --autosquash main"
    report = work.do(command, "1s/^pick/reword/")
    assert (report.count("r-aaaaaa"), report.count("r-bbbbbb")) == (1, 1)
    assert work.served() == {}


@pytest.mark.parametrize("base", ["main", pytest.param("HEAD~2", marks=NEEDS_POST_CHECKOUT)])
def test_a_dropped_commit_is_reported(work, base):
    work.in_note("a")
    work.in_note("b")
    report = work.do(f"git rebase -i {base}", "2d")
    assert report.count("r-bbbbbb was left behind") == 1
    assert work.served() == directives("a")


@pytest.mark.parametrize("backend", ["--merge", "--apply"])
def test_a_skipped_commits_note_does_not_land_on_its_neighbour(work, backend):
    work.in_note("a")
    work.quietly("Clash", "upstream")
    work.note(decision("b"))
    report = work.do(f"git rebase {backend} main || git rebase --skip")
    assert "r-bbbbbb was left behind" in report
    assert work.served() == directives("a")


@NEEDS_POST_CHECKOUT
def test_a_commit_that_upstream_already_has_is_reported_only_if_its_record_is_not(work):
    work.in_message("a")
    work.in_note("b")
    work.do("git switch main && git -c core.hooksPath=none cherry-pick ..topic && git switch -")
    report = work.do("git rebase main")
    assert "r-aaaaaa" not in report
    work.restore(report)
    assert work.served()["b"][0] == "b"


def test_a_note_stays_with_its_commit_when_more_are_made_at_a_stop(work):
    work.in_note("a")
    extra = "echo x > x && git add x && git commit -m Extra"
    work.do(f"git rebase -i main && {extra} && git rebase --continue", "s/^pick/edit/")
    assert work.served() == directives("a")


def test_a_commit_split_at_a_stop_keeps_its_record(work):
    work.quietly(f"Both\n\n{decision('a')}", "a", "b")
    split = "git reset HEAD~ && git add a && git commit -m A && git add b && git commit -m B"
    work.do(f"git rebase -i main && {split} && git rebase --continue", "s/^pick/edit/")
    assert work.served() == {"a": ("a b", "directive")}


def test_a_note_on_a_merge_follows_it(work):
    work.do("git switch -c side && echo s > s && git add s && git commit -m Side && git switch -")
    work.do("git merge --no-ff side")
    work.note(decision("a"))
    assert work.do("git rebase --rebase-merges main") == ""
    assert work.served() == {"a": ("s", "directive")}


def test_a_revert_flags_the_record_through_a_rebase_too(work):
    work.in_message("a")
    work.do("git revert --no-edit HEAD")
    [record] = work.run("cl-stale").of("record")
    assert "reverted" in record["flags"]
    for script in ("git rebase main", "git switch -d main~ && git cherry-pick main..topic"):
        assert work.do(script) == ""
        assert "reverted" in work.run("cl-stale").of("record")[0]["flags"]
    assert '"reverted"' in work.sh("git log --name-status | cl-parse").stdout


@pytest.mark.parametrize(
    "script",
    [
        "git revert --no-edit HEAD && git commit --amend -m 'Back out'",
        "git revert --no-commit HEAD && git commit -m 'Back out'",
        "git revert --no-edit HEAD && git reset --soft HEAD~ && git commit -m 'Back out'",
        'git revert -n HEAD && git commit -m Undo -m "This reverts commit $(git rev-parse @)."'
        " && git rebase main",
    ],
)
def test_a_revert_that_no_longer_names_its_commit_is_reported(work, script):
    work.in_message("a")
    assert "r-aaaaaa is in force again" in work.do(script)


@pytest.mark.parametrize("options", ["", "-x", "--edit"])
def test_notes_follow_cherry_picks(work, options):
    work.in_note("a")
    work.in_note("b", writer=STRANGER)
    assert work.do(f"git switch main && git cherry-pick {options} ..topic") == ""
    assert work.served() == {"a": ("a", "directive"), "b": ("b", "claim")}


def test_uncommitted_picks_keep_their_records(work):
    work.in_note("a")
    work.in_message("b")
    work.in_note("c")
    work.do("git switch main && git cherry-pick -n topic~ topic && git commit -m Both")
    assert work.served() == directives("b", "c")


def test_a_pick_with_conflicts_keeps_its_note_and_an_aborted_one_leaves_none(work):
    work.quietly("Clash", "upstream")
    work.note(decision("a"))
    work.do("git switch main && git cherry-pick topic", status=1)
    work.do("git add . && GIT_EDITOR=false git commit; git cherry-pick --abort")
    work.commit("Other", "other")
    assert work.served() == {}
    work.do("git cherry-pick topic || git add . && git cherry-pick --continue")
    assert work.served() == {"a": ("upstream", "directive")}


@pytest.mark.parametrize("between", ["true", "echo more >> a", "git switch -c other"])
def test_a_soft_reset_and_a_new_commit_keep_every_record(work, between):
    work.in_message("a")
    work.in_note("b")
    work.in_message("c", author=STRANGER)
    assert work.do(f"git reset --soft HEAD~3 && {between} && git commit -am All") == ""
    assert work.served() == {**directives("a", "b"), "c": ("c", "claim")}


def test_records_follow_their_files_when_undone_work_is_committed_in_parts(work):
    work.in_message("a")
    work.in_note("b")
    report = work.do("git reset HEAD~2 && git add a && git commit -m A")
    assert "r-bbbbbb" in report
    assert work.served() == directives("a")
    assert work.do("git add b && git commit -m B") == ""
    assert work.served() == directives("a", "b")


def test_a_hard_reset_brings_nothing_back(work):
    work.in_note("a")
    assert work.do("git reset --hard HEAD~ && echo x > x && git add x && git commit -m X") == ""
    assert work.served() == {}


def test_a_secret_is_neither_copied_nor_shown(work):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    work.quietly(f"Add a\n\nLimit: sign in with {token}\n", "a")
    report = work.do("git reset --soft HEAD~ && git commit -m Clean")
    assert "holds a secret" in report
    assert token not in report
    assert work.git("for-each-ref", "refs/notes") == ""


def test_a_linked_worktree_carries_notes_too(work, tmp_path):
    work.in_note("a")
    work.git("worktree", "add", "--quiet", str(tmp_path / "linked"), "main")
    linked = Hooked(tmp_path / "linked")
    linked.do("git cherry-pick topic && git commit --amend -m Other")
    assert linked.served() == directives("a")


def test_ordinary_work_starts_python_only_at_the_end_of_a_rebase(work, tmp_path):
    spy = tmp_path / "spy"
    spy.write_text(f'#!/bin/sh\necho "$2 $3" >> {tmp_path}/calls\n')
    spy.chmod(0o755)
    for hook in (work.path / ".git/hooks").glob("p*"):
        lines = hook.read_text().split("\n")
        hook.write_text("\n".join(f"tool={spy}" if x.startswith("tool=") else x for x in lines))
    for name in "abc":
        work.commit(f"Add {name}", name)
    work.do("git commit --amend -m Other && git switch main && git switch - && git rebase main")
    work.do("echo x >> a && git stash && git stash pop && git commit -am More")
    assert (tmp_path / "calls").read_text() == "post-rewrite rebase\n"


def test_folded_records_follow_the_renames_of_a_fixup_and_of_the_new_base(work):
    work.quietly(f"Edit\n\n{decision('a')}", files={"base": (work.path / "base").read_text() + "x"})
    work.in_message("b", "fixup! Edit")
    work.do("git mv b moved && git commit --fixup HEAD~")
    work.do("git switch main && git mv base root && git commit -m Rename && git switch -")
    assert work.do("git rebase -i --autosquash main") == ""
    assert work.served() == {"a": ("root", "directive"), "b": ("moved", "directive")}


def test_a_fixup_onto_a_commit_that_the_rebase_kept(work):
    work.in_note("a")
    work.in_message("b", "fixup! Add a")
    assert work.do("git rebase -i --autosquash HEAD~2") == ""
    assert work.served() == directives("a", "b")


def test_the_note_of_a_pick_made_while_a_rebase_is_stopped_is_named_at_its_end(work):
    work.git("switch", "--quiet", "--create", "side")
    work.in_note("b")
    work.git("switch", "--quiet", "topic")
    work.in_note("a")
    script = "git rebase -i main && git cherry-pick side && git rebase --continue"
    assert "r-bbbbbb was left behind" in work.do(script, "s/^pick/edit/")
    work.do("commitlore recover")
    assert work.served() == {**directives("a"), "b": ("b", "claim")}


def test_records_without_ids_are_served_once_after_a_squash(work):
    work.quietly("Add a\n\nLimit: a stays small\n", "a")
    work.quietly("squash! Add a\n\nWarn: b is fragile\nConstraint: b is slow\n", "b")
    work.quietly("fixup! Add a\n\nLimit: c stays small\n", "c")
    assert work.do("git rebase -i --autosquash main") == ""
    served = work.run("cl-context").of("record")
    assert sorted(record["paths"] for record in served) == [["a"], ["b"], ["c"]]
    assert all(str(served).count(words) == 1 for words in ("a stays", "b is slow", "c stays"))


@pytest.mark.parametrize("place", ["note", "message"])
def test_a_scope_follows_a_folder_that_the_new_base_renamed(repo, place):
    work = Hooked.start(repo.path)
    work.quietly("Add a folder", "old/one", "old/two")
    work.git("branch", "topic")
    work.do("git mv old new && git commit -m Rename && git switch topic")
    record = f"{decision('a')}X-Scope: old\n"
    work.quietly(f"Edit\n\n{record if place == 'message' else ''}", "base")
    if place == "note":
        work.note(record)
    assert work.do("git rebase main") == ""
    [served] = work.run("cl-context", "new/one").of("record")
    assert (served["trust"], served["flags"]) == ("directive", [])
