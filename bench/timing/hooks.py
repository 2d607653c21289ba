"""The events that hooks are timed on, and the cost of hooks that observe or do nothing."""

import json
import uuid

COMMIT = "commit --quiet --allow-empty --message='fix: an ordinary change'"


def read_event(workload):
    return _tool_event(workload, "Read")


def edit_event(workload):
    added = "".join(line[1:] for line in workload.diff.read_text().splitlines(keepends=True)[3:23])
    return _tool_event(workload, "Edit", old_string="", new_string=added)


def _tool_event(workload, tool, **tool_input):
    """Each is of a new conversation, so that the records are really sent."""
    event = {
        "session_id": str(uuid.uuid4()),
        "cwd": str(workload.path),
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": {"file_path": str(workload.path / workload.typical), **tool_input},
    }
    return json.dumps(event).encode()


def time_observing_hook(workload):
    event = {
        "session_id": "bench",
        "cwd": str(workload.path),
        "hook_event_name": "UserPromptSubmit",
        "prompt": "Keep the retries under five, because the upstream limits our rate. " * 8,
    }
    workload.time("commitlore start")
    seconds = workload.time("cl-hook claude-code", stdin=json.dumps(event).encode())
    if not any((workload.path / ".git/lorepipe/spool").iterdir()):
        raise SystemExit("the observing hook stored nothing")
    workload.time("commitlore stop")
    return seconds


def time_idle_hooks(workload):
    """The message has a colon, so that commit-msg does start Python."""
    without = workload.time(f"git {COMMIT}")
    workload.time("commitlore hooks install")
    hooked = workload.time(f"git {COMMIT}")
    workload.time("commitlore hooks uninstall")
    return hooked - without
