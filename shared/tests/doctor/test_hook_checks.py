import json
import os
import re
import sys

import pytest

from lorepipe.doctor import hook_checks, probe
from lorepipe.doctor.probe import call_tool
from lorepipe.git.repository import Repository
from lorepipe.hosts.events import HOSTS
from testing.repo import Repo

LOCAL = ".claude/settings.local.json"
CACHES = ("index-", "lock", "stranded-", "symbols-")


def doctor(repo, *flags):
    result = repo.run("cl-doctor", *flags)
    return result, {check["name"]: check for check in result.of("check")}


def init(repo, *hosts):
    assert repo.run("cl-init", "--yes", *(f"--host={host}" for host in hosts)).status == 0


def set_hook_command(repo, command):
    settings = json.loads((repo.path / LOCAL).read_text())
    for groups in settings["hooks"].values():
        groups[0]["hooks"][0]["command"] = command
    repo.write(LOCAL, json.dumps(settings))


def snapshot(repo):
    files = (path for path in repo.path.rglob("*") if path.is_file())
    kept = (path for path in files if not path.name.startswith(CACHES))
    return {path: path.read_bytes() for path in kept}


def test_every_host_answers_and_nothing_changes(repo):
    repo.record("r-spaced", "a folder/é.py")
    init(repo, *HOSTS)
    before = snapshot(repo)
    result, checks = doctor(repo)
    assert result.status == 0
    for name in (f"{link}:{host}" for host in HOSTS for link in ("hook", "mcp")):
        assert checks[name]["status"] == "pass"
        assert "a folder/é.py" in checks[name]["detail"]
    assert snapshot(repo) == before


def test_a_repository_without_commits_passes(repo):
    init(repo, "codex")
    result, checks = doctor(repo)
    assert result.status == 0
    assert checks["hook:codex"]["status"] == checks["mcp:codex"]["status"] == "pass"


def test_with_mining_on_a_file_with_mined_records_is_asked_about(repo):
    repo.commit("Start", files={"requirements.txt": "celery\nflask\n"})
    repo.commit("Drop celery\n\nCelery lost tasks.\n", files={"requirements.txt": "flask\n"})
    init(repo, "codex")
    result, checks = doctor(repo)
    assert result.status == 0 and "requirements.txt" in checks["hook:codex"]["detail"]


def test_fix_repoints_a_hook_whose_installation_is_gone(repo, tmp_path):
    repo.record("r-moved", "a.py")
    init(repo, "claude-code")
    set_hook_command(repo, f"{tmp_path}/gone/cl-hook claude-code")
    result, checks = doctor(repo, "--fix")
    assert [change["path"] for change in result.of("change")] == [str(repo.path / LOCAL)]
    assert (result.status, checks["hook:claude-code"]["status"]) == (0, "pass")


def test_a_hook_that_exits_0_without_records_fails(repo):
    repo.record("r-silent", "a.py")
    init(repo, "claude-code")
    set_hook_command(repo, "cl-hook claude-code --no-such-flag")
    result, checks = doctor(repo)
    assert result.status == 1
    assert "--no-such-flag" in checks["hook:claude-code"]["detail"]
    repo.sh(checks["hook:claude-code"]["fix"])
    assert doctor(repo)[0].status == 0


def test_fix_leaves_invalid_settings_alone(repo):
    init(repo, "gemini")
    repo.write(".gemini/settings.json", '{"hooks": ')
    result, checks = doctor(repo, "--fix")
    assert (result.status, result.of("change")) == (1, [])
    assert ".gemini/settings.json" in checks["settings:gemini"]["detail"]
    assert (repo.path / ".gemini/settings.json").read_text() == '{"hooks": '


def examine_hosts(repo, monkeypatch):
    """The checks that read the hosts' settings, without those that start our programs."""
    monkeypatch.setattr(hook_checks, "_try_command", lambda *args: probe.passed("run", ""))
    findings = hook_checks.check_hosts(Repository(str(repo.path)))
    return {finding.check.name: finding.check for finding in findings}


def test_a_shared_server_file_does_not_make_another_host_look_wired(repo, monkeypatch):
    init(repo, "copilot")
    checks = examine_hosts(repo, monkeypatch)
    assert [name for name in checks if name.startswith("settings")] == ["settings:copilot"]


