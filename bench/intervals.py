"""Proportions with their uncertainty."""

from math import sqrt

Z_95 = 1.959964


def proportion(count, total):
    """`count` of `total`, with its Wilson 95% interval."""
    if not total:
        return {"count": 0, "total": 0, "rate": None, "low": 0.0, "high": 1.0}
    rate, pull = count / total, Z_95**2 / total
    middle = (rate + pull / 2) / (1 + pull)
    margin = Z_95 * sqrt(rate * (1 - rate) / total + pull / (4 * total)) / (1 + pull)
    bounds = {"low": round(max(middle - margin, 0), 4), "high": round(min(middle + margin, 1), 4)}
    return {"count": count, "total": total, "rate": round(rate, 4), **bounds}


def describe(found):
    if found["rate"] is None:
        return "none to measure"
    return "{rate:.0%} ({count} of {total}; 95% interval {low:.0%} to {high:.0%})".format_map(found)
