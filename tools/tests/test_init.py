import json
import os
import shlex
import tomllib

import pytest

from lorepipe.git.note_refs import fetch_refspec
from lorepipe.hosts.events import HOSTS
from testing.repo import Repo
from testing.shell import run_typing

ALL = [f"--host={name}" for name in HOSTS]
LOCAL = ".claude/settings.local.json"
HOOK_FILES = {
    "claude-code": LOCAL,
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
    "copilot": ".github/hooks/lorepipe.json",
    "qwen": ".qwen/settings.json",
}
THEIRS = {"type": "command", "command": "lint --fast"}
COMMITLORE = {"type": "command", "command": "commitlore inject --hook-input # commitlore-inject"}


def init(repo, *flags, status=0):
    result = repo.run("cl-init", *flags)
    assert result.status == status, result.stdout
    return result


def snapshot(repo):
    paths = (p for p in repo.path.rglob("*") if p != repo.path / ".git/index")
    return {str(p.relative_to(repo.path)): p.is_file() and p.read_bytes() for p in paths}


def load(repo, name):
    return json.loads((repo.path / name).read_bytes())


def hooks_of(*handlers, matcher="Read"):
    return {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": list(handlers)}]}}


def commands(repo, name, event="PreToolUse"):
    return [h["command"] for group in load(repo, name)["hooks"][event] for h in group["hooks"]]


@pytest.fixture
def lived_in(repo):
    """Settings as people save them."""
    repo.write(LOCAL, "\ufeff" + json.dumps(hooks_of(THEIRS), indent="\t").replace("\n", "\r\n"))
    repo.write(".mcp.json", '{"mcpServers":{"db":{"command":"db","env":{"N":"é"}}}}')
    repo.write(".gemini/settings.json", '{\n    // Dark.\n    "theme": "dark" // Yes.\n}\n')
    repo.write(".codex/config.toml", '# Mine.\nmodel = "m"\n\n[mcp_servers.db]\ncommand = "db"\n')
    repo.write(".cursor/mcp.json", "")
    repo.write("opencode.jsonc", '{\n  "theme": "dark", // Yes.\n}\n')
    repo.write("AGENTS.md", "# Rules\r\n\r\nBe brief.")
    return repo


def test_after_init_a_read_brings_the_records_and_a_wrong_record_is_refused(repo):
    repo.record("r-small1", "a.py", says="Limit: stays small\nProvenance: authored")
    init(repo, "--host", "claude-code")
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(repo.path)}
    event |= {"tool_name": "Read", "tool_input": {"file_path": str(repo.path / "a.py")}}
    [command] = commands(repo, LOCAL)
    reply = repo.sh(command, stdin=json.dumps(event), env=os.environ | {"PATH": os.defpath})
    assert "stays small" in reply.stdout
    assert repo.run("cl-context", "a.py").of("record")[0]["trust"] == "directive"
    assert repo.run("git", "commit", "--allow-empty", "-m", "Try\n\nBlast: huge").status == 1
    init(repo, "--remove")
    assert not (repo.path / ".git/lorepipe").exists()


@pytest.mark.parametrize("start", ["repo", "lived_in"])
def test_it_is_repeatable_and_removal_restores_every_byte(request, start):
    repo = request.getfixturevalue(start)
    repo.git("remote", "add", "origin", "../elsewhere")
    before = snapshot(repo)
    planned = init(repo, *ALL, "--agents-md", "--dry-run").of("change")
    assert snapshot(repo) == before
    made = init(repo, *ALL, "--agents-md").of("change")
    assert made == [change | {"applied": True} for change in planned]
    assert not init(repo, *ALL, "--agents-md").of("change")
    init(repo, "--remove")
    assert snapshot(repo) == before
    assert not init(repo, "--remove").of("change")
    assert snapshot(repo) == before


def test_no_file_that_could_be_committed_names_this_machine(repo):
    init(repo, *ALL, "--agents-md")
    names = repo.git("ls-files", "--others", "--exclude-standard").split()
    assert LOCAL not in names
    assert len(names) == 11
    assert not any(b"/cl-" in (repo.path / name).read_bytes() for name in names)
    for host, name in HOOK_FILES.items():
        assert set(load(repo, name)["hooks"]) == {s.event for s in HOSTS[host].events}
    [command] = commands(repo, ".gemini/settings.json", "BeforeTool")
    assert repo.run("/bin/sh", "-c", command, env={"PATH": "/nowhere"}).status == 0


