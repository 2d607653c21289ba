"""Completion, tried in the real shells. `nox -s shells` brings zsh and fish."""

import os
import pty
import re
import select
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from lorepipe.cli.completion import walk_commands
from lorepipe_tools.completion import programs
from lorepipe_tools.verbs import VERBS
from testing.shell import run

# What is typed, and what Tab adds to it.
CASES = {
    "commitlore gua": "rd",
    "commitlore -C sub --json rule": "d-out",
    "commitlore --db log hando": "ff",
    "commitlore help squ": "ash-preserve",
    "commitlore completion z": "sh",
    "commitlore guard --prop": "osal",
    "commitlore limits ses": "sion.py",
    "commitlore context a.py --all ses": "sion.py",
    "commitlore checkpoint --dec": "ision",
    "commitlore journal trace --outcome conf": "irmed",
    "commitlore start --k": "eep",
    "cl-journal --db list check": "point",
    "cl-report --format sa": "rif",
    "cl-report --format=sa": "rif",
    "cl-report --format=html --o": "ut",
    "cl-guard --no-st": "din",
    "cl-guard --diff ses": "sion.py",
    "cl-guard --proposal ses": "",
    "cl-guard --range main..to": "pic",
    "cl-validate --conserve main to": "pic",
    "cl-context --key Rul": "ed-out",
    "cl-context -C s": "ub/",
    "cl-capture --commit main pre": "pare",
    "cl-capture verify pre": "",
    "cl-log --oneline to": "pic",
    "cl-log main -- ses": "sion.py",
    "cl-sync ups": "tream",
    "cl-hook cla": "ude-code",
    "cl-index ses": "",
}
START = {
    "bash": (["bash", "--norc", "-i"], ""),
    "zsh": (["zsh", "-f", "-i"], "bindkey -e; autoload -Uz compinit; compinit -u -D; "),
}


def press_tab(shell, script, lines, folder):
    """Each line as it stands after Tab, which Ctrl-A then turns into an echo."""
    command, preparation = START[shell]
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    env = os.environ | {"TERM": "dumb"}

    def answer(keys):
        os.write(keyboard, keys.encode())
        screen = b""
        while not (said := re.search(rb"GOT (.*)\r\n", screen)):
            assert select.select([keyboard], [], [], 60)[0], screen
            screen += os.read(keyboard, 4096)
        return said[1].decode()

    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams) as child:
        try:
            answer(f"{preparation}source {script}; echo G''OT ready\n")
            # The x keeps zsh from taking back the slash that it put after a folder.
            return [answer(f"{line}\tx\x01echo G''OT \n")[:-1].strip() for line in lines]
        finally:
            child.kill()
            os.close(keyboard)
            os.close(terminal)


def ask_fish(script, lines, folder):
    each = "for line in $argv[2..]; complete -C $line; echo ---; end"
    command = ("fish", "--no-config", "-c", f"source $argv[1]; {each}", script, *lines)
    result = run(*command, cwd=folder)
    assert result.stderr == ""
    for line, answer in zip(lines, result.stdout.split("---\n")[:-1], strict=True):
        start, _, typed = line.rpartition(" ")
        offers = {row.partition("\t")[0] for row in answer.splitlines() if row.startswith(typed)}
        yield f"{start} {' or '.join(offers) or typed}"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_completes(shell, repo, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    repo.record("r-first1", "session.py")
    (repo.path / "sub").mkdir()
    repo.git("branch", "topic")
    repo.git("branch", "$(touch${IFS}ran)")
    repo.git("remote", "add", "upstream", ".")
    script = tmp_path / "script"
    script.write_text(run("commitlore", "completion", shell).stdout)

    if shell == "fish":
        completed = list(ask_fish(script, list(CASES), repo.path))
    else:
        completed = press_tab(shell, script, CASES, repo.path)

    assert dict(zip(CASES, completed, strict=True)) == {k: k + v for k, v in CASES.items()}
    assert not (repo.path / "ran").exists()


def test_every_program_and_verb_is_covered():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    covered = {place for place, _ in walk_commands(programs())}
    assert covered >= {*project["scripts"], *(f"commitlore {verb}" for verb in VERBS)}


def test_another_shell_is_refused_with_the_choices():
    result = run("commitlore", "completion", "tcsh")
    assert (result.status, result.stdout) == (2, "")
    assert "zsh" in result.stderr
