"""What our hooks cost when they only observe, and when they have nothing to do."""

import json

COMMIT = "commit --quiet --allow-empty --message='fix: an ordinary change'"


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
