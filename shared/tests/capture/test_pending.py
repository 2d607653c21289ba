"""The phases of a capture, and a real signal before each write that it makes."""

import itertools
import json
import signal

import pytest

from lorepipe.capture.binding import Binding
from lorepipe.capture.pending import TRANSITIONS, Pending
from lorepipe.errors import LorepipeError

RULE = "Uploads must never exceed 5 MB, because the gateway rejects larger bodies"
HOOK = ("cl-hook", "claude-code")
KILLER = """
import os, sys

def count(event, arguments):
    if event not in ("open", "os.rename", "os.remove"):
        return
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    path = str(arguments[0])
    if any(part in path for part in ("/pending", "/spool/", "EDITMSG")) and "lock" not in path[-4:]:
        with open(os.environ["KILL_TALLY"], "ab") as tally:
            tally.write(b".")
            is_due = tally.tell() == int(os.environ["KILL_AT"])
        if is_due:
            os.kill(os.getpid(), int(os.environ["KILL_WITH"]))

sys.addaudithook(count)
"""


@pytest.fixture
def rounds(repo, tmp_path, monkeypatch):
    """Yields a file's name and a rule for each step, until a round ends with no kill."""
    repo.commit("Begin", "README")
    assert repo.run("commitlore", "hooks", "install").status == 0
    (tmp_path / "killer").mkdir()
    (tmp_path / "killer/sitecustomize.py").write_text(KILLER)

    def each(number):
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "killer"))
        monkeypatch.setenv("KILL_WITH", str(int(number)))
        for step in itertools.count(1):
            tally = tmp_path / f"tally{step}"
            monkeypatch.setenv("KILL_TALLY", str(tally))
            monkeypatch.setenv("KILL_AT", str(step))
            yield f"uploads{step}.py", RULE.replace("5", str(step))
            if tally.stat().st_size < step:
                assert step > 4, "the tools were hardly interrupted"
                return

    return each


def assert_commit_keeps(repo, name, rule):
    repo.git("add", name)
    command = ("git", "commit", "--quiet", "--message", f"Add {name}")
    assert repo.run(*command).status == 0 or repo.run(*command).status == 0
    message = repo.git("log", "-1", "--format=%B")
    assert message.startswith(f"Add {name}\n")
    assert repo.git("status", "--porcelain") == ""
    listing = repo.run("commitlore", "pending", "--json")
    if listing.status:  # It finishes what a hook left undone, so the signal may be its own.
        listing = repo.run("commitlore", "pending", "--json")
    assert listing.status == 0
    waiting = [each for each in listing.of("capture") if rule in str(each["drafts"])]
    assert message.count(rule) + len(waiting) == 1, (name, message, waiting)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_a_killed_capture_keeps_its_draft(repo, rounds, tmp_path, number):
    talk, draft = str(tmp_path / "talk.txt"), str(tmp_path / "draft.json")
    for name, rule in rounds(number):
        repo.write(name, "MAX_UPLOAD = 1\n")
        repo.git("add", name)
        (tmp_path / "talk.txt").write_text(f"User: {rule}.\n")
        assert repo.run("cl-harvest", "--transcript", talk, "--out", draft).status == 0
        command = ("cl-capture", "--transcript", talk, "--draft", draft)
        assert repo.run(*command).status == 0 or repo.run(*command).status == 0
        assert_commit_keeps(repo, name, rule)


def test_a_killed_observation_keeps_what_it_heard(repo, rounds):
    assert repo.run("commitlore", "start").status == 0
    assert repo.run("commitlore", "auto", "on", "--local").status == 0
    for name, rule in rounds(signal.SIGKILL):
        repo.write(name, "MAX_UPLOAD = 1\n")
        edit = {"tool_name": "Write", "tool_input": {"file_path": str(repo.path / name)}}
        for event, fields in ("UserPromptSubmit", {"prompt": f"{rule}."}), ("PostToolUse", edit):
            common = {"session_id": name, "cwd": str(repo.path), "hook_event_name": event}
            payload = json.dumps(common | fields)
            assert any(repo.run(*HOOK, stdin=payload).status == 0 for _ in range(2))
        assert_commit_keeps(repo, name, rule)


def test_a_capture_takes_only_the_steps_that_its_phase_allows():
    pending = Pending(binding=Binding(None, {}))
    with pytest.raises(LorepipeError, match="already prepared"):
        pending.advance("stage")
    steps = ("fail", "pass", "stage", "apply", "suggest", "accept", "apply", "commit")
    assert [pending.advance(step).phase for step in steps][-1] == "consumed"
    for step in TRANSITIONS:
        with pytest.raises(LorepipeError, match="already consumed"):
            pending.advance(step)
