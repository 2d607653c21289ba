"""What a person at a terminal is told."""

import os
import pty
import subprocess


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
