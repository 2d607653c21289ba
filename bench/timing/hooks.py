"""The events that hooks are timed on, and the cost of hooks that observe or do nothing."""

import json
import uuid

COMMIT = "commit --quiet --allow-empty --message='fix: an ordinary change'"

REMARK = "Keep the retries under five, because the upstream limits our rate. " * 8


def read_event(workload):
    return _tool_event(workload, "Read")


def edit_event(workload):
    return _tool_event(workload, "Edit", old_string="", new_string=_added_lines(workload))


def prompt_event(workload):
    return _event(
        workload, "UserPromptSubmit", prompt=f"{workload.proposal}, in {workload.typical}"
    )


def _tool_event(workload, tool, **tool_input):
    given = {"file_path": str(workload.path / workload.typical), **tool_input}
    return _event(workload, "PreToolUse", tool_name=tool, tool_input=given)


def _event(workload, name, **fields):
    """Each is of a new conversation, so that the records are really sent."""
    event = {"session_id": str(uuid.uuid4()), "cwd": str(workload.path), "hook_event_name": name}
    return json.dumps(event | fields).encode()


def time_observing_hook(workload):
    return _time_observing(workload, hook_event_name="UserPromptSubmit", prompt=REMARK)


def time_observing_reply(workload):
    """Unlike a prompt, a reply is not guarded, so this is the cost of observing alone."""
    return _time_observing(workload, hook_event_name="Stop", last_assistant_message=REMARK)


def _time_observing(workload, **fields):
    event = {"session_id": "bench", "cwd": str(workload.path), **fields}
    workload.time("commitlore start")
    seconds = workload.time("cl-hook claude-code", stdin=json.dumps(event).encode())
    if not any((workload.path / ".git/lorepipe/spool").iterdir()):
        raise SystemExit("the observing hook stored nothing")
    workload.time("commitlore stop")
    return seconds


def time_idle_hooks(workload):
    return _time_hooked_commits(workload)[1]


def time_hooks_after_unseen_move(workload):
    """When HEAD has moved without the hooks, the next commit looks for stranded records."""
    return _time_hooked_commits(workload)[0]


def _time_hooked_commits(workload):
    """What the hooks add to two commits. The message has a colon, so commit-msg starts Python."""
    without = workload.time(f"git {COMMIT}")
    workload.time("commitlore hooks install")
    added = [workload.time(f"git {COMMIT}") - without for _ in range(2)]
    workload.time("commitlore hooks uninstall")
    return added


def time_guard_at_commit(workload):
    """Seconds that the guard adds to a commit of twenty lines, with the hooks installed."""

    def commit():
        with (workload.path / workload.typical).open("a") as file:
            file.write(_added_lines(workload))
        return workload.time(f"git {COMMIT} --all")

    workload.time("commitlore hooks install")
    commit()  # The first looks for stranded records.
    without = commit()
    with workload.setting("commitlore.guard", "warn"):
        guarded = commit()
    workload.time("commitlore hooks uninstall")
    return guarded - without


def _added_lines(workload):
    return "".join(line[1:] for line in workload.diff.read_text().splitlines(keepends=True)[3:23])
