"""Repositories that are shallow, partial, bare, or in git's newer formats."""

import subprocess

import pytest

from testing.repo import Repo, git_version

BODY = "".join(f"line {number} of a file that git can recognise\n" for number in range(20))


def ask_for_notes(clone):
    """Run the command that the gap gives."""
    [gap] = (g for g in clone.run("cl-context").of("gap") if g["reason"] == "notes-unfetched")
    assert clone.sh(gap["detail"].partition("; run ")[2]).status == 0


@pytest.mark.parametrize("remote_has_notes", [True, False])
def test_a_fresh_clone_is_incomplete_until_it_asks_for_notes(repo, tmp_path, remote_has_notes):
    repo.record("r-first1")
    if remote_has_notes:
        repo.note("Warn: careful\nRecord-Id: r-noted1\n")
    clone = repo.clone(tmp_path / "clone")
    ask_for_notes(clone)
    result = clone.run("cl-context")
    assert (result.status, result.refs) == (0, repo.run("cl-context").refs)


def test_a_clone_with_no_sign_of_the_protocol_is_complete(repo, tmp_path):
    repo.commit("Decide\n\nConstraint: a dialect has no notes\n")
    assert repo.clone(tmp_path / "clone").run("cl-context").status == 0


def test_fetched_notes_merge_with_ours_by_record(repo, tmp_path):
    def note(*names):
        return "\n".join(f"Warn: {name}\nRecord-Id: r-{name}\n" for name in names)

    repo.record("r-first1")
    repo.note(note("theydrop", "wedrop"))
    clone = repo.clone(tmp_path / "clone")
    ask_for_notes(clone)
    clone.git("update-ref", "refs/notes/commitlore", "refs/notes/remotes/origin/commitlore")
    clone.note(note("theydrop", "ourown"))
    repo.note(note("wedrop", "theirs"))
    clone.git("fetch")
    assert sorted(clone.run("cl-context").refs) == ["r-first1", "r-ourown", "r-theirs"]


def test_a_shallow_clone_is_a_gap_until_it_is_deepened(repo, tmp_path):
    repo.record("r-first1", "a")
    repo.record("r-second", "b", says="Follows: r-first1")
    clone = repo.clone(tmp_path / "clone", "--depth=1")
    ask_for_notes(clone)
    result = clone.run("cl-context", "a")
    assert (result.status, result.refs, result.gaps) == (3, [], ["shallow-clone"])
    assert clone.run("cl-stale").of("violation") == []
    clone.git("fetch", "--unshallow")
    result = clone.run("cl-context", "a")
    assert (result.status, result.refs) == (0, ["r-first1"])


@pytest.mark.parametrize("leave_out", ["blob:none", "tree:0"])
def test_a_partial_clone_is_a_gap_and_fetches_nothing(repo, tmp_path, leave_out):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.record("r-first1", files={"a.py": BODY})
    repo.note("Warn: careful\nRecord-Id: r-noted1\n")
    repo.git("mv", "a.py", "b.py")
    repo.commit("Rename and edit", "b.py")
    clone = repo.clone(tmp_path / "clone", f"--filter={leave_out}")
    ask_for_notes(clone)
    objects = clone.git("count-objects", "-v")
    result = clone.run("cl-context")
    assert (result.status, result.refs, set(result.gaps)) == (3, ["r-first1"], {"partial-clone"})
    assert clone.git("count-objects", "-v") == objects
    if git_version() < (2, 36):
        pytest.skip("this git has no fetch --refetch")
    assert clone.sh(result.of("gap")[0]["detail"].partition("; run ")[2]).status == 0
    result = clone.run("cl-context", "b.py")
    assert (result.status, sorted(result.refs)) == (0, ["r-first1", "r-noted1"])


def test_a_bare_repository_answers(repo, tmp_path):
    repo.record("r-first1", "src/a.py")
    assert repo.clone(tmp_path / "bare", "--bare").run("cl-context", "src").refs == ["r-first1"]


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_newer_formats(tmp_path, option):
    if subprocess.run(["git", "init", option, tmp_path / "probe"], capture_output=True).returncode:
        pytest.skip(f"this git has no {option}")
    repo = Repo.init(tmp_path / "repo", option)
    sha = repo.record("r-first1", "a.py", says="Ruled-out: Redis | no new services\nBlast: system")
    repo.note("Warn: careful\nRecord-Id: r-noted1\n")
    repo.move("a.py", "b.py")
    assert [record["sha"] for record in repo.run("cl-context", "b.py").of("record")] == [sha, sha]
    assert repo.sh("git log | cl-parse | cl-guard --proposal 'Add Redis'").status == 1
    assert repo.run("cl-gate").status == 1
    assert repo.run("cl-validate", "--commit", sha).status == 0
