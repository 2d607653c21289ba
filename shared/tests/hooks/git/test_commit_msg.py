"""The commit-msg hook, through real commits."""

import os
import re
import shutil
import sys

import pytest

from lorepipe.setup import hook_scripts
from lorepipe.setup.hook_scripts import HOOKS

TOKEN = "ghp_" + "q7Rk2" * 7 + "Z"
WRONG = "Change it\n\nBlast: enormous\nRecord-Id: r-wrong1\n"
RIGHT = "Change it\n\nLimit: one writer\nRecord-Id: r-right1\n"


@pytest.fixture
def repo(repo):
    repo.commit("Start", "a.py")
    assert repo.run("commitlore", "hooks", "install").status == 0
    return repo


def commit(repo, message, *options, **environment):
    command = ("git", "commit", "--quiet", "--allow-empty", "--file=-", *options)
    return repo.run(*command, stdin=message, env=os.environ | environment)


def editor(tmp_path, script):
    path = tmp_path / "editor"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return os.environ | {"GIT_EDITOR": str(path)}


def point_at(repo, tool):
    (repo.path / ".git/hooks/commit-msg").write_bytes(
        hook_scripts.build_script(HOOKS[0], str(tool))
    )


@pytest.fixture
def system_path(tmp_path):
    """What a GUI has: git and the standard tools, and none of ours."""
    folder = tmp_path / "system"
    folder.mkdir()
    for name in ("git", "grep"):
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


@pytest.mark.parametrize(
    "message",
    [
        "fix: x",
        "Explain\n\n```\nBlast: enormous\n```\n\nThat was an example.\n",
        "Pair\n\nsigned-off-by: A <a@b.c>\nCO-AUTHORED-BY: B <b@c.d>\nClaude-Session: 12\n",
        f"Revert\n\nThis reverts commit {'3f9a' * 10}.\n",
        b"Caf\xe9: na\xefve\r\n",
        RIGHT,
    ],
)
def test_an_ordinary_message_passes_in_silence(repo, message):
    repo.write("a.py", "changed\n")
    result = commit(repo, message, "--all")
    assert (result.status, result.stdout) == (0, "")
    assert "lorepipe" not in result.stderr


def test_a_refusal_says_how_to_fix_it_and_its_command_brings_the_message_back(repo, tmp_path):
    before = repo.head
    result = commit(repo, WRONG)
    assert (result.status, repo.head) == (1, before)
    assert "line 3" in result.stderr
    assert "module" in result.stderr
    again = result.stderr.splitlines()[-1] + " --allow-empty"
    fixing = editor(tmp_path, 'sed s/enormous/local/ "$1" >"$1.new" && mv "$1.new" "$1"')
    assert repo.sh(again, env=fixing).status == 0
    assert "Blast: local\nRecord-Id: r-wrong1" in repo.git("log", "-1", "--format=%B")


def test_only_what_git_will_store_is_checked(repo, tmp_path):
    repo.git("config", "core.commentChar", ";")
    repo.write("a.py", f"\nBlast: enormous\ntoken = {TOKEN}\n")
    write = editor(tmp_path, 'printf "Edit\\n; Undo: no\\n" | cat - "$1" >m && mv m "$1"')
    result = repo.run("git", "commit", "--quiet", "--all", "--verbose", env=write)
    assert (result.status, result.stderr) == (0, "")


def test_the_author_is_told_what_git_takes_for_prose(repo):
    result = commit(repo, "Change\n\nLimit: one writer\n\nCo-authored-by: B <b@c.d>\n")
    assert result.status == 0
    assert "prose" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        TOKEN,
        f"# {TOKEN}",
        "AKIA" + "Q7RK2ZP4" * 2,
        "xoxb-" + "1234567abc",
        "-----BEGIN RSA PRIVATE" + " KEY-----",
        "https://ada:" + "s3cr3tpw@db.internal/x",
        "password=" + "h4nter2abc",
    ],
)
def test_a_secret_is_refused_and_not_echoed(repo, text):
    result = commit(repo, f"Connect\n\n{text}\n")
    assert result.status == 1
    assert "secret" in result.stderr
    assert text[-9:] not in result.stderr


@pytest.mark.parametrize(
    ("options", "verbose", "is_stored"),
    [
        ([], "false", True),
        (["--edit"], "false", True),
        ([], "true", False),
        (["--edit", "--verbose"], "false", False),
        (["--edit", "--cleanup=scissors"], "false", False),
    ],
)
def test_text_under_scissors_is_checked_if_git_stores_it(repo, options, verbose, is_stored):
    repo.git("config", "commit.verbose", verbose)
    repo.write("a.py", "changed\n")
    message = f"Connect\n\n# {'-' * 24} >8 {'-' * 24}\n{TOKEN}\n"
    result = commit(repo, message, "--all", *options, GIT_EDITOR="true")
    assert result.status == int(is_stored)
    assert ("line 4" in result.stderr) == is_stored
    commit(repo, message, "--all", "--no-verify", *options, GIT_EDITOR="true")
    assert (TOKEN in repo.git("log", "--format=%B")) == is_stored


