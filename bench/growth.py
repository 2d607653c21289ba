"""Check that time grows linearly with the input: in each regular expression, parser and tool.

It compares CPU time at sizes four times apart, and exits 1 if anything grows faster.
"""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import chdir, suppress
from functools import partial
from itertools import product
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from growth_patterns import expressions, pumps
from growth_texts import growths
from growth_tools import CASES, seconds_of_script

from testing.parsers import PARSERS

STEP = 4
WORST_RATIO = 9  # Over a step, linear time grows 4 times and quadratic time 16.
WORST_TOOL_RATIO = 6.5
PATIENCE = 3
TOOL_PATIENCE = 15


class TooSlowError(BaseException):
    pass


def give_up(*_):
    raise TooSlowError


def seconds_of(work, given):
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    with suppress(TooSlowError):
        work(given)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - start


def outgrows(cost, grow, size, negligible):
    """What is wrong, if anything. One bad ratio may be noise, so the next step must repeat it."""
    times = [cost(grow(size))]
    while len(times) < 3:
        if times[-1] >= PATIENCE:
            break
        if times[-1] < negligible or (times[1:] and times[-1] < WORST_RATIO * times[-2]):
            return None
        times.append(cost(grow(size * STEP ** len(times))))
    if times[-1] < min(PATIENCE, WORST_RATIO * times[-2] if times[1:] else PATIENCE):
        return None
    return ", ".join(f"{took:.3f} s for {size * STEP**at:,}" for at, took in enumerate(times))


def check_patterns(_):
    for expression in expressions():
        cost = partial(seconds_of, expression.run)
        for start, unit, end in pumps(expression.pattern):
            grow = lambda size: start + unit * (size // len(unit) + 1) + end  # noqa: B023, E731
            if fault := outgrows(cost, grow, 2000, negligible=0.0005):
                yield f"{expression.place}, {start!r} and many {unit!r}: {fault}"
                break


def check_parsers(names):
    for name in names or PARSERS:
        parser = PARSERS[name]
        cost = partial(seconds_of, parser.survive)
        for number, sample in enumerate(parser.samples, 1):
            parser.survive(sample)
            for how, grow in growths(sample):
                if fault := outgrows(cost, grow, 12_000, negligible=0.004):
                    yield f"{name}, sample {number}, {how}: {fault}"


def check_tools(names):
    """Start-up flatters the ratio, so the bar is lower."""
    for name in names or CASES:
        case = CASES[name]
        for script, shape in product(case.scripts, case.shapes):
            cost = partial(seconds_of_script, script, TOOL_PATIENCE)
            small, large = (cost(case.grow(shape, size)) for size in (case.size // STEP, case.size))
            times = f"{name}, {shape}, {script[:24]}: {small:.1f} s, then {large:.1f} s"
            if large >= min(WORST_TOOL_RATIO * small, 0.9 * TOOL_PATIENCE):
                yield f"{times}: TOO STEEP"
            else:
                print(times, flush=True)


CHECKS = {"patterns": check_patterns, "parsers": check_parsers, "tools": check_tools}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=CHECKS, help="default: all")
    parser.add_argument("names", nargs="*", help="only these parsers or tools")
    args = parser.parse_args()
    signal.signal(signal.SIGVTALRM, give_up)
    faults = 0
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for check in [args.check] if args.check else CHECKS:
            for fault in CHECKS[check](args.names):
                faults += 1
                print(fault, flush=True)
    print(f"{faults} grew faster than their input")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
