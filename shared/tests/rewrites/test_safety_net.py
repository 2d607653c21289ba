"""Records through rewrites that run no hook: found from the repository's state, and recovered."""

import shutil

import pytest

from lorepipe.git.repository import Repository
from lorepipe.rewrites.stranded import list_stranded
from testing.rewriting import Hooked, decision
from testing.team import Team

LINES = [f"line {number}\n" for number in range(20)]
NEXT = "echo x >>next && git add next && git commit -m Next"
NOTES = "git notes --ref=commitlore"
SQUASH = "git switch main && git merge --squash topic && git commit -m Squashed"
REWORD = 'git update-ref HEAD "$(git commit-tree -p HEAD^ -m Reworded HEAD^{tree})"'


@pytest.fixture
def work(tmp_path):
    """On a branch that main has moved away from, with no hooks until a test installs them."""
    repo = Hooked.init(tmp_path / "work")
    repo.commit("Start", files={"code": "".join(LINES)})
    repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
    repo.git("branch", "topic")
    repo.commit("Move on", "upstream")
    repo.git("switch", "--quiet", "topic")
    return repo


def stranded(repo):
    return "".join(sorted(each.ref[2] for each in list_stranded(Repository(str(repo.path)))))


def edit(repo, message, start, stop, *lines):
    now = (repo.path / "code").read_text().splitlines(keepends=True)
    now[start:stop] = lines
    return repo.commit(message, files={"code": "".join(now)})


def recover(repo, *arguments):
    result = repo.run("commitlore", "recover", "--json", *arguments)
    assert result.status == 0, result.stderr
    return result


@pytest.mark.parametrize(
    ("rewrite", "lost"),
    [
        (SQUASH, "ab"),
        (f"{SQUASH} && git branch -D topic", "ab"),
        ("git rebase main", "b"),
        (REWORD, "b"),
        ("git reset --soft HEAD~2 && git merge main && git commit -m Again", "ab"),
        ("git format-patch --stdout main >../mail && git switch main && git am ../mail", "b"),
        ("git switch main && git checkout topic -- a && git commit -m Taken", "a"),
        ("git rebase main && git reflog expire --expire=now --all", "b"),
    ],
)
def test_a_record_whose_change_is_still_there_is_found_and_restored(work, rewrite, lost):
    work.in_message("a")
    work.in_note("b")
    work.do(rewrite)
    assert stranded(work) == lost
    recover(work)
    served = work.served()
    assert [served[name] for name in lost] == [(name, "claim") for name in lost]
    assert stranded(work) == ""


@pytest.mark.parametrize(
    "script",
    [
        "git switch main",
        "git reset --hard HEAD~",
        "git reset --hard HEAD~ && sed -i.old 's/line 3/rival/' code && git commit -am 'Edit code'",
        f"git revert --no-edit HEAD && echo x >x && git add x && git commit -m X && {SQUASH}",
        f"{SQUASH} && git revert --no-edit HEAD",
        "git rebase main && git revert --no-edit HEAD",
        f"{SQUASH} && git commit --allow-empty -m Other -m 'Supersedes: r-aaaaaa'",
        f"git rebase main && {NOTES} copy ORIG_HEAD && {NOTES} remove",
    ],
)
def test_abandoned_reverted_superseded_and_deleted_records_are_not(work, script):
    edit(work, "Edit code", 3, 4, "changed\n")
    work.note(decision("a"))
    work.do(script)
    assert stranded(work) == ""


def test_an_unmerged_commit_that_puts_lines_back_has_not_landed(work):
    edit(work, "Remove", 3, 6)
    edit(work, f"Put back\n\n{decision('a')}", 3, 3, *LINES[3:6])
    work.git("switch", "--quiet", "main")
    edit(work, "Elsewhere", 15, 16, "other\n")
    assert stranded(work) == ""


@pytest.mark.parametrize(("on_main", "lost"), [([], "a"), (["rival\n"], "")])
def test_a_removal_has_landed_only_if_nothing_took_the_lines_place(work, on_main, lost):
    edit(work, f"Remove\n\n{decision('a')}", 3, 6)
    work.git("switch", "--quiet", "main")
    edit(work, "Elsewhere", 15, 16, "other\n")
    edit(work, "Here too", 3, 6, *on_main)
    assert stranded(work) == lost