def test_an_oversized_message_is_refused_only_for_a_secret(repo):
    log = "Paste\n\n" + "step: fine\n" * 100_000
    result = commit(repo, log)
    assert result.status == 0
    assert "1 MiB" in result.stderr
    assert "line 100003" in commit(repo, log + TOKEN).stderr


def test_an_amend_keeps_its_id_in_silence_but_a_new_commit_is_warned(repo):
    repo.write("a.py", "changed\n")
    commit(repo, RIGHT, "--all", GIT_AUTHOR_DATE="1767225600 +0100")
    result = commit(repo, RIGHT.replace("one", "a single"), "--amend")
    assert (result.status, result.stderr) == (0, "")
    result = commit(repo, RIGHT)
    assert result.status == 0
    assert "redeclared-id" in result.stderr


def test_a_dangling_id_is_refused_but_a_gap_is_not(repo, tmp_path):
    follows = "Go on\n\nLimit: two writers\nFollows: r-absent\n"
    assert commit(repo, follows).status == 1
    repo.commit("More")
    shallow = repo.clone(tmp_path / "shallow", "--depth=1")
    shallow.run("commitlore", "hooks", "install")
    result = commit(shallow, follows)
    assert result.status == 0
    assert "was not checked" in result.stderr


def test_unreadable_history_lets_no_secret_through(repo):
    lost = repo.head
    repo.commit("More")
    (repo.path / ".git/objects" / lost[:2] / lost[2:]).unlink()
    repo.write("message", f"Use {TOKEN}\n\nLimit: one\nRecord-Id: r-right1\n")
    assert repo.run("cl-hook", "git", "commit-msg", "message").status == 1


@pytest.mark.parametrize("words", [["post-nothing"], ["commit-msg"], ["commit-msg", "missing"]])
def test_our_own_failure_warns_and_lets_git_go_on(repo, words):
    result = repo.run("cl-hook", "git", *words)
    assert result.status == 0
    assert re.fullmatch(r"lorepipe: warning: .*\n", result.stderr)


def test_the_hook_needs_nothing_of_ours_on_path(repo, system_path):
    assert commit(repo, WRONG, PATH=system_path).status == 1


@pytest.mark.parametrize(
    "remains", [None, "#!/gone/bin/python\n", f"#!{sys.executable}\nraise SystemExit(1)\n"]
)
def test_a_broken_installation_falls_back_to_path_or_warns(repo, tmp_path, system_path, remains):
    tool = tmp_path / "cl-hook"
    if remains:
        tool.write_text(remains)
        tool.chmod(0o755)
    point_at(repo, tool)
    assert commit(repo, WRONG).status == 1
    result = commit(repo, WRONG, PATH=system_path)
    assert result.status == 0
    assert "commitlore hooks install" in result.stderr


def test_a_plain_message_starts_no_python(repo, system_path):
    point_at(repo, "/gone/cl-hook")
    assert commit(repo, "Tidy up\n\nNothing to decide.\n", PATH=system_path).stderr == ""


def test_the_repository_cannot_shadow_our_imports(repo):
    for name in ("json.py", "msgspec.py", "lorepipe/__init__.py", "lorepipe_tools/__init__.py"):
        repo.write(name, "open('imported', 'w')")
    assert commit(repo, WRONG).status == 1
    assert not (repo.path / "imported").exists()


def test_the_install_path_may_hold_anything(repo, tmp_path, system_path):
    tool = tmp_path / "it's 100% a \\ $HOME `path`" / "cl-hook"
    tool.parent.mkdir()
    tool.symlink_to(shutil.which("cl-hook"))
    point_at(repo, tool)
    assert commit(repo, WRONG, PATH=system_path).status == 1
    assert repo.run("commitlore", "hooks", "status").status == 0


def test_a_backport_may_name_an_id_that_its_branch_lacks(repo):
    repo.git("branch", "release")
    repo.record("r-first1", "b.py")
    repo.record("r-second", "a.py", says="Warn: keep this order\nFollows: r-first1")
    repo.git("switch", "--quiet", "release")
    repo.commit("Clash", "a.py")
    result = repo.sh("git cherry-pick main; git add a.py && git cherry-pick --continue")
    assert (result.status, "warning [dangling-ref]" in result.stderr) == (0, True)
    assert repo.sh("git commit --amend --no-edit").status == 0
    assert commit(repo, "Go on\n\nWarn: and this\nFollows: r-first1\n").status == 1


@pytest.mark.parametrize(("setting", "status"), [("off", 0), ("warn", 0), ("block", 1)])
def test_the_guard_meets_a_commit_that_revives_a_ruling(repo, setting, status):
    repo.record("r-ruling1", "a.py", says="Ruled-out: redis | one more service to run")
    repo.git("config", "commitlore.guard", setting)
    repo.write("a.py", "import redis\n")
    result = commit(repo, "Cache it\n", "--all")
    assert (result.status, "r-ruling1" in result.stderr) == (status, setting != "off")


def test_a_record_that_reaches_no_file_gets_a_warning_unless_it_amends_a_change(repo):
    date = {"GIT_AUTHOR_DATE": repo.git("log", "-1", "--format=%ad")}
    assert commit(repo, RIGHT, "--amend", **date).stderr == ""
    result = commit(repo, "Think\n\nLimit: one reader\n", **date)
    assert (result.status, "[no-paths] line 3" in result.stderr) == (0, True)
