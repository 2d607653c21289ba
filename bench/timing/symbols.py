"""Symbol queries on a file of 3,000 lines, for the speed table."""

import functools
import random

PATH = "src/bench/ledger.py"
FUNCTIONS = 215
RECORDS = 50
LINES_A_FUNCTION = 10


def time_symbol_query(workload):
    """Seconds for a query whose versions of the file have all been parsed before."""
    name, record_id = _ledger(workload)
    return workload.time(f"cl-context {PATH}#{name}", must_print=record_id)


def time_first_symbol_query(workload):
    """The same with a warm index, but nothing parsed."""
    _ledger(workload)
    for cache in (workload.path / ".git" / "lorepipe").glob("symbols-*"):
        cache.unlink()
    return time_symbol_query(workload)


@functools.cache
def _ledger(workload):
    """Commit the file and its records. Returns the last function changed, and its record."""
    chance = random.Random(0)
    rates = [[1] * LINES_A_FUNCTION for _ in range(FUNCTIONS)]
    _commit(workload, rates, "Add the ledger")
    for number in range(RECORDS):
        changed, record_id = chance.randrange(FUNCTIONS), f"r-ledger{number:02}"
        rates[changed][chance.randrange(LINES_A_FUNCTION)] += 1
        _commit(workload, rates, f"Raise a rate\n\nLimit: rates only rise\nRecord-Id: {record_id}")
    workload.time("cl-index")
    return f"settle_{changed}", record_id


def _commit(workload, rates, message):
    file = workload.path / PATH
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n\n".join(_function(number, its) for number, its in enumerate(rates)))
    workload.time(f"git add {PATH}")
    workload.time(f"git commit --quiet --message='{message}'")


def _function(number, rates):
    steps = (f"    total += entries[{number}].fee({n}) * {rate}\n" for n, rate in enumerate(rates))
    return f"def settle_{number}(entries, total=0):\n{''.join(steps)}    return total\n"
