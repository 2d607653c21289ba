import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from lorepipe import __version__
from lorepipe.doctor.probe import call_tool
from lorepipe.hosts.events import HOSTS
from lorepipe.setup.hosts import PLUGIN
from testing.shell import run

ROOT = Path(__file__).parents[1]
INTEGRATIONS = ROOT / "integrations"
FOLDER = INTEGRATIONS / "claude-code"
SKILL = FOLDER / "skills" / "commit-records" / "SKILL.md"
SECTION = INTEGRATIONS / "AGENTS.md"


def load(path):
    return json.loads(path.read_text())


def plugin_hooks():
    for event, groups in load(FOLDER / "hooks" / "hooks.json")["hooks"].items():
        for group in groups:
            [handler] = group["hooks"]
            yield event, group.get("matcher"), handler["command"]


def named_commands():
    """In backticks, or on a line of their own."""
    pattern = r"(?m)(?:`|^ *)((?:commitlore |cl-)[^`\n]+)"
    pages = INTEGRATIONS.rglob("*.md")
    return sorted({found for page in pages for found in re.findall(pattern, page.read_text())})


def event(name, repo):
    fields = {"session_id": "s", "hook_event_name": name, "cwd": str(repo.path)}
    read = {"tool_name": "Read", "tool_input": {"file_path": str(repo.path / "a.py")}}
    return json.dumps(fields | (read if name == "PreToolUse" else {}))


@pytest.mark.parametrize("base", [ROOT, INTEGRATIONS], ids=["root", "integrations"])
def test_the_marketplace_leads_to_the_plugin(base):
    marketplace = load(base / ".claude-plugin" / "marketplace.json")
    [listed] = marketplace["plugins"]
    manifest = load(base / listed["source"] / ".claude-plugin" / "plugin.json")
    assert listed["name"] == manifest["name"] == PLUGIN
    assert manifest["version"] == __version__
    assert f"install {PLUGIN}@{marketplace['name']}" in (FOLDER / "README.md").read_text()


def test_the_plugin_hooks_what_init_does():
    wanted = [(each.event, each.matcher) for each in HOSTS["claude-code"].events]
    assert [(name, matcher) for name, matcher, _ in plugin_hooks()] == wanted


def test_each_of_the_plugins_hooks_runs(repo):
    repo.record("r-plugin", "a.py")
    for name, _, command in plugin_hooks():
        result = repo.sh(command, stdin=event(name, repo))
        assert (result.status, result.stderr) == (0, "")
        assert ("r-plugin" in result.stdout) == (name == "PreToolUse")


def test_the_plugins_hooks_block_nothing_without_lorepipe(repo, tmp_path):
    for name, _, command in plugin_hooks():
        bare = {"PATH": str(tmp_path)}
        result = run(shutil.which("sh"), "-c", command, stdin=event(name, repo), env=bare)
        assert (result.status, result.stdout) == (0, "")


def test_the_plugins_server_answers(repo):
    repo.record("r-plugin", "a.py")
    [server] = load(FOLDER / ".mcp.json")["mcpServers"].values()
    command, question = [server["command"], *server["args"]], {"kind": "context", "path": "a.py"}
    assert "r-plugin" in call_tool(command, str(repo.path), {}, "commitlore_query", question)


@pytest.mark.parametrize("command", named_commands())
def test_every_named_command_runs(repo, command):
    repo.record("r-plugin", "PATH")
    repo.write("PATH", "staged\n")
    repo.git("add", "PATH")
    if "doctor" in command:
        repo.run("commitlore", "init", "--yes")
    # A person is asked to confirm; a test has no terminal.
    consent = ["--yes"] if "init" in command and "--yes" not in command else []
    words = [*shlex.split(command), *consent]
    if "--quote" in words:
        repo.write(".git/said", f"User: {words[-1]}\n")
        words += ["--transcript", ".git/said"]
    result = repo.run(*words)
    assert result.status == 0, result.stdout + result.stderr


def test_commands_are_found_in_prose_and_in_fences():
    assert {"commitlore init --agents-md", "commitlore guard --staged"} <= set(named_commands())


@pytest.mark.parametrize("page", [SKILL, SECTION], ids=["skill", "section"])
def test_the_example_record_is_valid_and_delivered(repo, page):
    [(margin, block)] = re.findall(r"(?ms)^( *)```text\n(.*?)^ *```", page.read_text())
    message = re.sub(f"(?m)^{margin}", "", block)
    repo.commit(message, "a.py")
    review = repo.run("cl-validate", "--strict", "--commit", "HEAD")
    assert [line["type"] for line in review.lines] == ["begin", "end"]
    [record] = repo.run("cl-context", "a.py").of("record")
    assert (record["trust"], record["flags"]) == ("claim", [])


def test_the_skill_has_the_front_matter_that_hosts_read():
    fields = yaml.safe_load(SKILL.read_text().split("---\n")[1])
    assert fields["name"] == SKILL.parent.name
    assert 0 < len(fields["description"]) <= 1024


def test_the_section_is_the_one_that_init_writes():
    assert SECTION.read_text() == (ROOT / "shared/lorepipe/setup/agents_section.md").read_text()
