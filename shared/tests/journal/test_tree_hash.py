import os

import pytest

from lorepipe.journal.tree_hash import read_work_state
from testing.repo import Repo

FILTER = (
    "git config filter.up.clean 'touch .git/ran; tr a-z A-Z'; echo '*.py filter=up' >.gitattributes"
)


def state(repo, journal=".cortexlog.jsonl"):
    return read_work_state(str(repo.path), str(repo.path / journal)).digest


def do(repo, script):
    result = repo.sh(script)
    assert result.status == 0, result.stderr


@pytest.fixture
def repo(repo):
    repo.commit("Start", files={"a.py": "one\n", "lib/b.py": "two\n", ".gitignore": "*.log\n"})
    return repo


@pytest.mark.parametrize(
    "edit",
    [
        "echo eno >a.py",
        "rm a.py",
        "mv a.py c.py",
        "chmod +x a.py",
        "ln -s nowhere link",
        "rm a.py; mkdir a.py; echo x >a.py/x",
        "rm -r lib; echo x >lib",
        "echo x >new; git add -N new",
        r"""echo x >"$(printf '"a\nb\351\\\r')" """,
        r"git config core.autocrlf true; git config core.safecrlf false; printf 'x\r\n' >a.py",
        f"{FILTER}; git config filter.up.required true; echo other >a.py",
    ],
)
def test_an_edit_changes_the_state_and_committing_it_does_not(repo, edit):
    before = state(repo)
    do(repo, edit)
    edited = state(repo)
    do(repo, "git add -A; git commit -qm Edit")
    assert before != edited == state(repo)


@pytest.mark.parametrize(
    "rule",
    [
        "echo '* text=auto' >.gitattributes",
        "echo '* text=auto eol=lf' >.gitattributes",
        "echo '* text' >.gitattributes",
        "git config core.autocrlf input",
    ],
)
def test_committing_a_file_that_had_crlf_before_the_rule_keeps_the_state(repo, rule):
    do(repo, rf"printf 'x\r\n' >'[a].py'; git add -A; git commit -qm CRLF; {rule}")
    do(repo, r"printf 'edited\r\n' | tee a.py >'[a].py'")
    edited = state(repo)
    do(repo, "git add -A; git commit -qm Edit")
    assert state(repo) == edited


def test_what_is_not_code_leaves_the_state_alone(repo):
    before = state(repo)
    do(repo, "touch a.py; echo x | tee run.log .cortexlog.jsonl lib/.cortexlog.jsonl lib/mine")
    assert state(repo, "lib/mine") == before
    do(repo, "git add -A; git commit -qm Journals; echo y >>lib/mine; git rm -q --cached a.py")
    assert state(repo, "lib/mine") == before
    do(repo, "git add a.py; git sparse-checkout set elsewhere")
    assert state(repo, "lib/mine") == before


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_counts(repo, flag):
    before = state(repo)
    do(repo, f"git update-index {flag} a.py")
    assert state(repo) == before
    repo.write("a.py", "other\n")
    assert state(repo) != before


def test_it_writes_nothing_and_runs_nothing(repo):
    do(repo, f"{FILTER}; git config core.fsmonitor 'touch .git/ran'; echo eno >a.py; echo >c.py")
    files = sorted((repo.path / ".git").rglob("*"))
    index = (repo.path / ".git/index").read_bytes()
    state(repo)
    assert sorted((repo.path / ".git").rglob("*")) == files
    assert (repo.path / ".git/index").read_bytes() == index


def test_an_edit_inside_a_submodule_counts(repo):
    inner = Repo.init(repo.path / "inner")
    inner.commit("Start", files={"c.py": "one\n"})
    before = state(repo)
    do(repo, "git add inner; git commit -qm Nest")
    assert state(repo) == before
    inner.write("c.py", "other\n")
    assert state(repo) != before


def test_before_the_first_commit_and_outside_a_repository(tmp_path):
    assert read_work_state(".", "journal") is None
    new = Repo.init(tmp_path / "new", "--object-format=sha256")
    os.symlink("a.py", new.path / "link")
    unborn = read_work_state(str(new.path), "journal")
    do(new, "git add -A; git commit -qm Start")
    assert (unborn.commit, unborn.digest) == ("", state(new))
