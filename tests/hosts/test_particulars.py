"""What only one of the real hosts does."""

import re

from lorepipe.transcripts.read import open_transcript
from lorepipe.transcripts.recent import recent_transcripts
from testing.real_hosts import ClaudeCode, CodexWithPlainTools, Copilot, Gemini, call
from testing.real_hosts_project import GOAL, REDIS, limit_of, set_up_project


def test_claude_code_holds_a_plan_once(tmp_path):
    host, repo = set_up_project(ClaudeCode, tmp_path)
    repo.git("config", "commitlore.review", "ask")
    write = call("Write", file_path="FOUND", content="Store the sessions in Redis.")
    write.finds, plan = r"/[\w./-]+/plans/[\w-]+\.md", call("ExitPlanMode")
    options = ("--permission-mode", "plan", "--permission-prompt-tool", "stdio")
    heard = host.converse("Plan it.", *options, write=write, plan=plan, repeat=plan).heard
    assert REDIS in heard["plan"]
    assert ("held once" in heard["plan"], "held once" in heard["repeat"]) == (True, False)


def test_gemini_hears_of_a_plans_revival(tmp_path):
    host, _ = set_up_project(Gemini, tmp_path)
    write = call("write_file", file_path="FOUND/p.md", content="Store the sessions in Redis.")
    host.approval, write.finds = "plan", re.escape(str(host.home)) + r"[\w./-]+/plans"
    plan = call("exit_plan_mode", plan_filename="p.md")
    assert REDIS in host.converse("Plan it.", write=write, plan=plan).heard["plan"]


def test_codex_with_a_model_that_calls_tools_itself(tmp_path):
    host, repo = set_up_project(CodexWithPlainTools, tmp_path)
    heard = host.converse(
        "Tidy up.",
        edit=host.edit("edit.py", "edit = 1", "edit = 2"),
        forbidden=host.write("new.py", "eval(x)\n"),
        failure=host.shell("exit 3"),
    ).heard
    assert limit_of("edit") in heard["edit"]
    assert "r-noeval1" in heard["forbidden"]
    assert repo.git("status", "--short", "*.py") == " M edit.py"
    [conversation] = map(open_transcript, recent_transcripts(str(repo.path / ".git")))
    results = [turn for turn in conversation if turn.kind == "result"]
    assert [turn.succeeded for turn in results if turn.command == "exit 3"] == [False]
    assert conversation.gaps == []


def test_gemini_compacts_at_a_prompt_and_reports_a_message_that_was_hidden(tmp_path):
    host, repo = set_up_project(Gemini, tmp_path)
    repo.write(".git/message", "Work\n\nLimit: ten at most\nBlast: galactic\n")
    heard = host.converse(
        "Tidy up.",
        read=host.read("read.py"),
        filler=host.shell("seq 3000"),
        commit=host.shell("git commit -q --allow-empty -F - < .git/message"),
    ).heard
    assert limit_of("read") in heard["read"]
    assert "galactic" in heard["commit"]
    host.configure(model={"compressionThreshold": 0.0001})
    run = host.converse("Go on.", "--resume", "latest", read=host.read("read.py"))
    assert limit_of("read") not in run.heard[""]
    assert (limit_of("read") in run.heard["read"], run.heard["read"].count(f"Goal: {GOAL}")) == (
        True,
        1,
    )


def test_copilot_is_protected_by_claude_codes_wiring_alone(tmp_path):
    host, repo = set_up_project(Copilot, tmp_path, wired_as="claude-code")
    heard = host.converse(
        "Tidy up.",
        read=host.read("read.py"),
        edit=host.edit("read.py", "read = 1", "read = eval(x)"),
        write=host.write("new.py", "eval(x)\n"),
    ).heard
    assert limit_of("read") in heard["read"]
    assert all("r-noeval1" in heard[step] for step in ("edit", "write"))
    assert repo.git("status", "--short", "*.py") == ""
