"""The doctor, with git, the index and trust. `test_hook_checks.py` has the hosts."""

import sqlite3
from functools import partial

import pytest

from lorepipe.doctor.checks import EXAMINATIONS
from lorepipe.git.repository import Repository


def examine(repo, name):
    """One examination alone, which spares starting a server."""
    return [finding.check for finding in EXAMINATIONS[name](Repository(str(repo.path)))]


def doctor(repo, *flags):
    result = repo.run("cl-doctor", *flags)
    return result, {check["name"]: check for check in result.of("check")}


def tamper(repo, statement):
    repo.run("cl-index")
    [path] = (repo.path / ".git" / "lorepipe").glob("index-*.sqlite")
    database = sqlite3.connect(path, isolation_level=None)
    assert database.execute(statement).rowcount
    database.close()


def install_hooks(repo):
    assert repo.run("commitlore", "hooks", "install").status == 0
    return repo.path / ".git" / "hooks" / "commit-msg"


def test_outside_a_repository_it_cannot_run(tmp_path, repo):
    assert repo.run("cl-doctor", "-C", str(tmp_path)).status == 2


def test_fix_mends_what_is_safe_and_nothing_else(repo, tmp_path):
    repo.record("r-origin", "a.py")
    repo.note("Warn: kept in a note\n")
    clone = repo.clone(tmp_path / "clone")
    clone.git("config", "--add", "remote.origin.fetch", "refs/notes/*:refs/notes/*")
    tamper(clone, "DELETE FROM declarations")
    result, checks = doctor(clone)
    assert result.status == 1
    assert checks["index"]["status"] == checks["git-hook:commit-msg"]["status"] == "fail"
    assert all(c["fix"] for c in checks.values() if c["status"] in ("fail", "warn"))

    result, checks = doctor(clone, "--fix")
    assert result.status == 0
    assert len(checks) == len(result.of("check"))
    assert checks["index"]["status"] == checks["git-hook:commit-msg"]["status"] == "pass"
    assert checks["trusted-author"]["status"] == "warn"
    assert "refs/notes/*" not in clone.git("config", "--get-all", "remote.origin.fetch")
    assert not clone.git("for-each-ref", "refs/notes")

    for name in ("notes", "trusted-author"):
        clone.sh(checks[name]["fix"])
        assert examine(clone, name)[0].status == "pass"


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM declarations WHERE source = 'note'",
        "DELETE FROM handles",
        "DELETE FROM rulings",
        "UPDATE declarations SET body = CAST(replace(body, 'slow', 'fast') AS BLOB)",
    ],
)
def test_an_index_that_differs_from_git_is_caught(repo, statement):
    repo.record("r-ruling", "a.py", says="Ruled-out: polling | too slow")
    repo.note("Warn: kept in a note\n")
    assert examine(repo, "index")[0].status == "pass"
    tamper(repo, statement)
    [check] = examine(repo, "index")
    assert check.status == "fail"
    repo.sh(check.fix)
    assert examine(repo, "index")[0].status == "pass"


def test_the_sample_of_a_long_history_reaches_its_old_commits(repo):
    repo.grow(3000, record_every=1)
    assert "1,000 of 3,000" in examine(repo, "index")[0].detail
    tamper(repo, "DELETE FROM declarations WHERE number < 20")
    assert examine(repo, "index")[0].status == "fail"


def test_a_shallow_clone_is_named_with_its_mend(repo, tmp_path):
    repo.record("r-oldest", "a.py")
    repo.record("r-newest", "b.py")
    clone = repo.clone(tmp_path / "clone", "--depth=1")
    [check] = examine(clone, "history")
    assert (check.status, examine(clone, "index")[0].status) == ("warn", "pass")
    clone.sh(check.fix)
    assert examine(clone, "history")[0].status == "pass"


def test_a_partial_clone_is_a_gap_and_no_fault_of_the_index(repo, tmp_path):
    for name in "abc":
        repo.record(f"r-part{name}{name}", f"{name}/file.py")
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", "--filter=tree:0")
    assert examine(clone, "history")[0].status == "warn"
    clone.git("log", "--stat")  # Fetches the trees that the index was built without.
    assert examine(clone, "index")[0].status == "pass"


