"""What every tool does with its arguments, its output and a terminal."""

import contextlib
import os
import pty
import subprocess

import pytest

from lorepipe import wire
from lorepipe.cli.tool import Output


@pytest.mark.parametrize("form", ["--json", "--text"])
def test_a_closed_pipe_is_quiet(repo, form):
    repo.record("r-stored1", "a.py")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        command = ["cl-context", form]
        done = subprocess.run(command, cwd=repo.path, stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def on_terminal(repo, *command):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(command, cwd=repo.path, stdout=theirs), open(ours, "rb", 0) as screen:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


def test_a_terminal_gets_coloured_text_unless_told_otherwise(repo, monkeypatch):
    repo.record("r-stored1", "a.py")
    assert "Limit:\x1b[0m stays small" in on_terminal(repo, "cl-context")
    assert on_terminal(repo, "cl-context", "--json").startswith('{"type":"begin"')
    monkeypatch.setenv("NO_COLOR", "1")
    assert "  Limit: stays small" in on_terminal(repo, "cl-context")


def test_a_flag_may_stand_between_paths(repo):
    repo.record("r-first01", "a")
    repo.record("r-second1", "b")
    assert repo.run("cl-context", "a", "--all", "b").refs == ["r-second1", "r-first01"]


def test_a_closed_stdout_is_one_sentence(repo):
    result = repo.sh("cl-context >&-")
    assert (result.status, result.stderr.count("\n")) == (2, 1)


def test_each_of_many_gaps_is_forwarded_once_without_comparing_it_to_the_rest(capfd):
    class Unequal(wire.Gap):
        def __eq__(self, other):
            raise AssertionError("comparing each gap with the earlier ones takes quadratic time")

    out = Output("cl-test", as_text=False)
    out.write_all(Unequal("unread", f"file {n % 50}") for n in range(100))
    assert len(capfd.readouterr().out.splitlines()) == len(out.diagnostics) + 1 == 51


def at_terminal(repo, *command, typed=b""):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    status = subprocess.run(command, cwd=repo.path, timeout=60, **streams).returncode
    screen = b""
    os.write(terminal, b"\0")
    while not screen.endswith(b"\0"):
        screen += os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    return status, screen.decode()


def test_init_lists_each_change_once(repo):
    status, screen = at_terminal(repo, "cl-init", "--no-hosts", typed=b"y\n")
    assert status == 0
    assert screen.count(".git/hooks/commit-msg") == 1
    assert f"made {screen.count('would ')} changes" in screen


def test_parse_does_not_wait_for_a_log_to_be_typed(repo):
    status, screen = at_terminal(repo, "cl-parse")
    assert status == 2
    assert "git log | cl-parse" in screen
