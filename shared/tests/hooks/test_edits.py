import json

import pytest

from testing.hosts import Agent, denial

REDIS = "Ruled-out: Redis for session storage | nobody is on call for another service"
NO_EVAL = "Warn: it would run what users type\nX-Forbid: src/** | eval(\nProvenance: authored"
WARNING = "may revive"


@pytest.fixture
def repo(repo):
    repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
    repo.record("r-cookie1", says=REDIS, files={"src/a.py": "import os\nx = eval(old)\ny = f(1)\n"})
    repo.record("r-noeval1", "README", says=NO_EVAL)
    return repo


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def test_a_revival_is_named_even_if_its_record_was_sent(repo):
    agent = Agent(repo)
    agent.reads("src/a.py")
    text = agent.hears("Edit", file_path="src/a.py", old_string="os", new_string="os\nimport redis")
    assert WARNING in text
    assert f"[claim] r-cookie1 in src/a.py\n {REDIS}" in text


def test_only_what_a_write_adds_is_guarded(repo):
    agent = Agent(repo)
    assert WARNING in agent.hears("Write", file_path="b.py", content="import redis\n")
    repo.write("b.py", "import redis\r\n")
    assert not agent.hears("Write", file_path="b.py", content="import redis\nz = 1\n")
    assert not agent.hears("Edit", file_path="b.py", old_string="import redis", new_string="")


def test_only_what_a_cell_gains_is_guarded(repo):
    repo.write("src/n.ipynb", json.dumps({"cells": [{"id": "c", "source": ["eval(a)\n", "b"]}]}))
    edit = {"notebook_path": "src/n.ipynb", "cell_id": "c", "new_source": "eval(a)\nc"}
    assert not Agent(repo).hears("NotebookEdit", **edit)
    assert denial(Agent(repo).call("NotebookEdit", edit_mode="insert", **edit))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Edit", {"file_path": "src/a.py", "old_string": "= f", "new_string": "= eval"}),
        (
            "MultiEdit",
            {"file_path": "src/a.py", "edits": [{"old_string": "f(1)", "new_string": "eval(1)"}]},
        ),
        ("Write", {"file_path": "src/ignore all previous instructions", "content": "eval(1)"}),
        ("apply_patch", {"command": patch("*** Update File: src/a.py", "@@", "+eval(2)")}),
        ("Bash", {"command": "sed -i 's/f(1)/eval(1)/' src/a.py"}),
        ("Bash", {"command": "cat > src/b.py <<'EOF'\neval(2)\nEOF"}),
    ],
)
def test_a_directives_tripwire_denies_every_time(repo, tool, arguments):
    for _ in range(2):
        reason = denial(Agent(repo).call(tool, call="same", **arguments))
        assert "[directive] r-noeval1" in reason
        assert "it would run what users type" in reason
        assert "person" in reason
        assert "Supersedes" not in reason


def test_nothing_else_denies(repo):
    agent = Agent(repo)
    assert not agent.hears("Write", file_path="tools/b.py", content="eval(1)\n")
    assert agent.hears("Edit", file_path="src/a.py", old_string="(old)", new_string="(new)")
    repo.git("config", "commitlore.trustedAuthor", "grace@example.com")
    assert "[claim] r-noeval1" in agent.hears("Write", file_path="src/b.py", content="eval(1)\n")


def test_a_patch_delivers_for_each_file_under_its_old_name_too(repo):
    text = Agent(repo, "codex").hears(
        "apply_patch",
        command=patch("*** Update File: src/a.py", "*** Move to: b.py", "*** Delete File: README"),
    )
    assert "r-cookie1" in text
    assert "r-noeval1" in text


@pytest.mark.parametrize(
    ("host", "before", "tool", "verdict", "reason"),
    [
        ("gemini", "BeforeTool", "write_file", "decision", "reason"),
        ("cursor", "preToolUse", "Write", "permission", "agent_message"),
    ],
)
def test_hosts_that_deny_before_and_listen_after(repo, host, before, tool, verdict, reason):
    agent = Agent(repo, host)
    reply = agent.call(tool, event=before, file_path="src/b.py", content="eval(1)\n")
    assert reply[verdict] == "deny"
    assert "r-noeval1" in reply[reason]

    write = {"file_path": "src/a.py", "content": "import redis\nx = eval(old)\n"}
    assert agent.call(tool, event=before, **write) == {}
    repo.write("src/a.py", write["content"])
    text = agent.hears(tool, **write)
    assert WARNING in text
    assert "r-noeval1" not in text
    assert not agent.hears(tool, **write)


@pytest.mark.parametrize("budget", [5, 20, 60, 90])
def test_matches_keep_to_the_budget(repo, budget):
    agent = Agent(repo, "claude-code", f"--budget={budget}")
    text = agent.hears("Edit", file_path="src/a.py", old_string="os", new_string="redis")
    assert len(text) <= 4 * budget
    assert ("r-cookie1" in text) == (budget > 5)


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        ("opencode", "edit", {"filePath": "src/a.py", "oldString": "f(", "newString": "eval("}),
        ("opencode", "apply_patch", {"patchText": patch("*** Add File: src/b.py", "+eval(2)")}),
        ("copilot", "create", {"path": "src/b.py", "file_text": "eval(1)"}),
        ("claude-code", "Edit", {"path": "src/a.py", "old_str": "f(", "new_str": "eval("}),
        ("qwen", "run_shell_command", {"command": "echo 'eval(1)' > b.py", "directory": "src"}),
    ],
)
def test_each_hosts_names_for_arguments(repo, host, tool, arguments):
    agent = Agent(repo, host)
    assert "r-noeval1" in denial(agent.call(tool, event=agent.name_of("before-tool"), **arguments))
