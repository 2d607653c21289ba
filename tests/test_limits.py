"""Input over a limit, or nested without end, is refused by name, in little memory and time."""

import json
import sys

import pytest

from testing import samples

MIB = 1 << 20
ENDLESS_LINE = r"yes | tr -d '\n'"
DEEP = "[" * 200_000

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")


def capped(repo, script, *, memory=200):
    """Each process gets this many MiB of address space, and ten seconds of CPU."""
    return repo.sh(f"ulimit -v {memory * 1024}; ulimit -t 10; {script}")


@pytest.mark.parametrize(
    ("command", "mebibytes"),
    [
        ("cl-parse huge", 1),
        ("cl-validate < huge", 1),
        ("cl-validate --message-file huge", 256),
        ("cl-inject < huge", 16),
        ("cl-guard --diff huge", 256),
        ("cl-guard --proposal @huge", 256),
        ("cl-harvest --transcript huge", 1024),
        ("cl-harvest --transcript talk --diff huge", 256),
        ("cl-harvest-verify --transcript talk --draft huge", 64),
        ("cl-squash-preserve HEAD^! --message-file huge", 256),
        ("mv huge .commitlore-policy.json; commitlore auto", 1),
    ],
)
def test_a_huge_file_is_refused(repo, command, mebibytes):
    repo.commit("Start", files={"talk": samples.PLAIN})
    with open(repo.path / "huge", "wb") as file:
        file.write(b"word " * MIB)
        file.truncate(2048 * MIB)  # A hole, which takes no disk.
    result = capped(repo, command)
    assert result.status == 2
    assert f"the {mebibytes} MiB limit" in result.stderr


@pytest.mark.parametrize(
    ("command", "mebibytes", "memory"),
    [
        ("yes | cl-parse", 1, 200),
        ("yes | cl-validate", 1, 200),
        (f"{ENDLESS_LINE} | cl-gate", 16, 200),
        ("yes | cl-guard --diff -", 256, 500),
        ("yes some words | head -c 30000000 > long; cl-validate --message-file long", 1, 200),
    ],
)
def test_endless_input_is_refused(repo, command, mebibytes, memory):
    result = capped(repo, command, memory=memory)
    assert result.status == 2
    assert f"the {mebibytes} MiB limit" in result.stderr


def test_running_out_of_memory_is_named(repo):
    result = capped(repo, "yes | cl-guard --diff -")
    assert result.status == 2
    assert "not enough memory" in result.stderr


def test_a_hook_works_in_little_memory_and_refuses_a_huge_event(repo):
    repo.commit(samples.MESSAGE, "sessions.py")
    repo.write("event", samples.EVENTS[0])
    assert "r-cookie1" in capped(repo, "cl-hook claude-code < event").stdout
    result = capped(repo, "truncate -s 1G event; cl-hook claude-code < event")
    assert result.status == 0
    assert "256 MiB limit" in json.loads(result.stdout)["systemMessage"]


@pytest.mark.parametrize(
    ("command", "start", "status", "words"),
    [
        ("cl-gate < deep", '{"type": "record", "more": ', 2, "line 1 of stdin is malformed"),
        ("cl-harvest --draft deep", '{"records": ', 2, "is not JSON"),
        ("cl-harvest --transcript deep", samples.CLAUDE + '{"message": ', 3, "line 4"),
        ("cl-journal --db deep list --json", '{"ts": "", "more": ', 3, "line 1"),
        ("mv deep .commitlore-policy.json; commitlore auto", "", 2, "is not JSON"),
        ("cl-hook claude-code < deep", '{"tool_input": ', 0, "is not the JSON"),
    ],
    ids=["stream", "draft", "transcript", "journal", "policy", "event"],
)
def test_deep_json_is_refused(repo, command, start, status, words):
    repo.write("deep", start + DEEP)
    result = capped(repo, command)
    assert result.status == status
    assert words in result.stdout + result.stderr
    assert "unexpected" not in result.stderr


def test_the_mcp_server_goes_on_after_a_byte_order_mark_and_deep_json(repo):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    requests = [
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        '{"jsonrpc": "2.0", "id": 2, "method": "ping", "params": {"a": ' + DEEP,
        "",
        '{"jsonrpc": "2.0", "id": 3, "method": "ping"}\r\n',
    ]
    result = repo.run("cl-mcp", stdin="\r\n".join(requests).encode("utf-8-sig"))
    assert [line["id"] for line in result.lines if "result" in line] == [1, 3]