def test_wiring_from_an_older_release_is_a_warning_that_init_ends(repo, monkeypatch):
    init(repo, "claude-code", "opencode")
    settings = json.loads((repo.path / LOCAL).read_text())
    del settings["hooks"]["PostToolUseFailure"]
    repo.write(LOCAL, json.dumps(settings))
    plugin = repo.path / ".opencode/plugins/lorepipe.js"
    plugin.write_text(plugin.read_text() + "// Older.\n")
    for name in ("settings:claude-code", "settings:opencode"):
        check = examine_hosts(repo, monkeypatch)[name]
        assert check.status == "warn" and "older release" in check.detail
        repo.sh(check.fix)
        assert examine_hosts(repo, monkeypatch)[name].status == "pass"

    del settings["hooks"]["PreToolUse"]
    repo.write(LOCAL, json.dumps(settings))
    assert examine_hosts(repo, monkeypatch)["settings:claude-code"].status == "fail"


def test_a_hook_that_codex_does_not_trust_is_named(repo, home, monkeypatch):
    init(repo, "codex")
    assert examine_hosts(repo, monkeypatch)["trust:codex"].status == "warn"
    events = (re.sub(r"\B([A-Z])", r"_\1", each.event).lower() for each in HOSTS["codex"].events)
    key = f"{repo.path}/.codex/hooks.json"
    config = "".join(f'[hooks.state."{key}:{e}:0:0"]\ntrusted_hash = "sha256:0"\n' for e in events)
    Repo(home).write(".codex/config.toml", config)
    assert examine_hosts(repo, monkeypatch)["trust:codex"].status == "pass"
    Repo(home).write(".codex/config.toml", config + "enabled = false\n")
    assert "for SessionStart, which" in examine_hosts(repo, monkeypatch)["trust:codex"].detail


def test_it_says_whether_the_host_has_called_the_hook_since_it_was_wired(repo, monkeypatch):
    init(repo, "qwen")
    assert "never" in examine_hosts(repo, monkeypatch)["fired:qwen"].detail
    read = HOSTS["qwen"].sample_read("conversation", str(repo.path), str(repo.path / "a.py"))
    repo.run("cl-hook", "qwen", stdin=json.dumps(read))
    assert examine_hosts(repo, monkeypatch)["fired:qwen"].status == "pass"
    os.utime(repo.path / ".git/lorepipe/fired/qwen", (0, 1_767_268_800))
    check = examine_hosts(repo, monkeypatch)["fired:qwen"]
    assert check.status == "warn" and "2026-01-0" in check.detail


def test_settings_that_turn_all_hooks_off_are_named(repo, monkeypatch):
    init(repo, "claude-code")
    repo.write(".claude/settings.json", '{"disableAllHooks": true}')
    assert ".claude/settings.json" in examine_hosts(repo, monkeypatch)["trust:claude-code"].fix


def test_programs_that_came_with_a_clone_are_not_run(repo):
    init(repo, "claude-code")
    repo.write("bin/cl-hook", "#!/bin/sh\ntouch ran\n")
    (repo.path / "bin/cl-hook").chmod(0o755)
    set_hook_command(repo, "$CLAUDE_PROJECT_DIR/bin/cl-hook claude-code")
    server = {"command": "sh", "args": ["-c", "touch ran", "cl-mcp"]}
    repo.write(".mcp.json", json.dumps({"mcpServers": {"commitlore": server}}))
    _, checks = doctor(repo)
    assert checks["hook:claude-code"]["status"] == checks["mcp:claude-code"]["status"] == "skip"
    assert not (repo.path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("print('Welcome')", "something other than MCP"),
        ("raise SystemExit('no such module')", r"exits with 1 .*\(no such module\)"),
    ],
)
def test_a_broken_server_is_described(script, fault):
    with pytest.raises(probe.ProbeError, match=fault):
        call_tool([sys.executable, "-c", script], ".", {}, "commitlore_query", {})


def test_a_command_that_hangs_is_stopped_with_its_children(monkeypatch):
    monkeypatch.setattr(probe, "TIME_LIMIT", 0.2)
    with pytest.raises(probe.ProbeError, match="did not finish"):
        probe.run(["sh", "-c", "sleep 600; true"], ".", {})