@pytest.mark.parametrize(
    ("line", "fault"),
    [("exit 0", "lets a wrong record through"), ("exit 1", "refuses an ordinary message")],
)
def test_a_hook_is_judged_by_what_it_does(repo, line, fault):
    hook = install_hooks(repo)
    hook.write_text(hook.read_text().replace("\nname=", f"\n{line}\nname=", 1))
    check, *_ = examine(repo, "git-hooks")
    assert check.status == "fail"
    assert fault in check.detail
    repo.sh(check.fix)
    assert examine(repo, "git-hooks")[0].status == "pass"


def test_a_staged_change_that_the_guard_blocks_is_no_fault_of_the_hook(repo):
    install_hooks(repo)
    repo.record("r-queue1", "a.py", says="Ruled-out: celery | it lost tasks")
    repo.git("config", "commitlore.guard", "block")
    repo.write("jobs.py", "import celery\n")
    repo.git("add", "jobs.py")
    assert repo.run("git", "commit", "--message=Queue").status == 1
    assert examine(repo, "git-hooks")[0].status == "pass"


def test_a_hook_that_git_no_longer_looks_at_fails(repo, tmp_path):
    install_hooks(repo)
    repo.git("config", "core.hooksPath", str(tmp_path / "elsewhere"))
    assert examine(repo, "git-hooks")[0].status == "fail"


@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
def test_the_users_own_hook_is_not_run(repo, folder):
    repo.write(f"{folder}/commit-msg", "#!/bin/sh\ntouch ran\n")
    (repo.path / folder / "commit-msg").chmod(0o755)
    repo.git("config", "core.hooksPath", folder)
    install_hooks(repo)
    check, *_ = examine(repo, "git-hooks")
    assert check.status == "pass"
    assert "were not run" in check.detail
    assert not (repo.path / "ran").exists()


def test_signature_mode_is_tried_on_a_real_signature(repo, tmp_path):
    key, allowed = tmp_path / "key", tmp_path / "allowed"
    repo.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
    allowed.write_text(f"ada@example.com {key.with_suffix('.pub').read_text()}")
    repo.git("config", "gpg.format", "ssh")
    repo.git("config", "user.signingKey", str(key))
    repo.git("commit", "--allow-empty", "--gpg-sign", "--message=Signed")
    assert examine(repo, "signatures")[0].status == "skip"

    repo.git("config", "commitlore.requireSignedDirective", "true")
    repo.sh(examine(repo, "signatures")[0].fix.replace("FILE", str(allowed)))
    [check] = examine(repo, "signatures")
    assert check.status == "fail"
    repo.sh(check.fix.replace("FINGERPRINT", repo.git("log", "-1", "--format=%GF")))
    assert examine(repo, "signatures")[0].status == "pass"


def test_a_bare_repository_fails_no_check(repo, tmp_path):
    repo.record("r-origin", "a.py")
    result, checks = doctor(repo.clone(tmp_path / "bare", "--bare"), "--fix")
    assert (result.status, checks["git-hooks"]["status"]) == (0, "skip")
    assert not (tmp_path / "bare/hooks/commit-msg").exists()


def test_sqlite_without_full_text_search_fails(repo, monkeypatch):
    class WithoutFts(sqlite3.Connection):
        def execute(self, sql, *values):
            return super().execute(sql.replace("fts5", "absent"), *values)

    assert examine(repo, "sqlite")[0].status == "pass"
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=WithoutFts))
    assert examine(repo, "sqlite")[0].status == "fail"


@pytest.mark.parametrize(("version", "status"), [("2.33.8", "fail"), ("2.34.1.windows.1", "pass")])
def test_a_git_older_than_any_that_is_tested_fails(repo, monkeypatch, version, status):
    monkeypatch.setattr("lorepipe.doctor.checks.read_version", lambda git: version)
    assert examine(repo, "git")[0].status == status


@pytest.mark.parametrize("place", [".githooks", ".husky/_", ""])
def test_fix_writes_no_hook_into_the_work_tree(repo, place):
    repo.write(".husky/_/h", "")
    repo.git("config", "core.hooksPath", place)
    findings = list(EXAMINATIONS["git-hooks"](Repository(str(repo.path))))
    assert findings[0].check.status == "fail" and findings[0].check.fix
    assert not any(finding.remedy for finding in findings)