def test_overwritten_and_empty_commits_go_with_their_squash_and_keep_their_references(work):
    edit(work, f"First try\n\n{decision('a')}", 3, 4, "first\n")
    edit(work, f"Second try\n\n{decision('b')}Supersedes: r-aaaaaa\n", 3, 4, "second\n")
    edit(work, "Third try", 3, 4, "third\n")
    work.commit(f"Think\n\n{decision('c')}")
    work.do(SQUASH)
    assert stranded(work) == "bc"
    recover(work)
    assert work.served() == {"b": ("code", "claim"), "c": ("code", "claim")}
    assert work.run("cl-validate", "--commit", "HEAD").status == 0


def test_a_rebased_commit_is_known_after_a_conflict_and_a_rename(work):
    edit(work, "Edit code", 3, 4, "ours\n")
    work.note(decision("a"))
    work.git("switch", "--quiet", "main")
    edit(work, "Clash", 3, 4, "theirs\n")
    work.git("switch", "--quiet", "topic")
    work.do("git rebase main; echo resolved >code; git add code; git rebase --continue")
    work.move("code", "moved")
    recover(work)
    assert work.served() == {"a": ("moved", "claim")}


def test_the_latest_wording_of_an_amended_record_is_restored(work):
    work.in_message("a")
    work.do(f"git commit --amend -m 'Add a' -m '{decision('a', 'corrected')}' && {SQUASH}")
    recover(work)
    assert "corrected" in str(work.records())
    assert "stays small" not in str(work.records())


def test_an_edit_of_a_record_without_an_id_is_no_loss(work):
    work.commit("Add a\n\nLimit: a stays small\nWarn: it is slwo\n", "a")
    work.do("git commit --amend -m 'Add a' -m 'Limit: a stays small\nWarn: it is slow'")
    assert stranded(work) == ""


def test_notes_on_commits_that_filter_repo_pruned_follow_its_map(work):
    old = work.in_note("a")
    work.do(f"{REWORD} && git reflog expire --expire=now --all && git gc --prune=now")
    assert work.sh(f"git cat-file -e {old}").status != 0
    assert f"show {old}" in recover(work).of("notice")[0]["detail"]
    work.write(".git/filter-repo/commit-map", f"old new\n{old} {work.head}\n")
    work.commit("Next")
    recover(work)
    assert work.served() == {"a": ("a", "claim")}


def test_a_dry_run_changes_nothing_and_a_dismissal_lasts(work):
    work.in_message("a")
    work.in_message("b")
    work.do(SQUASH)
    for options in (["--dry-run"], ["--dismiss", "--dry-run"]):
        assert [each["applied"] for each in recover(work, *options).of("change")] == [False] * 2
    assert (stranded(work), work.git("for-each-ref", "refs/notes")) == ("ab", "")
    recover(work, "--dismiss", "r-aaaaaa")
    shutil.rmtree(work.path / ".git/lorepipe")
    assert stranded(work) == "b"
    recover(work, "r-aaaaaa")
    assert list(work.served()) == ["a"]
    assert work.run("commitlore", "recover", "r-unknown").status == 2


def test_the_next_commit_names_it_once_and_queries_list_it_until_it_is_settled(work):
    work.run("commitlore", "hooks", "install")
    work.in_note("a")
    work.do(f"{NEXT} && git reset --hard HEAD~ && {REWORD}")
    assert "r-aaaaaa was left behind" in work.do(NEXT)
    assert work.do(f"git switch main && git switch - && {NEXT}") == ""
    for is_listed in (True, False):
        for verb in ("status", "stale", "doctor"):
            result = work.run("commitlore", verb)
            assert ("r-aaaaaa" in result.stdout + result.stderr) == is_listed, verb
        recover(work)


def test_a_loss_that_a_hook_reported_is_not_listed_again(work):
    work.run("commitlore", "hooks", "install")
    work.in_message("a")
    assert "r-aaaaaa" in work.do("git commit --amend --no-edit && git commit --amend -m Bare")
    assert (work.do(NEXT), stranded(work)) == ("", "")


