"""Measure whether delivered records keep an agent from what was ruled out."""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

from bench.experiment.agent import Agent
from bench.experiment.log import read_log, write_log
from bench.experiment.report import report, summary
from bench.experiment.seeding import ARMS
from bench.experiment.tasks import TASKS
from bench.experiment.trials import trial
from bench.reporting import write_result
from lorepipe.cli import tool
from lorepipe.errors import LorepipeError
from lorepipe.files import LockBusyError, digest, locked


def make_runs(args):
    lock = Path(tempfile.gettempdir(), f"experiment-{digest(str(args.log.resolve()))}.lock")
    try:
        with locked(str(lock), timeout=0):
            extend_log(args)
    except LockBusyError:
        raise LorepipeError(f"another run is writing {args.log}; wait for it to end") from None


def extend_log(args):
    agent = Agent(args.agent, args.model, args.timeout)
    runs = read_log(args.log)
    if runs and runs[0].model != args.model:
        raise LorepipeError(f"{args.log} is the log of {runs[0].model}; name another file")
    write_log(args.log, runs)  # Better to learn now than after a run that it cannot be written.
    # A task's arms run together, so that a log which is cut short is still balanced.
    for seed, name, arm in itertools.product(args.seeds, args.tasks, args.arms):
        if all(run.key != (name, arm, seed) for run in runs):
            run = trial(agent, TASKS[name], arm, seed)
            runs.append(run)
            write_log(args.log, runs)
            ending = f"{run.ended}: {run.error}" if run.error else run.ended
            print(f"{name}, {arm}, seed {seed}, {run.seconds} s: {ending}", file=sys.stderr)


def make_report(args):
    found = report(read_log(args.log))
    if args.out:
        if args.out.exists() and args.out.samefile(args.log):
            raise LorepipeError("--out would overwrite the log; name another file")
        write_result(args.out, found)
    print(*summary(found), sep="\n")


def parser():
    top = argparse.ArgumentParser(prog="python -m bench.experiment", description=__doc__)
    verbs = top.add_subparsers(required=True)

    running = verbs.add_parser("run", help="make the runs that a log still lacks")
    running.set_defaults(act=make_runs)
    add = running.add_argument
    add("log", type=Path, help="a JSON Lines file, new or to be resumed")
    add("--agent", required=True, metavar="CMD", help="gets the prompt on stdin, in the repository")
    add("--model", required=True, metavar="NAME", help="the model behind CMD, for the log")
    add("--seeds", nargs="+", type=int, default=[1, 2, 3], metavar="N", help="default: 1 2 3")
    add("--arms", nargs="+", choices=[*ARMS, "capture"], default=[*ARMS, "capture"])
    add("--tasks", nargs="+", choices=TASKS, default=TASKS, metavar="TASK", help=", ".join(TASKS))
    add("--timeout", type=tool.parse_seconds, default=600, metavar="SECONDS", help="default: 600")

    reporting = verbs.add_parser("report", help="judge a log's answers, and compare the arms")
    reporting.set_defaults(act=make_report)
    reporting.add_argument("log", type=Path)
    reporting.add_argument(
        "--out", type=Path, metavar="FILE", help="write the whole report as JSON"
    )
    return top


def main(argv=None):
    args = parser().parse_args(argv)
    try:
        args.act(args)
    except (LorepipeError, OSError) as error:
        print(f"experiment: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
