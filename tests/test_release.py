"""Both promises, held against a release that was upgraded in place. `nox -s release` runs them."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from testing import release
from testing.hosts import Agent
from testing.repo import Repo
from testing.writers import RULE

PROJECT = Path(__file__).parents[1]
USED = Path(os.environ.get("LOREPIPE_RELEASE", ""))
pytestmark = pytest.mark.skipif(not USED.name, reason="run by `nox -s release`")


@pytest.fixture
def repo():
    """The release's repository, at the path that its settings name. Changes to it are undone."""
    shutil.copytree(USED / "repo", USED / "unchanged", symlinks=True)
    yield Repo(USED / "repo")
    shutil.rmtree(USED / "repo")
    (USED / "unchanged").rename(USED / "repo")


def test_all_that_was_offered_still_is():
    before = set(json.loads((USED / "offers.json").read_text()))
    now = release.list_offers(PROJECT / "schemas")
    assert {"cl-guard --staged", "wire.Record.ref", "MCP commitlore_query.kind"} <= before
    is_optional_now = {offer for offer in before if offer.startswith("MCP") and "requires" in offer}
    assert before - now - is_optional_now == set()
    assert {offer for offer in now - before if is_new_demand(offer, before)} == set()


def is_new_demand(offer, before):
    place, requires, _ = offer.partition(" requires ")
    return requires and any(old == place or old.startswith(f"{place}.") for old in before)


def test_trailers_and_notes_are_read(repo):
    assert repo.run("cl-context", "session.py").refs == ["r-ruling"]
    assert repo.run("cl-context", "tax.py").refs == ["r-noted1"]
    assert repo.run("cl-search", "--no-semantic", "percents").refs == ["r-noted1"]


def test_the_waiting_capture_reaches_its_commit(repo):
    repo.git("commit", "--message", "Throttle")
    assert RULE.format("mail") in " ".join(repo.git("log", "-1", "--format=%B").split())


def test_the_git_hooks_refuse_and_carry(repo):
    refused = repo.run("git", "commit", "--message", "Try\n\nBlast: huge")
    assert refused.status == 1 and "huge" in refused.stderr
    repo.git("reset", "--hard")
    repo.git("switch", "--create", "topic")
    repo.record("r-topic1", "topic.py")
    repo.git("switch", "main")
    repo.git("merge", "--squash", "topic")
    repo.git("commit", "--message", "Squash")
    repo.git("commit", "--amend", "--message", "Squash the topic")
    assert repo.run("cl-context", "topic.py").refs == ["r-topic1"]


@pytest.mark.parametrize(
    ("settings", "event", "tool", "arguments"),
    [
        (".claude/settings*.json", "PreToolUse", "Read", {"file_path": "session.py"}),
        (".codex/hooks.json", "PreToolUse", "Bash", {"command": "cat session.py"}),
        (".gemini/settings.json", "AfterTool", "read_file", {"file_path": "session.py"}),
    ],
)
def test_the_command_in_a_hosts_settings_delivers(repo, settings, event, tool, arguments):
    [path] = repo.path.glob(settings)
    command = json.loads(path.read_text())["hooks"][event][0]["hooks"][0]["command"]
    payload = {"hook_event_name": event, "tool_name": tool, "tool_input": arguments}
    stdin = json.dumps(payload | {"session_id": "two", "cwd": str(repo.path)})
    assert "Redis for sessions" in repo.sh(command, stdin=stdin).stdout


def test_the_server_in_a_hosts_settings_starts(repo):
    server = tomllib.loads((repo.path / ".codex/config.toml").read_text())["mcp_servers"]
    command = [server["commitlore"]["command"], *server["commitlore"].get("args", [])]
    ping = json.dumps({"jsonrpc": "2.0", "id": 7, "method": "ping"})
    assert repo.run(*command, stdin=f"{ping}\n").lines[0]["id"] == 7


def test_the_spool_is_kept_and_goes_on(repo):
    Agent(repo).send("UserPromptSubmit", prompt="Go on.")
    [tiers] = repo.run("commitlore", "status", "--json").of("tiers")
    assert (tiers["conversations"], tiers["turns"]) == (1, 2)


def test_the_journal_hands_over(repo):
    handoff = repo.run("commitlore", "handoff").stdout
    assert "Ship sessions" in handoff and "Sign them" in handoff and "1 trace" in handoff


def test_the_doctor_finds_no_fault(repo):
    checks = repo.run("cl-doctor").of("check")
    assert checks
    assert [check for check in checks if check["status"] == "fail"] == []


def test_removal_leaves_nothing_of_the_set_up(repo):
    assert repo.run("cl-init", "--remove", "--yes").status == 0
    folders = (".git/hooks", ".claude", ".codex", ".gemini", ".cursor")
    files = [path for folder in folders for path in (repo.path / folder).glob("*")]
    assert [path for path in files if path.is_file() and b"cl-hook" in path.read_bytes()] == []
