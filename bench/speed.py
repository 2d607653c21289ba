"""Measure the speed table on a generated history. Exits 1 if a row misses its limit.

F is the time of `python -c "import msgspec, sqlite3"`, measured in turn with each row.
"""

import argparse
import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from hook_costs import time_idle_hooks, time_observing_hook
from mcp_query import time_mcp_query
from workload import Workload

import lorepipe

BASELINES = {
    "F": f'{shlex.quote(sys.executable)} -c "import msgspec, sqlite3"',
    "git log": "git log",
}
METHOD = (
    "Medians of wall-clock time after one warm-up, each run in turn with its baseline, on a copy "
    "of the history. Rows time whole processes, except that lookup times one call in process. "
    "Memory is the peak resident size of the tool's own process, without git's, in a further run."
)


@dataclass
class Row:
    name: str
    about: str
    work: str | Callable[[Workload], float]
    """A command, where {names} are the workload's attributes; or a function that times itself."""
    limit: float
    baseline: str = "F"
    megabytes: int | None = None
    before: Callable[[Workload], str] | None = None
    """Changes the repository before each run, and returns an id that the answer must hold."""


QUERY = "cl-context {typical}"
TABLE = [
    Row("typical", "cl-context, typical path, warm", QUERY, 2, megabytes=40),
    Row("busiest", "cl-context, busiest path", "cl-context {busiest}", 3),
    Row("commit", "first query after a commit", QUERY, 3, before=Workload.commit),
    Row("amend", "first query after an amend", QUERY, 3, before=Workload.amend),
    Row("switch", "first query after a branch switch", QUERY, 3, before=Workload.switch),
    Row("validate", "cl-validate, references checked", "cl-validate --message-file {message}", 2.2),
    Row("stale", "cl-stale", "cl-stale", 6),
    Row("rebuild", "cl-index --rebuild", "cl-index --rebuild", 5, "git log", megabytes=150),
    Row("parse", "git log | cl-parse, warm", "git log | cl-parse", 2, "git log"),
    Row("lookup", "one path lookup in an open index", Workload.time_lookup, 1 / 30),
    Row("proposal", "cl-guard --proposal", "cl-guard --proposal {proposal}", 3),
    Row("diff", "cl-guard --diff, 2,000 lines", "cl-guard --diff {diff}", 10),
    Row("inject", "cl-inject, typical path", "cl-inject {typical}", 2),
    Row("read-hook", "read hook, typical path", Workload.time_read_hook, 2),
    Row("edit-hook", "edit hook with its guard", Workload.time_edit_hook, 3),
    Row("observe", "observing hook, a prompt", time_observing_hook, 2),
    Row("idle-hooks", "git hooks, added to a commit", time_idle_hooks, 5),
    Row("mcp", "one MCP query, warm", time_mcp_query, 1 / 3),
]


def time_once(row, workload):
    if callable(row.work):
        return row.work(workload)
    return workload.time(row.work, must_print=row.before(workload) if row.before else None)


def measure(row, workload, runs):
    workload.time("cl-index")
    baseline = BASELINES[row.baseline]
    pairs = [(workload.time(baseline), time_once(row, workload)) for _ in range(runs + 1)][1:]
    base, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    megabytes = workload.peak_megabytes(row.work) if row.megabytes else None
    return {
        "name": row.name,
        "about": row.about,
        "milliseconds": round(ours * 1000, 3),
        "samples": [round(seconds * 1000, 3) for _, seconds in pairs],
        "baseline": row.baseline,
        "baseline_milliseconds": round(base * 1000, 3),
        "ratio": round(ours / base, 4),
        "ratio_limit": round(row.limit, 4),
        "megabytes": megabytes,
        "megabytes_limit": row.megabytes,
        "passed": ours <= row.limit * base and (megabytes is None or megabytes <= row.megabytes),
    }


def show(result):
    row = (
        "{about:34} {milliseconds:9.2f} ms {ratio:7.3f} of at most {ratio_limit:.3g} x {baseline}"
        " ({baseline_milliseconds:.0f} ms)"
    )
    if result["megabytes"]:
        row += ", {megabytes} of at most {megabytes_limit} MB"
    print("pass" if result["passed"] else "MISS", row.format_map(result), flush=True)


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "system": platform.platform(),
        "processor": next(models, platform.machine()),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "git": subprocess.check_output(["git", "version"], text=True).split()[2],
    }


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--history", type=Path, metavar="DIR", help="one made by make_history.py; it is only read")
    add("--commits", type=int, default=100_000, metavar="N", help="size of a generated history")
    add("--runs", type=int, default=11, metavar="N", help="timed runs of each row (default: 11)")
    add("--rows", nargs="+", choices=[row.name for row in TABLE], help="default: all")
    add("--output", type=Path, metavar="FILE", help="default: bench/results/speed-TIME.json")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if args.history and not (args.history / ".git").is_dir():
        parser.error(f"{args.history} is not the root of a git repository")
    return args


def main():
    args = parse_arguments()
    started = datetime.now(UTC)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        workload = Workload(Path(folder), args.history, args.commits)
        for row in TABLE:
            if not args.rows or row.name in args.rows:
                results.append(measure(row, workload, args.runs))
                show(results[-1])
    report = {
        "measured_at": f"{started:%Y-%m-%dT%H:%M:%SZ}",
        "lorepipe": lorepipe.__version__,
        "machine": machine(),
        "method": METHOD,
        "runs": args.runs,
        "history": workload.summary,
        "rows": results,
    }
    output = args.output or Path(__file__).parent / f"results/speed-{started:%Y%m%d-%H%M%S}.json"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(report, indent=2) + "\n")
    print(f"wrote {output}")
    return 0 if all(result["passed"] for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
