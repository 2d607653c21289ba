"""Starting, talking and stopping. Each test pays for a server of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import jsonschema
import pytest

import lorepipe
from testing.mcp_client import connect
from testing.repo import Repo
from testing.shell import run

HOST_TEXT_LIMIT = 2048
TOOL_LIST_LIMIT = 13_500  # Characters, which every conversation pays for.
REQUIRED = {
    "commitlore_query": ["kind"],
    "commitlore_search": ["query"],
    "commitlore_stale": [],
    "commitlore_why": ["question"],
    "commitlore_record": ["trailers"],
    "commitlore_guard": ["proposal"],
    "commitlore_before_change": ["path"],
    "commitlore_prepare_capture": ["transcript"],
    "commitlore_verify_capture": ["nonce", "draft", "transcript", "diff"],
    "commitlore_stage_capture": ["nonce"],
    "commitlore_runtime_identity": [],
    "commitlore_handoff": [],
    "commitlore_checkpoint": ["goal", "decision"],
    "commitlore_trace": ["claim", "outcome"],
    "commitlore_resolve": ["task"],
}
WRITERS = ("_record", "_capture", "_checkpoint", "_trace", "_resolve")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_clients_of_both_eras_are_served_from_a_folder_that_shadows_modules(repo, mode):
    repo.record("r-first1", "src/a.py")
    for name in ("json.py", "mcp.py", "lorepipe/__init__.py"):
        repo.write(name, "raise SystemExit('the repository was imported')")
    with connect(cwd=repo.path, mode=mode) as server:
        assert (server.client.protocol_version >= "2026") == (mode == "auto")
        assert "commitlore_before_change" in server.client.instructions
        assert len(server.client.instructions.encode()) < HOST_TEXT_LIMIT
        tools = server.ask("list_tools").tools
        assert {tool.name: tool.input_schema["required"] for tool in tools} == REQUIRED
        listed = [tool.model_dump(by_alias=True, exclude_unset=True) for tool in tools]
        assert len(json.dumps(listed)) <= TOOL_LIST_LIMIT
        assert "$ref" not in json.dumps(listed)
        for tool in tools:
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            assert all("type" in field for field in tool.input_schema["properties"].values())
            assert tool.annotations.read_only_hint != tool.name.endswith(WRITERS)
        [whole] = server.ask("list_resources").resources
        [template] = server.ask("list_resource_templates").resource_templates
        assert template.uri_template == "commitlore://context/{+path}"
        assert server.read(whole.uri)["records"] == server.context("src/a.py")["records"] != []


def test_queued_requests_are_all_answered_and_stdout_is_only_protocol(repo):
    repo.record("r-first1", "src/a.py")
    hello = {
        "protocolVersion": "2024-11-05",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "0"},
    }
    call = {"name": "commitlore_query", "arguments": {"kind": "context", "path": "src/a.py"}}
    messages = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        *({"id": n, "method": "tools/call", "params": call} for n in range(1, 21)),
        {"id": "dropped", "method": "tools/call", "params": call},
        {"method": "notifications/cancelled", "params": {"requestId": "dropped"}},
        {"id": "unknown", "method": "no/such"},
    ]
    lines = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    lines.insert(5, "not JSON")
    result = run("commitlore", "mcp", "--json", cwd=repo.path / "src", stdin="\n".join(lines))
    assert result.status == 0
    assert {line.get("jsonrpc") for line in result.lines} == {"2.0"}
    answers = {line["id"]: line for line in result.lines}
    assert all("r-first1" in answers[n]["result"]["content"][0]["text"] for n in range(1, 21))
    assert "error" in answers["unknown"]
    assert answers[None]["error"]["code"] == -32700


def test_each_bad_line_is_answered_and_an_oversized_one_is_never_held():
    params = b'"params": {"id": 9, "text": "' + b"x" * (100 << 20) + b'"}'
    ping = b'{"jsonrpc": "2.0", "id": 4, "method": "ping", "params": {"text": "%s"}}'
    lines = [
        b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", %s}' % params,
        b'{"method": "tools/call", %s, "jsonrpc": "2.0", "id": "two"}' % params,
        b'{"jsonrpc": "2.0", "id": 3}',
        b"[]",
        b"",
        b'{"id": 5, "method":',
        ping % (b"x" * ((16 << 20) - len(ping % b""))),
    ]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(["cl-mcp"], **pipes) as server:
        server.stdin.write(b"\n".join(lines[:-1]) + b"\n")
        server.stdin.flush()
        answers = [json.loads(server.stdout.readline()) for _ in range(5)]
        status = Path(f"/proc/{server.pid}/status")
        if status.exists():
            assert int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) < 170_000
        last = json.loads(server.communicate(lines[-1] + b"\n")[0])
    assert [(answer["id"], answer["error"]["code"]) for answer in answers] == [
        *((request_id, -32600) for request_id in (1, "two", 3, None)),
        (None, -32700),
    ]
    assert "16 MiB" in answers[0]["error"]["message"]
    assert (last["id"], last["result"]) == (4, {})


def test_outside_a_repository_it_lives_until_there_is_one(repo, tmp_path):
    folder = tmp_path / "later"
    folder.mkdir()
    with connect("-C", folder, CLAUDE_PROJECT_DIR=str(repo.path)) as server:
        assert "not in a git repository" in server.error("before_change", path="a.py")
        assert server.call("runtime_identity")["version"] == lorepipe.__version__
        Repo.init(folder).record("r-first1", "a.py")
        assert server.refs("a.py") == ["r-first1"]


@pytest.mark.parametrize("folder", ["site-packages", "checkout"])
def test_an_upgrade_is_reported_and_its_index_left_alone(repo, tmp_path, folder):
    site = tmp_path / folder
    package = shutil.copytree(lorepipe.__path__[0], site / "lorepipe")
    repo.record("r-first1", "a.py", says="Ruled-out: shared Redis cache | one more service")
    with connect(cwd=repo.path, PYTHONPATH=str(site)) as server:
        assert server.call("runtime_identity")["notices"] == []
        (package / "__init__.py").write_text('__version__ = "99.0.0"\n')
        assert repo.run("cl-index", env=os.environ | {"PYTHONPATH": str(site)}).status == 0
        [newer] = (repo.path / ".git/lorepipe").glob("index-*.sqlite")
        before = newer.read_bytes()
        shutil.rmtree(package)
        repo.record("r-second", "a.py")
        answer = server.call("before_change", path="a.py", proposal="Add a shared Redis cache")
    assert (len(answer["active_decisions"]), len(answer["possible_revival_matches"])) == (2, 1)
    assert [notice["reason"] for notice in answer["notices"]] == ["version-skew"]
    assert newer.read_bytes() == before


@pytest.mark.parametrize("ending", ["interrupt", "leave"])
def test_it_ends_quietly(ending):
    ping = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["cl-mcp"], bufsize=0, **pipes) as server:
        server.stdin.write(ping)
        assert json.loads(server.stdout.readline())["id"] == 1
        if ending == "interrupt":
            server.send_signal(signal.SIGINT)
        else:
            server.stdout.close()
            server.stdin.write(ping)
            server.stdin.close()
        assert server.wait(60) == (-signal.SIGINT if ending == "interrupt" else 0)
        assert server.stderr.read() == b""


@pytest.mark.parametrize("arguments", [["--no-such-flag"], ["-C", "missing"]])
def test_a_failure_to_start_leaves_stdout_empty(arguments):
    result = run("cl-mcp", *arguments)
    assert (result.status, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)


def test_help_does_not_import_the_sdk():
    result = run("cl-mcp", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "lorepipe.cli.tool" in result.stderr
    assert "pydantic" not in result.stderr


def test_it_needs_nothing_of_the_semantic_extra(repo, tmp_path, monkeypatch):
    for name in ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError({name!r})")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    repo.record("r-first1", "src/a.py")
    [check] = [line for line in repo.run("cl-doctor").of("check") if line["name"] == "mcp"]
    assert check["status"] == "pass", check
