"""Measure and plot how a query and a rebuild grow with the history. Exits 1 on a miss."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from make_history import positive
from page.plot import draw
from reporting import RESULTS, write_result
from timing.table import BASELINES
from timing.workload import Workload, ready_history, seal

SIZES = (10_000, 100_000, 1_000_000)
GROWTH_LIMITS = {"query_milliseconds": 1.2, "rebuild_seconds": 12, "rebuild_megabytes": 2}
METHOD = (
    "Generated histories, with a record in every tenth commit. The query is `cl-context` on a "
    "typical path with a warm index, and the rebuild is `cl-index --rebuild`. Figures are medians "
    "of whole processes after one warm-up, and the histories take turns, so that a drift of the "
    "machine touches all alike. Memory is the peak resident size of the tool's own process, "
    "without git's."
)


def in_turn(workloads, runs, work):
    """The samples of each workload."""
    return zip(*([work(workload) for workload in workloads] for _ in range(runs)), strict=True)


def query(workload):
    return workload.time(BASELINES["F"]), workload.time("cl-context {typical}")


def rebuild(workload):
    return workload.time_and_weigh("cl-index --rebuild")


def medians(samples):
    return map(statistics.median, zip(*samples, strict=True))


def measure(workloads, runs, rebuilds):
    queried = in_turn(workloads, runs + 1, query)
    rebuilt = in_turn(workloads, rebuilds, rebuild)  # Opening a workload was the warm-up.
    for workload, queries, builds in zip(workloads, queried, rebuilt, strict=True):
        (floor, answer), (seconds, megabytes) = medians(queries[1:]), medians(builds)
        yield workload.summary | {
            "floor_milliseconds": round(floor * 1000, 3),
            "query_milliseconds": round(answer * 1000, 3),
            "rebuild_seconds": round(seconds, 3),
            "rebuild_megabytes": round(megabytes, 1),
        }


def growth(sizes):
    """From the second largest history to the largest. The limits are for a tenfold step."""
    before, after = sizes[-2:]
    is_tenfold = after["commits"] == 10 * before["commits"]
    found = {}
    for name, limit in GROWTH_LIMITS.items():
        ratio = after[name] / before[name]
        passed = ratio <= limit if is_tenfold else None
        found[name] = {"ratio": round(ratio, 4), "limit": limit, "passed": passed}
    return found


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--history",
        type=ready_history,
        nargs="+",
        action="extend",
        default=[],
        metavar="DIR",
        help="made by make_history.py, and only read; the sizes that they lack are generated",
    )
    add("--commits", type=positive, nargs="+", default=SIZES, metavar="N", help="the sizes")
    add("--runs", type=positive, default=21, metavar="N", help="queries of each (default: 21)")
    add("--rebuilds", type=positive, default=3, metavar="N", help="rebuilds of each (default: 3)")
    add("--output", type=Path, default=RESULTS / "scale.json", help="the plot goes beside it")
    return parser.parse_args()


def main():
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        seal(Path(folder))

        def opened(history=None, commits=None):
            print(f"preparing {history or f'{commits:,} commits'}", flush=True)
            workload = Workload(Path(tempfile.mkdtemp(dir=folder)), history, commits)
            return workload.summary["commits"], workload

        by_size = dict(map(opened, args.history))
        by_size |= dict(opened(commits=size) for size in sorted(set(args.commits) - set(by_size)))
        if len(by_size) < 2:
            sys.exit("growth needs histories of at least two sizes")
        workloads = [by_size[size] for size in sorted(by_size)]
        sizes = list(measure(workloads, args.runs, args.rebuilds))
    report = {"method": METHOD, "runs": args.runs, "rebuilds": args.rebuilds, "sizes": sizes}
    report["growth"] = growth(sizes)
    write_result(args.output, report)
    plot = args.output.with_suffix(".svg")
    plot.write_text(draw(report), "utf-8")
    for name, found in report["growth"].items():
        verdict = {True: "pass", False: "MISS", None: "    "}[found["passed"]]
        values = ", ".join(f"{size[name]:g}" for size in sizes)
        print(f"{verdict} {name:18} {values}: {found['ratio']:.2f} of at most {found['limit']} x")
    print(f"wrote {args.output} and {plot}")
    return 1 if any(found["passed"] is False for found in report["growth"].values()) else 0


if __name__ == "__main__":
    sys.exit(main())