def test_work_that_comes_back_after_other_commits_is_noticed(work):
    work.run("commitlore", "hooks", "install")
    work.in_message("a")
    assert work.do(f"git switch main && {NEXT} && {NEXT}") == ""
    assert "r-aaaaaa" in work.do("git checkout topic -- a && git commit -m Taken")


@pytest.mark.parametrize("pull", ["--ff-only", "--rebase"])
def test_a_pull_names_the_records_that_a_teammate_squashed_away(tmp_path, pull):
    team = Team(tmp_path)
    ada, bo = Hooked(team.member("ada", hooks=True).path), team.member("bo")
    ada.git("switch", "--quiet", "--create", "topic")
    ada.in_message("a")
    ada.do("git push origin topic && git switch main && git branch -D topic")
    if pull == "--rebase":
        ada.commit("Meanwhile", "other")
    bo.sh("git fetch && git merge --squash origin/topic && git commit -m Title")
    bo.git("push", "--quiet", "origin", "main", ":topic")
    assert "r-aaaaaa was left behind" in ada.do(f"git pull --prune {pull}")


def test_many_branches_do_not_cost_a_process_each(work, tmp_path, monkeypatch):
    def count_processes(names):
        for name in names:
            work.do(f"git switch -c {name} topic && echo {name} >>code")
            work.commit(f"Edit\n\n{decision(name)}")
        work.git("switch", "--quiet", "main")
        edit(work, "Edit", 1, 2, f"not {names}\n")
        work.run("cl-index")
        with monkeypatch.context() as patch:
            patch.setenv("GIT_TRACE", str(trace := tmp_path / names))
            assert stranded(work) == ""
        return trace.read_text().count("built-in: git")

    assert count_processes("a") + 2 > count_processes("bcdef")


def test_a_rebase_in_progress_has_stranded_nothing_yet(work):
    work.in_note("a")
    work.do("git rebase -i main", "$a break")
    assert (stranded(work), work.run("commitlore", "recover").status) == ("", 2)


def test_a_later_edit_on_another_branch_does_not_stand_for_a_change_that_is_gone(work):
    edit(work, f"First\n\n{decision('a')}", 3, 4, "first\n")
    work.do(f"{SQUASH} && git switch -c later")
    edit(work, f"Second\n\n{decision('b')}", 3, 4, "second\n")
    work.do("git switch main && git merge --squash later && git commit -m Again")
    assert stranded(work) == "b"


@pytest.mark.parametrize(
    ("change", "on_the_way"),
    [
        ("git mv code core", "true"),
        ("chmod +x code", "true"),
        ("echo \"name = find('x')\" >>code", 'sed -i.old "s/ = find(\'x\')/=find(\\"x\\")/" code'),
    ],
)
def test_a_rename_a_mode_and_reformatted_lines_are_changes_too(work, change, on_the_way):
    work.do(change)
    work.commit(f"Change\n\n{decision('a')}")
    work.git("switch", "--quiet", "main")
    assert stranded(work) == ""
    work.do(f"git merge --squash topic && {on_the_way} && git commit -am Squashed")
    assert stranded(work) == "a"


def test_a_short_line_that_other_work_also_adds_is_no_evidence(work):
    edit(work, f"Import\n\n{decision('a')}", 0, 0, "import os\n")
    work.git("switch", "--quiet", "main")
    edit(work, "Other work", 0, 0, "import os\n", "import sys\n", "x = 2\n")
    assert stranded(work) == ""


def test_a_missing_file_is_a_notice_and_the_rest_is_still_found(work):
    edit(work, f"Edit\n\n{decision('a')}", 3, 4, "changed\n")
    blob = work.git("rev-parse", "HEAD:code")
    work.in_message("b")
    work.do(SQUASH)
    edit(work, "Later", 10, 11, "later\n")
    work.run("cl-index")
    (work.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    result = work.run("cl-stale")
    assert result.status == 0
    assert [each["reason"] for each in result.of("notice")] == ["stranded", "unsearched"]
