"""What a release has stored opens whole in every later one.

`stored/1` holds files as the tools wrote them. Never edit one: a new format gets a new folder.
"""

import json
from base64 import b64decode
from pathlib import Path

import msgspec
import pytest

from lorepipe.capture.pending import open_store
from lorepipe.capture.spool import Spool
from lorepipe.journal.file import Journal
from lorepipe.setup.hook_scripts import CHAINED
from testing.faults import clock_at, forked
from testing.writers import RULE, do

SAMPLES = Path(__file__).parent / "stored/1"
WRITTEN_AT = 1_767_225_660


@pytest.fixture
def repo(repo):
    """The repository that the samples were written in, to the commit's id."""
    files = {"a.py": "RATE = 9\n", "AGENTS.md": "Mine.\n"}
    repo.commit("Start", files=files, date="1767225600 +0000")
    repo.write("a.py", "RATE = 5\n")
    repo.git("add", "a.py")
    return repo


def place(repo, name, path):
    """Returns the sample's JSON values."""
    content = (SAMPLES / name).read_bytes()
    repo.write(path, content)
    return list(map(json.loads, content.splitlines() if name.endswith(".jsonl") else [content]))


def holds(read, stored):
    """Whether every stored field is in what was read. A later release may add others."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_a_pending_capture_is_whole_and_is_attached(repo):
    name = json.loads((SAMPLES / "capture.json").read_bytes())["id"]
    stored = place(repo, "capture.json", f".git/lorepipe/pending/{name}.json")
    repo.write(".git/lorepipe/pending/armed", "")
    with open_store(str(repo.path / ".git")) as store:
        assert holds(msgspec.to_builtins(store.captures), stored)
    repo.write(".git/COMMIT_EDITMSG", "Throttle\n")
    hook = ("hook", "git", "prepare-commit-msg", ".git/COMMIT_EDITMSG", "message")
    assert forked(repo.path, *hook, fault=clock_at(WRITTEN_AT)).stderr == ""
    assert RULE.format("mail") in (repo.path / ".git/COMMIT_EDITMSG").read_text()


def test_a_spool_is_whole_and_its_conversation_goes_on(repo):
    place(repo, "observing.json", ".git/lorepipe/observing")
    stored = place(repo, "spool.jsonl", ".git/lorepipe/spool/7a6c86f102910143.v1.jsonl")
    event = {"session_id": "one", "hook_event_name": "UserPromptSubmit", "prompt": "Go on."}
    do(repo, "hook", "claude-code", stdin=json.dumps(event | {"cwd": str(repo.path)}))
    spool = Spool(str(repo.path / ".git"))
    [entries] = map(spool.read, spool.names())
    assert holds(msgspec.to_builtins(entries), [*stored, {"text": "Go on."}])


def test_a_policy_is_in_force(repo):
    [stored] = place(repo, "policy.json", ".commitlore-policy.local.json")
    settings = do(repo, "auto", "--json").of("setting")
    assert holds({line["key"]: line["value"] for line in settings}, stored)


def test_a_journal_is_whole_and_its_numbers_go_on(repo):
    stored = place(repo, "journal.jsonl", ".cortexlog.jsonl")
    do(repo, "journal", "trace", "--claim", "It holds", "--outcome=pending", "--depends-on=t1")
    rows, gaps = Journal.find(str(repo.path)).read()
    added = {"trace_id": "t2", "depends_on_uids": [stored[2]["uid"]]}
    assert holds(msgspec.to_builtins(rows), [*stored, added])
    assert gaps == []


def test_a_receipt_undoes_its_set_up(repo):
    [stored] = place(repo, "receipt.json", ".git/lorepipe/setup.json")
    repo.git("remote", "add", "origin", "../remote.git")
    for key, value in stored["config_added"]:
        repo.git("config", "--add", key, value)
    repo.write("AGENTS.md", b64decode(stored["files"]["AGENTS.md"]["after"]))
    do(repo, "init", "--remove", "--yes")
    assert (repo.path / "AGENTS.md").read_text() == "Mine.\n"
    settings = {tuple(line.split("=", 1)) for line in repo.git("config", "-l").lower().split("\n")}
    assert ("remote.origin.fetch", "+refs/notes/*:refs/notes/*") in settings
    assert not settings & {(key.lower(), value) for key, value in stored["config_added"]}


def test_a_hook_script_still_refuses_and_is_replaced_rather_than_chained(repo):
    hook = repo.path / ".git/hooks/commit-msg"
    hook.write_bytes((SAMPLES / "commit-msg").read_bytes())
    hook.chmod(0o755)
    result = repo.run("git", "commit", "--message", "Try\n\nBlast: huge")
    assert result.status == 1 and "huge" in result.stderr
    do(repo, "hooks", "install")
    assert b"/opt/lorepipe" not in hook.read_bytes()
    assert not hook.with_name(hook.name + CHAINED).exists()
