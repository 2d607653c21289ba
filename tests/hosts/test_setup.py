"""The plugin, and what the doctor says about a host, against the real hosts."""

import json
import os
from pathlib import Path

import pytest

from testing.real_hosts import ClaudeCode, Codex, Gemini
from testing.repo import Repo

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "integrations/claude-code"


def open_project(kind, tmp_path):
    repo = Repo.init(tmp_path / "project")
    repo.record("r-small1", "a.py")
    return kind(repo.path, tmp_path / "home"), repo


def run_doctor(host):
    lines = map(json.loads, host.run("cl-doctor").stdout.splitlines())
    return {line["name"]: line["status"] for line in lines if line["type"] == "check"}


@pytest.mark.parametrize("folder", [PLUGIN, ROOT], ids=["plugin", "marketplace"])
def test_the_plugin_validates_with_no_warning(tmp_path, folder):
    host, _ = open_project(ClaudeCode, tmp_path)
    said = host.run("claude", "plugin", "validate", str(folder)).stdout
    assert "Validation passed" in said and "warning" not in said.lower()


def test_the_plugin_alone_brings_the_records_and_the_skill(tmp_path):
    host, _ = open_project(ClaudeCode, tmp_path)
    heard = host.converse("Look.", "--plugin-dir", str(PLUGIN), read=host.read("a.py")).heard
    assert "stays small" in heard["read"] and "commit-records" in heard[""]


def test_the_doctor_agrees_with_codex_about_trust(tmp_path):
    host, repo = open_project(Codex, tmp_path)
    host.run("cl-init", "--yes", "--host=codex")
    config = host.home / ".codex/config.toml"
    config.write_text(config.read_text() + f'[projects."{repo.path}"]\ntrust_level = "trusted"\n')
    host.run("codex", "exec", "Look.")
    checks = run_doctor(host)
    assert (checks["trust:codex"], checks["fired:codex"]) == ("warn", "warn")

    # What `/hooks` stores when the user trusts each hook.
    for hook in list_codex_hooks(host):
        entry = f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
        config.write_text(config.read_text() + entry)
    host.run("codex", "exec", "Look.")
    checks = run_doctor(host)
    assert (checks["trust:codex"], checks["fired:codex"]) == ("pass", "pass")


def list_codex_hooks(host):
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(host.folder)]}},
    ]
    # The server ends with its input, so that stays open until it has answered.
    script = (
        "{ cat; until grep -qs currentHash ~/said; do sleep 0.2; done; } | codex app-server >~/said"
    )
    host.run("sh", "-c", script, stdin="".join(json.dumps(each) + "\n" for each in requests))
    answers = map(json.loads, (host.home / "said").read_text().splitlines())
    [project] = next(answer for answer in answers if answer.get("id") == 2)["result"]["data"]
    return project["hooks"]


def test_in_geminis_shell_the_doctor_names_it_and_keeps_out_of_the_work_tree(tmp_path):
    host, repo = open_project(Gemini, tmp_path)
    host.run("cl-init", "--yes", "--host=gemini")
    (repo.path / ".git/hooks/commit-msg").unlink()
    before = os.listdir(repo.path)
    heard = host.converse("Check.", doctor=host.shell("commitlore doctor --fix --text")).heard
    assert "turns git's hooks off" in heard["doctor"]
    assert "pass  fired:gemini" in heard["doctor"]
    assert os.listdir(repo.path) == before and (repo.path / ".git/hooks/commit-msg").exists()
