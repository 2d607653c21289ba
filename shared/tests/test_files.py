import ntpath
import os
import subprocess
from types import SimpleNamespace

from lorepipe import files
from lorepipe.files import WorkTree, find_work_tree, list_git_dirs


def test_work_trees_are_found_as_git_finds_them(repo, tmp_path):
    repo.commit("Start", "src/a.py")
    root, linked = str(repo.path.resolve()), str(tmp_path.resolve() / "linked")
    repo.git("worktree", "add", "--detach", linked)
    common, own = f"{root}/.git", f"{root}/.git/worktrees/linked"
    assert find_work_tree(f"{root}/src/a.py") == WorkTree(root, common, common)
    assert find_work_tree(f"{linked}/src") == WorkTree(linked, own, common)
    assert list_git_dirs(common) == [common, own]


def test_the_search_for_a_work_tree_stops_at_a_ceiling(repo, monkeypatch):
    root = str(repo.path.resolve())
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", root)
    assert find_work_tree(f"{root}/src") is None
    assert find_work_tree(root).root == root


def test_a_path_on_another_drive_stays_absolute(monkeypatch):
    monkeypatch.setattr(files, "os", SimpleNamespace(path=ntpath))
    assert files.relative_to(r"C:\work\a.py", r"C:\work") == "a.py"
    assert files.relative_to(r"D:\a.py", r"C:\work") == r"D:\a.py"


def test_windows_is_asked_again_to_replace_a_file_that_is_open(tmp_path, monkeypatch):
    refusals = [PermissionError(), PermissionError()]

    def replace(new, old):
        if refusals:
            raise refusals.pop()
        os.replace(new, old)

    windows = SimpleNamespace(**vars(os) | {"name": "nt", "replace": replace})
    monkeypatch.setattr(files, "os", windows)
    files.write_whole(str(tmp_path / "file"), b"new")
    assert (tmp_path / "file").read_bytes() == b"new"


def test_killing_a_shell_kills_what_it_started():
    script = "sleep 60 & echo started; wait"
    with subprocess.Popen(script, shell=True, stdout=-1, start_new_session=True) as shell:
        assert shell.stdout.readline() == b"started\n"
        files.kill_tree(shell)
        assert shell.communicate(timeout=30)[0] == b""  # A living child would hold the pipe open.
