"""Start-up is most of a hook's time, so each hook loads only what its own work needs."""

import json
import sys

import pytest

RUN_AND_LIST_MODULES = """
import sys
from lorepipe_tools.hook import tool
status = tool(sys.argv[2:])
with open(sys.argv[1], "w") as listing:
    for name, module in sys.modules.items():
        print(name, hasattr(module, "__path__"), file=listing)
sys.exit(status)
"""
NEVER = (
    "anyio asyncio dataclasses email hashlib http json logging mcp numpy onnxruntime pathlib pygit2"
    " rich tempfile tomlkit tree_sitter urllib yaml"
    " lorepipe.ci lorepipe.doctor lorepipe.mcp lorepipe.render lorepipe.report lorepipe.search"
    " lorepipe.setup lorepipe.symbols lorepipe.history.symbols.query lorepipe.capture.distiller"
)
ENGLISH = "Stemmer lorepipe.english"
GUARD = f"{ENGLISH} lorepipe.guard"
WRITING = "lorepipe.capture lorepipe.journal.write lorepipe.rewrites lorepipe.sync"
INGEST = "lorepipe.history.ingest lorepipe.protocol.parse"
IDLE = f"{GUARD} {WRITING} lorepipe.history lorepipe.protocol lorepipe.briefing"


def tool_call(event, tool, **arguments):
    return {"hook_event_name": event, "tool_name": tool, "tool_input": arguments}


READ = tool_call("PreToolUse", "Read", file_path="a.py")
HOST_HOOKS = {
    "read": (READ, f"{GUARD} {WRITING} {INGEST} lorepipe.shell lorepipe.journal"),
    "edit": (
        tool_call("PreToolUse", "Write", file_path="a.py", content="x = 1\n"),
        f"{WRITING} {INGEST} lorepipe.guard.judge lorepipe.guard.score_prose",
    ),
    "command": (
        tool_call("PreToolUse", "Bash", command="make"),
        f"{ENGLISH} {WRITING} lorepipe.git lorepipe.protocol",
    ),
    "after-edit": (tool_call("PostToolUse", "Write", file_path="a.py"), f"{IDLE} lorepipe.git"),
    "prompt": (
        {"hook_event_name": "UserPromptSubmit", "prompt": "Tidy a.py"},
        f"{WRITING} {INGEST} lorepipe.guard.judge lorepipe.guard.score_diff",
    ),
    "stop": ({"hook_event_name": "Stop"}, f"{IDLE} lorepipe.git"),
    "start": ({"hook_event_name": "SessionStart"}, IDLE),
    "compaction": ({"hook_event_name": "PreCompact"}, IDLE),
}
GIT_HOOKS = {
    "prepare-commit-msg .git/COMMIT_EDITMSG message": f"{GUARD} lorepipe.history lorepipe.sync",
    "commit-msg .git/COMMIT_EDITMSG": f"{GUARD} lorepipe.capture lorepipe.sync",
    "post-commit": f"{GUARD} lorepipe.sync",
    "post-rewrite amend": f"{GUARD} lorepipe.transcripts lorepipe.sync",
    "post-checkout HEAD HEAD 1": f"{GUARD} lorepipe.transcripts lorepipe.sync",
    "post-merge 0": f"{GUARD} lorepipe.transcripts lorepipe.sync",
    "pre-push origin nowhere": f"{GUARD} lorepipe.transcripts lorepipe.rewrites",
}


@pytest.fixture
def load(repo, tmp_path):
    """Run a hook on a warm index, and return its output and `{module: is a package}`."""
    repo.record("r-small01", "a.py")
    repo.run("cl-inject", "a.py")
    repo.write(
        ".git/COMMIT_EDITMSG", "Cap it\n\nLimit: ten at most\nX-Scope: a.py\nRecord-Id: r-capped1\n"
    )

    def run(*arguments, event=None):
        listing = tmp_path / "modules"
        stdin = json.dumps(event | {"session_id": "one"}) if event else ""
        done = repo.run(
            sys.executable, "-c", RUN_AND_LIST_MODULES, listing, *arguments, stdin=stdin
        )
        assert (done.status, done.stderr) == (0, "")
        rows = map(str.split, listing.read_text().splitlines())
        return done.stdout, {name: is_package == "True" for name, is_package in rows}

    return run


@pytest.mark.parametrize("name", HOST_HOOKS)
def test_a_host_hook_loads_nothing_heavy(load, name):
    event, unwanted = HOST_HOOKS[name]
    _, modules = load("claude-code", event=event)
    assert [each for each in f"{NEVER} argparse {unwanted}".split() if each in modules] == []


@pytest.mark.parametrize("arguments", GIT_HOOKS, ids=lambda arguments: arguments.split()[0])
def test_a_git_hook_loads_nothing_heavy(load, arguments):
    _, modules = load("git", *arguments.split())
    assert [each for each in f"{NEVER} {GIT_HOOKS[arguments]}".split() if each in modules] == []


def test_a_record_reaches_a_read_hook_through_at_most_forty_files(load):
    """A package's `__init__.py` holds only a docstring, and is not counted."""
    text, modules = load("claude-code", event=READ)
    files = [name for name in modules if name.startswith("lorepipe") and not modules[name]]
    assert "stays small" in text
    assert len(files) <= 40, files
