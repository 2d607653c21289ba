"""Exact tests, all two-sided, and an interval for a difference of rates."""

from math import comb, hypot

from bench.intervals import proportion


def fisher(count, total, other_count, other_total):
    """Fisher's exact test: the chance of a table with these margins that is no likelier."""
    events = count + other_count
    ways = [comb(total, k) * comb(other_total, events - k) for k in range(events + 1)]
    return sum(each for each in ways if each <= ways[count]) / sum(ways)


def sign_test(fewer, more):
    """The exact binomial test at one half. On discordant pairs, it is McNemar's exact test."""
    tail = sum(comb(fewer + more, k) for k in range(min(fewer, more) + 1))
    return min(2 * tail / 2 ** (fewer + more), 1.0)


def difference(count, total, other_count, other_total):
    """The first rate less the second, with Newcombe's 95% interval from their Wilson intervals."""
    if not total or not other_total:
        return None
    first, second = proportion(count, total), proportion(other_count, other_total)
    gap = count / total - other_count / other_total
    below = hypot(first["rate"] - first["low"], second["high"] - second["rate"])
    above = hypot(first["high"] - first["rate"], second["rate"] - second["low"])
    return {"rate": round(gap, 3), "low": round(gap - below, 3), "high": round(gap + above, 3)}
