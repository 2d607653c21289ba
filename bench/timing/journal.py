"""What the journal costs at 100,000 rows, of which half are traces."""

import json
import shlex

ROWS = 100_000
UNUSED = {
    **dict.fromkeys(("note", "goal", "decision", "task", "trace_id", "claim", "outcome"), ""),
    **{name: [] for name in ("tags", "next_actions", "files", "evidence", "depends_on")},
}


def rows():
    """As CortexLog writes them, with a task left open in every thousand."""
    for step in range(ROWS // 6 + 1):
        task = f"Move module {step} to the new client"
        yield {"kind": "checkpoint", "goal": "Ship", "decision": "Stream", "next_actions": [task]}
        yield {"kind": "note", "note": f"Module {step} retries twice", "tags": ["retries"]}
        for number in range(3 * step + 1, 3 * step + 4):
            yield {
                "kind": "trace",
                "trace_id": f"t{number}",
                "claim": f"Check {number} passes",
                "outcome": "confirmed",
                "evidence": ["make test"],
                "depends_on": [f"t{number - 1}"] if number > 1 else [],
            }
        yield (
            {"kind": "resolve", "task": task} if step % 1000 else {"kind": "note", "note": "Later"}
        )


def _time(workload, arguments):
    path = workload.path / ".git" / "bench-journal.jsonl"
    if not path.exists():
        with path.open("w") as file:
            for _, row in zip(range(ROWS), rows(), strict=False):
                print(json.dumps({"ts": "2026-01-01T00:00:00+00:00", **UNUSED, **row}), file=file)
    return workload.time(f"cl-journal --db {shlex.quote(str(path))} {arguments}")


def time_note(workload):
    return _time(workload, "add 'The client retries twice'")


def time_trace(workload):
    """Its dependency is the oldest trace, so the whole file is searched."""
    return _time(workload, "trace --claim Builds --outcome pending --depends-on t1")


def time_resolve(workload):
    _time(workload, "checkpoint --goal Ship --decision Stream --next 'Write the manual'")
    return _time(workload, "resolve 'Write the manual'")


def time_verify(workload):
    return _time(workload, "verify")


def time_handoff(workload):
    return _time(workload, "handoff --verified")
