import os
import shutil
from pathlib import Path

import pytest

from lorepipe_tools.verbs import VERBS
from testing.shell import run

RULING = "Ruled-out: Redis for sessions | no one runs it"


@pytest.fixture
def decided(repo):
    repo.record("r-limit1", "a.py", says="Limit: stays small")
    repo.record("r-ruled1", "a.py", says=RULING)
    repo.record("r-warn01", "a.py", says="Warn: order matters")
    return repo


@pytest.mark.parametrize(
    ("verb", "ref"), [("limits", "r-limit1"), ("ruled-out", "r-ruled1"), ("warnings", "r-warn01")]
)
def test_a_key_verb_selects_its_records(decided, verb, ref):
    assert decided.run("commitlore", verb, "--json", "a.py").refs == [ref]


def test_output_is_text_even_in_a_pipe(decided):
    result = decided.run("commitlore", "limits", "a.py")
    assert result.status == 0
    assert "  Limit: stays small\n" in result.stdout


def test_common_options_come_before_the_verb_and_directories_accumulate(decided):
    result = run("commitlore", "-C", "/", "--json", "-C", str(decided.path)[1:], "context", "a.py")
    assert result.stdout == decided.run("cl-context", "a.py").stdout
    assert len(result.refs) == 3


def test_stdin_is_left_alone_and_the_exit_code_is_the_tools(decided):
    proposal = "Use Redis for sessions"
    result = decided.run("commitlore", "guard", "--proposal", proposal, stdin="not a stream\n")
    assert result.status == 1
    assert "r-ruled1" in result.stdout


@pytest.mark.parametrize("arguments", [[], ["help"], ["help", "help"], ["-C", ".", "help"]])
def test_help_fits_one_screen_and_points_to_the_rest(arguments):
    result = run("commitlore", *arguments)
    rows = result.stdout.splitlines()
    assert result.status == 0
    assert len(rows) < 24 and max(map(len, rows)) <= 80
    assert "\n  guard " in result.stdout and "\n  parse " not in result.stdout
    assert "help --all" in rows[-1]


@pytest.mark.parametrize("arguments", [["help", "--all"], ["help", "-a"], ["--help", "--all"]])
def test_help_lists_every_verb_when_asked(arguments):
    result = run("commitlore", *arguments)
    assert result.status == 0
    assert all(f"\n  {verb} " in result.stdout for verb in VERBS)


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(verb):
    result = run("commitlore", "help", verb)
    assert result.status == 0
    assert result.stdout.startswith(f"usage: commitlore {verb} ")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["gaurd", "--staged"], "did you mean 'guard'?"),
        (["help", "limts"], "did you mean 'limits'?"),
        (["uninstall"], "did you mean 'init --remove'?"),
        (["zzz"], "`commitlore help` lists them"),
        (["-C"], "expected one argument"),
    ],
)
def test_a_mistake_gets_one_sentence(arguments, advice):
    result = run("commitlore", *arguments)
    [sentence] = result.stderr.splitlines()
    assert (result.status, result.stdout) == (2, "")
    assert advice in sentence


def test_an_unknown_verb_is_an_error_line_under_json():
    assert "'zzz'" in run("commitlore", "--json", "zzz").of("error")[0]["message"]


def test_the_demo_runs_off_path_sealed_from_the_user_and_cleans_up(repo, home, tmp_path):
    hook = home / "hooks" / "pre-commit"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    repo.git("config", "--global", "core.hooksPath", str(hook.parent))
    scratch, only_git = tmp_path / "scratch", tmp_path / "bin"
    scratch.mkdir()
    only_git.mkdir()
    for program in ("git", "sh"):
        (only_git / program).symlink_to(Path(shutil.which(program)).resolve())
    env = {"PATH": str(only_git), "TMPDIR": str(scratch), "GIT_DIR": str(repo.path / ".git")}

    result = repo.run(shutil.which("commitlore"), "demo", env=os.environ | env)

    assert (result.status, result.stderr) == (0, "")
    last_scene = result.stdout.rpartition("$ git log | cl-parse | cl-guard")[2]
    assert "r-cookie01" in last_scene
    assert "[exit 1]" in last_scene
    assert not list(scratch.iterdir())
    assert repo.git("rev-list", "--all") == ""


def test_the_journals_file_may_be_named_before_the_verb(repo):
    repo.run("commitlore", "--db", "work.jsonl", "add", "first")
    repo.run("commitlore", "--db=work.jsonl", "add", "second")
    assert len((repo.path / "work.jsonl").read_text().splitlines()) == 2


def test_version_is_a_verb_as_in_git():
    assert run("commitlore", "version").stdout == run("commitlore", "--version").stdout


def test_a_key_verb_has_help_of_its_own():
    assert "\n  commitlore warnings src/auth\n" in run("commitlore", "help", "warnings").stdout


def test_drafts_piped_as_text_are_told_the_flag(repo):
    (repo.path / "chat.txt").write_text("user: We ruled out Redis because nobody runs it.\n")
    text = repo.run("commitlore", "harvest", "--transcript", "chat.txt").stdout
    result = repo.run("commitlore", "capture", "--transcript", "chat.txt", stdin=text)
    assert result.status == 2
    assert "give --json" in result.stderr


def test_records_piped_as_text_are_told_the_flag(decided):
    result = decided.run("cl-gate", stdin=decided.run("commitlore", "context").stdout)
    assert result.status == 2
    assert "give --json" in result.stderr