@pytest.mark.parametrize("files", [{LOCAL: "{}"}, {".gitignore": f"!{LOCAL}\n"}])
def test_local_settings_that_git_does_not_ignore_get_the_bare_command(repo, files):
    repo.commit("Share settings", files=files)
    init(repo, "--host=claude-code")
    assert commands(repo, LOCAL) == ["cl-hook claude-code || exit 0"]


def test_other_entries_and_their_formatting_stay(lived_in):
    init(lived_in, *ALL)
    assert commands(lived_in, LOCAL)[0] == THEIRS["command"]
    assert b"\n" not in (lived_in.path / LOCAL).read_bytes().replace(b"\r\n", b"")
    gemini = (lived_in.path / ".gemini/settings.json").read_text()
    assert gemini.startswith('{\n    // Dark.\n    "theme": "dark", // Yes.\n    "hooks": {\n')
    toml = (lived_in.path / ".codex/config.toml").read_text()
    assert toml.startswith("# Mine.\n")
    assert list(tomllib.loads(toml)["mcp_servers"]) == ["db", "commitlore"]


def test_after_the_user_edits_only_our_entries_go(repo):
    init(repo, *ALL, "--agents-md")
    settings = load(repo, LOCAL) | {"model": "m"}
    settings["hooks"]["PreToolUse"][0]["hooks"].append(THEIRS)
    repo.write(LOCAL, json.dumps(settings))
    repo.write(".cursor/hooks.json", json.dumps(load(repo, ".cursor/hooks.json")))
    repo.write("AGENTS.md", "Mine.\n\n" + (repo.path / "AGENTS.md").read_text())
    repo.write(".codex/config.toml", "# Mine.\n" + (repo.path / ".codex/config.toml").read_text())
    init(repo, "--remove")
    matcher = next(iter(HOSTS["claude-code"].events)).matcher
    assert load(repo, LOCAL) == hooks_of(THEIRS, matcher=matcher) | {"model": "m"}
    assert (repo.path / "AGENTS.md").read_text() == "Mine.\n"
    assert (repo.path / ".codex/config.toml").read_text().strip() == "# Mine."
    assert not (repo.path / ".cursor").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (LOCAL, '{"hooks": {,}}'),
        (LOCAL, '{"hooks": {"PreToolUse": 3}}'),
        (".mcp.json", "[]"),
        (".codex/config.toml", "mcp_servers = 1"),
        (".codex/config.toml", "[a"),
        (".opencode/plugins/lorepipe.js", "export const Mine = 1;\n"),
        ("AGENTS.md", "<!-- commitlore:begin -->\nMine.\n"),
    ],
)
def test_an_invalid_file_is_left_alone_and_named(repo, name, content):
    repo.write(name, content)
    result = init(repo, *ALL, "--agents-md", status=1)
    assert [check["name"] for check in result.of("check")] == [name]
    assert (repo.path / name).read_text() == content
    assert (repo.path / ".cursor/hooks.json").exists()


def test_a_link_is_followed_only_within_the_project(repo, tmp_path):
    repo.write("CLAUDE.md", "Mine.\n")
    (repo.path / "AGENTS.md").symlink_to("CLAUDE.md")
    (tmp_path / "outside").mkdir()
    (repo.path / ".gemini").symlink_to(tmp_path / "outside")
    init(repo, "--host=gemini", "--agents-md", status=1)
    assert (repo.path / "AGENTS.md").is_symlink()
    assert "commitlore:begin" in (repo.path / "CLAUDE.md").read_text()
    assert not list((tmp_path / "outside").iterdir())


def test_a_hook_from_our_plugin_is_not_doubled(repo, home):
    init(repo, "--host=claude-code")
    Repo(home).write(".claude/settings.json", '{"enabledPlugins": {"lorepipe@lorepipe": true}}')
    init(repo, "--host=claude-code")
    assert load(repo, LOCAL) == {}


