"""Measure the speed table on a generated history or git/git. Exits 1 if a row misses its limit.

F is the time of `python -c "import msgspec, sqlite3"`, measured in turn with each row.
"""

import argparse
import statistics
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from make_history import positive
from reporting import RESULTS, machine, now, read_result, write_result
from timing.commitlore import CommitLore
from timing.real import annotate_clone
from timing.table import BASELINES, REAL_TABLE, TABLE
from timing.workload import Workload, ready_history, seal

METHOD = (
    "Medians of wall-clock time after one warm-up, each run in turn with its baseline, on a copy "
    "of the history with a warm index. Rows time whole processes, except that a lookup is one call "
    "in process and an MCP query is one round trip to a running server. What hooks add is the "
    "difference between runs with and without them. Memory is the peak resident size of the "
    "tool's own process, without git's, in a further run. The first eight lookups in an open "
    "index each ask git which files exist, and later ones, which set the median, do not."
)

REAL_METHOD = " The history is real, and one commit in ten was given a generated record in a note."


def time_once(row, workload):
    if callable(row.work):
        return row.work(workload)
    must_print = row.before(workload) if row.before else row.says
    return workload.time(row.work, must_print, row.stdin(workload) if row.stdin else None)


def measure(row, workload, runs):
    workload.time("cl-index")
    baseline = BASELINES[row.baseline]
    if row.mines:
        workload.time("cl-mine")
    with workload.setting("commitlore.mine", "true") if row.mines else nullcontext():
        pairs = [(workload.time(baseline), time_once(row, workload)) for _ in range(runs + 1)][1:]
    base, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    if row.megabytes and row.before:
        row.before(workload)
    megabytes = workload.time_and_weigh(row.work)[1] if row.megabytes else None
    return {
        "name": row.name,
        "about": row.about,
        "measured_at": now(),
        "milliseconds": round(ours * 1000, 3),
        "samples": [round(seconds * 1000, 3) for _, seconds in pairs],
        "baseline": row.baseline,
        "baseline_milliseconds": round(base * 1000, 3),
        "ratio": round(ours / base, 4),
        "ratio_limit": round(row.limit, 4),
        "ratio_goal": row.goal,
        "megabytes": megabytes,
        "megabytes_limit": row.megabytes,
        "passed": ours <= row.limit * base and (megabytes is None or megabytes <= row.megabytes),
    }


def show(result):
    line = (
        "{name:12} {milliseconds:9.2f} ms {ratio:7.3f} of at most {ratio_limit:.3g} x {baseline}"
        " ({baseline_milliseconds:.0f} ms)"
    )
    if result["ratio_goal"]:
        line += ", goal {ratio_goal:g}"
    if result["megabytes"]:
        line += ", {megabytes} of at most {megabytes_limit} MB"
    if theirs := result.get("commitlore"):
        line += "; CommitLore "
        line += "{commitlore[failure]}" if "failure" in theirs else "{commitlore[ratio]:.3f}"
    print("pass" if result["passed"] else "MISS", line.format_map(result), flush=True)


def earlier_rows(output, history):
    """The rows that a partial run keeps. One file describes one machine and one history."""
    if not (earlier := read_result(output)):
        return {}
    if earlier["machine"] != machine() or earlier["history"].get("tip") != history["tip"]:
        sys.exit(f"{output} is of another machine or history: measure every row, or use --output")
    return {row["name"]: row for row in earlier["rows"]}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add, names = parser.add_argument, [row.name for row in TABLE]
    add("--history", type=ready_history, metavar="DIR", help="made by make_history.py; only read")
    add(
        "--real", type=Path, metavar="DIR", help="a clone of git/git, to measure instead; only read"
    )
    add("--commits", type=positive, default=100_000, metavar="N", help="size of a new history")
    add("--runs", type=positive, default=11, metavar="N", help="runs of each row (default: 11)")
    add("--rows", nargs="+", choices=names, metavar="ROW", help=f"only these: {', '.join(names)}")
    add("--commitlore", metavar="CMD", help="run CommitLore too, where it does the same work")
    add("--output", type=Path, metavar="FILE", help="default: results/speed[-real].json")
    args = parser.parse_args()
    args.output = args.output or RESULTS / ("speed-real.json" if args.real else "speed.json")
    try:
        args.commitlore = None if args.commitlore is None else CommitLore(args.commitlore)
    except ValueError as error:
        parser.error(f"--commitlore: {error}")
    return args


def main():
    args = parse_arguments()
    table = REAL_TABLE if args.real else TABLE
    chosen = [row for row in table if not args.rows or row.name in args.rows]
    with tempfile.TemporaryDirectory() as folder:
        seal(Path(folder))
        history = annotate_clone(args.real, Path(folder, "clone")) if args.real else args.history
        workload = Workload(Path(folder), history, args.commits)
        results = earlier_rows(args.output, workload.summary) if args.rows else {}
        for row in chosen:
            result = results[row.name] = measure(row, workload, args.runs)
            if args.commitlore and row.theirs:
                result["commitlore"] = args.commitlore.measure(row, workload, args.runs)
            show(result)
            # After each row, so that a run that stops can be finished with --rows.
            rows = [results[each.name] for each in table if each.name in results]
            write_result(
                args.output,
                {
                    "method": METHOD + REAL_METHOD * bool(args.real),
                    "history": workload.summary,
                    "rows": rows,
                },
            )
    print(f"wrote {args.output}")
    return 0 if all(results[row.name]["passed"] for row in chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
