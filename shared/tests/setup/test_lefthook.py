"""Our hooks under lefthook. The nox session `lefthook` installs the program that some need."""

import shutil

import pytest
import yaml

from testing.repo import Repo

WRONG = ("git", "commit", "--allow-empty", "--message=Change\n\nBlast: enormous")
PROJECT = "".join(
    f"{hook}:\n  commands:\n    project:\n      run: 'true'\n"
    for hook in ("commit-msg", "pre-push")
)
THEIRS = "post-commit:\n  commands:\n    mine:\n      run: touch mine-ran\n"

real = pytest.mark.skipif(not shutil.which("lefthook"), reason="lefthook is not installed")


@pytest.fixture
def managed(repo):
    """A project with a hook that lefthook seems to have written."""
    repo.commit("Start", files={"lefthook.yml": PROJECT})
    repo.write(".git/hooks/commit-msg", "#!/bin/sh\n# call_lefthook run commit-msg\n")
    (repo.path / ".git/hooks/commit-msg").chmod(0o755)
    return repo


def hooks(repo, action):
    return repo.run("commitlore", "--json", "hooks", action)


def local_files(repo):
    return sorted(str(path.relative_to(repo.path)) for path in repo.path.rglob("*lefthook-local*"))


def install_both(repo):
    """Lefthook's second install puts its own scripts back in place of ours."""
    assert repo.run("lefthook", "install").status == 0
    assert hooks(repo, "install").status == 0
    assert repo.run("lefthook", "install", "--force").status == 0
    assert "call_lefthook" in (repo.path / ".git/hooks/commit-msg").read_text()


def is_refused(repo):
    result = repo.run(*WRONG)
    return result.status == 1 and "lorepipe: refused" in result.stdout + result.stderr


@pytest.mark.parametrize("name", [".config/lefthook-local.yml", ".lefthook-local.yaml"])
def test_our_job_goes_in_the_file_that_lefthook_reads(managed, name):
    managed.write(name, THEIRS)
    hooks(managed, "install")
    assert local_files(managed) == [name]
    assert set(yaml.safe_load((managed.path / name).read_text())) == {"commit-msg", "post-commit"}
    assert hooks(managed, "install").of("change") == []
    hooks(managed, "uninstall")
    assert (managed.path / name).read_text() == THEIRS


def test_a_file_of_ours_that_hides_the_users_is_reported_and_removed(managed):
    hooks(managed, "install")
    managed.write(".config/lefthook-local.toml", "")
    [check] = (check for check in hooks(managed, "status").of("check") if check["status"] != "pass")
    assert (check["name"], check["status"]) == ("lefthook", "fail")
    assert managed.sh(check["fix"]).status == 0
    assert local_files(managed) == [".config/lefthook-local.toml"]


def test_old_and_new_work_trees_get_the_job_and_lose_it_again(managed, tmp_path):
    managed.git("worktree", "add", str(tmp_path / "old"))
    hooks(managed, "install")
    managed.git("worktree", "add", str(tmp_path / "new"))
    trees = [managed, Repo(tmp_path / "old"), Repo(tmp_path / "new")]
    assert [local_files(tree) for tree in trees] == [["lefthook-local.yaml"]] * 3
    assert not any(tree.git("status", "--porcelain") for tree in trees)
    hooks(managed, "uninstall")
    assert not any(map(local_files, trees))


@real
def test_the_users_own_jobs_and_ours_both_run(repo):
    repo.commit("Start", files={"lefthook.yml": PROJECT})
    repo.write(".config/lefthook-local.yml", THEIRS)
    install_both(repo)
    assert is_refused(repo)
    repo.commit("Plain")
    assert (repo.path / "mine-ran").exists()


@real
def test_our_hook_runs_in_a_work_tree_that_is_added_later(repo, tmp_path):
    repo.commit("Start", files={"lefthook.yml": PROJECT})
    install_both(repo)
    repo.git("worktree", "add", str(tmp_path / "linked"))
    assert repo.run("lefthook", "install", "--force").status == 0
    assert is_refused(Repo(tmp_path / "linked"))


@real
def test_a_push_that_changes_no_file_still_shares_the_notes(repo, tmp_path):
    remote = Repo.init(tmp_path / "remote", "--bare")
    repo.commit("Start", files={"lefthook.yml": PROJECT})
    repo.git("remote", "add", "origin", str(remote.path))
    repo.git("push", "--set-upstream", "origin", "main")
    install_both(repo)
    repo.commit("Decide")
    repo.note("Limit: stays small\n")
    repo.git("push")
    assert "stays small" in remote.git("notes", "--ref=commitlore", "show", "main")