def test_commitlore_is_replaced_and_comes_back(repo):
    repo.write(".claude/settings.json", json.dumps(hooks_of(THEIRS, COMMITLORE)))
    server = {"command": "node", "args": ["/opt/dist/commitlore.mjs", "mcp"]}
    repo.write(".mcp.json", json.dumps({"mcpServers": {"commitlore": server}}))
    repo.git("remote", "add", "origin", "../elsewhere")
    repo.git("config", "--add", "remote.origin.fetch", "refs/notes/*:refs/notes/*")
    repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
    before = snapshot(repo)
    init(repo, "--host=claude-code")
    assert commands(repo, ".claude/settings.json")[1:] == ["cl-hook claude-code || exit 0"]
    assert load(repo, ".mcp.json") == {"mcpServers": {"commitlore": {"command": "cl-mcp"}}}
    refspecs = repo.git("config", "--get-all", "remote.origin.fetch").split()
    assert refspecs[1:] == [fetch_refspec("origin")]
    init(repo, "--remove")
    assert snapshot(repo) == before


def test_an_old_hook_follows_the_installation_and_keeps_its_flags(repo, tmp_path):
    old = {"type": "command", "command": "'/gone venv/bin/cl-hook' claude-code --budget 99"}
    repo.write(LOCAL, json.dumps(hooks_of(old)))
    folder = tmp_path / "my 100% \\ 'tools'"
    folder.mkdir()
    for name in ("cl-init", "cl-hook"):
        (folder / name).symlink_to(repo.sh(f"command -v {name}").stdout.strip())
    for _ in range(2):
        assert repo.run(folder / "cl-init", "--host=claude-code").status == 0
        [command] = commands(repo, LOCAL)
        assert shlex.split(command) == [str(folder / "cl-hook"), "claude-code", "--budget", "99"]


def test_entries_that_came_with_a_clone_stay(repo, tmp_path):
    init(repo, "--host=codex")
    repo.commit("Share the hooks")
    clone = repo.clone(tmp_path / "clone")
    init(clone, "--host=codex")
    init(clone, "--remove")
    assert clone.git("status", "--porcelain") == ""


def test_one_host_can_be_removed_from_a_linked_work_tree(repo, tmp_path):
    repo.commit("Start")
    repo.git("worktree", "add", str(tmp_path / "linked"))
    linked = Repo(tmp_path / "linked")
    init(linked, "--host=claude-code", "--host=cursor")
    init(linked, "--remove", "--host=cursor")
    assert linked.git("status", "--porcelain") == "?? .mcp.json"
    assert linked.git("config", "commitlore.trustedAuthor") == "ada@example.com"


@pytest.mark.parametrize("order", [("copilot", "claude-code"), ("claude-code", "copilot")])
def test_a_server_that_two_hosts_share_goes_with_the_second(repo, order):
    init(repo, *(f"--host={name}" for name in order))
    init(repo, "--remove", f"--host={order[0]}")
    assert load(repo, ".mcp.json") == {"mcpServers": {"commitlore": {"command": "cl-mcp"}}}
    init(repo, "--remove", f"--host={order[1]}")
    assert os.listdir(repo.path) == [".git"]


@pytest.mark.parametrize("name", ["opencode.json", "opencode.jsonc"])
def test_opencodes_server_goes_in_the_file_that_the_project_has(repo, name):
    repo.write(name, '{"theme": "dark",}')
    init(repo, "--host=opencode")
    assert [path.name for path in repo.path.glob("opencode.*")] == [name]
    assert '"cl-mcp"' in (repo.path / name).read_text()


def test_the_guard_warns_unless_the_user_has_chosen(repo):
    init(repo, "--no-hosts")
    assert repo.git("config", "commitlore.guard") == "warn"
    repo.git("config", "commitlore.guard", "off")
    init(repo, "--no-hosts")
    assert repo.git("config", "--get-all", "commitlore.guard") == "off"


def test_hosts_are_detected_in_the_project_and_the_home(repo, home):
    repo.write("GEMINI.md", "")
    (home / ".codex").mkdir()
    result = init(repo)
    assert (repo.path / ".gemini/settings.json").exists()
    assert any("/hooks" in notice["detail"] for notice in result.of("notice"))


def test_a_fetch_from_before_init_does_not_pass_for_one_of_notes(repo, tmp_path):
    repo.record("r-small1", "a.py")
    clone = repo.clone(tmp_path / "clone")
    clone.git("fetch")
    init(clone, "--no-hosts")
    assert clone.run("cl-context").gaps == ["notes-unfetched"]
    clone.git("fetch")
    assert clone.run("cl-context").gaps == []


