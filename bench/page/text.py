"""How numbers, tables and verdicts are written on the page."""

import math
from typing import NamedTuple

NOT_MEASURED = "not measured"


class Section(NamedTuple):
    title: str
    blocks: list[str]
    misses: list[tuple[str, str, str]]
    """The measure, its result and its target."""


def rounded(number):
    """Three significant digits, but never fewer than the whole number has."""
    decimals = 2 - math.floor(math.log10(abs(number))) if number else 0
    return f"{number:,.{max(decimals, 0)}f}"


def share(found):
    """A proportion, and its interval."""
    if not found["total"]:
        return "none to measure", ""
    count, total = found["count"], found["total"]
    interval = f"{percent(found['low'])} to {percent(found['high'])}"
    return f"{percent(count / total)} ({count:,} of {total:,})", interval


def percent(rate):
    return f"{rate:.1%}" if 0 < abs(rate) < 0.1 else f"{rate:.0%}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def verdict(passed):
    return {True: "met", False: "**missed**", None: ""}[passed]


def provenance(report, command):
    """Where and how the figures were taken."""
    if not report:
        return f"Not measured. To measure it, run `{command}`."
    machine = "{processor}, {cores} cores, {system}, Python {python}, git {git}"
    return (
        f"Measured on {report['measured_at'][:10]} with lorepipe {report['lorepipe']}, by "
        f"`{command}`. Machine: {machine.format_map(report['machine'])}."
    )