def test_a_dry_run_does_not_print_a_key_from_a_line_that_changes(repo):
    key = "ghp_" + "a1B2" * 9
    repo.write(".mcp.json", json.dumps({"mcpServers": {"x": {"env": {"TOKEN": key}}}}))
    assert key not in init(repo, "--host=claude-code", "--dry-run").stdout


@pytest.mark.parametrize(("answer", "agreed"), [(b"n\n", False), (b"\x04", False), (b"y\n", True)])
def test_a_terminal_is_asked(repo, answer, agreed):
    run_typing("cl-init", "--no-hosts", keys=answer, cwd=repo.path)
    assert (repo.path / ".git/hooks/commit-msg").exists() == agreed


def setting(repo, key):
    return repo.git("config", f"commitlore.{key}", check=False)


def notices(result):
    return {notice["reason"]: notice["detail"] for notice in result.of("notice")}


@pytest.fixture
def with_history(repo):
    """A repository that dropped a dependency and never wrote a record."""
    repo.commit("Start", files={"requirements.txt": "celery\nflask\n"})
    repo.commit(
        "Drop celery\n\nCelery lost tasks on restart.\n", files={"requirements.txt": "flask\n"}
    )
    return repo


def test_a_first_set_up_mines_and_ends_with_what_it_learned(with_history):
    result = init(with_history, "--yes", "--host=codex")
    assert (setting(with_history, "mine"), setting(with_history, "review")) == ("true", "")
    assert list(notices(result).items())[-2:] == [
        ("learned", "history holds 1 dropped dependency"),
        ("try-why", 'try: commitlore why "why not celery?"'),
    ]
    init(with_history, "--remove")
    assert setting(with_history, "mine") == setting(with_history, "guard") == ""
    assert not (with_history.path / ".git/lorepipe").exists()


@pytest.mark.parametrize("earlier", ["cl-init --no-hosts", "commitlore hooks install"])
def test_for_an_existing_user_mining_is_only_offered(with_history, earlier):
    with_history.sh(earlier)
    result = init(with_history, "--yes", "--no-hosts")
    assert setting(with_history, "mine") == ""
    assert notices(result)["offer"].endswith("git config commitlore.mine true")


def test_mining_that_was_turned_off_stays_off_and_does_not_run(with_history):
    with_history.git("config", "--global", "commitlore.mine", "false")
    said = notices(init(with_history, "--yes", "--no-hosts"))
    assert setting(with_history, "mine") == "false" and "learned" not in said
    assert said["try-why"] == "try: commitlore why requirements.txt"


@pytest.mark.parametrize(
    ("keys", "mine", "review"), [(b"y\n\n\n\n", "true", ""), (b"y\nn\nn\ny\n", "", "ask")]
)
def test_a_terminal_is_offered_mining_and_the_review(with_history, keys, mine, review):
    run_typing("cl-init", "--host=codex", keys=keys, cwd=with_history.path)
    assert (setting(with_history, "mine"), setting(with_history, "review")) == (mine, review)


def test_a_title_from_history_gives_the_shell_no_command(repo):
    document = (
        '# Use "$(touch ran)" `queues`\n\n## Status\n\nAccepted\n\n## Decision\n\nWe will queue.\n'
    )
    repo.commit("Decide", files={"docs/adr/0001-queues.md": document})
    question = notices(init(repo, "--yes", "--no-hosts"))["try-why"]
    assert question == 'try: commitlore why "Use touch ran queues"'


@pytest.mark.parametrize("option", ["--filter=tree:0", "--filter=blob:none", "--depth=1"])
def test_an_incomplete_clone_is_set_up_and_its_gaps_are_named(with_history, tmp_path, option):
    with_history.commit("Start over", "a.py")
    with_history.git("config", "uploadpack.allowFilter", "true")
    result = init(with_history.clone(tmp_path / "clone", option), "--yes", "--no-hosts")
    assert {"missing-blob", "partial-clone", "shallow-clone"} & set(notices(result))


def test_after_init_a_plain_commit_is_warned_of_a_revival(with_history):
    init(with_history, "--yes", "--no-hosts")
    with_history.write("requirements.txt", "celery\nflask\n")
    result = with_history.run("git", "commit", "--all", "--message=Queue the mail")
    assert result.status == 0 and "Celery lost tasks" in result.stderr


def test_a_damaged_receipt_is_named(repo):
    init(repo, "--no-hosts")
    repo.write(".git/lorepipe/setup.json", "{")
    assert "damaged-receipt" in notices(init(repo, "--remove"))
