"""The sections on speed and scale."""

from timing.table import REAL_TABLE, TABLE

from page.text import NOT_MEASURED, Section, provenance, rounded, table, verdict

UNITS = {
    "a second": "s",
    "F": "F",
    "git log": "times `git log`",
    "10 MB of it": "times its time on 10 MB",
}
_TERMS = (
    'F is the time of `python -c "import msgspec, sqlite3"`: what a tool pays before it does '
    "anything. A typical path has the median number of active records. The targets are for "
    "100,000 commits with a record in every tenth."
)
GROWTH = {
    "query_milliseconds": "typical query, ms",
    "rebuild_seconds": "rebuild, s",
    "rebuild_megabytes": "rebuild, MB",
}


def speed(report):
    return _table_section("Speed", report, TABLE, _TERMS, "python bench/speed.py")


def speed_real(report):
    about = "Some of the same rows, on a real history with many merges, against the same targets."
    command = "python bench/speed.py --real CLONE"
    return _table_section("Speed on git/git", report, REAL_TABLE, about, command)


def _table_section(title, report, targets, about, command):
    rows = {row["name"]: row for row in report["rows"]} if report else {}
    theirs = {name: row["commitlore"] for name, row in rows.items() if "commitlore" in row}
    header = ["Work", "Time, ms", "Measured", "At most", "Verdict"]
    lines = [[row.about, *_cells(row, rows.get(row.name))] for row in targets]
    if theirs:
        header.append("CommitLore")
        for row, line in zip(targets, lines, strict=True):
            line.append(_theirs(theirs.get(row.name), row.baseline))
    blocks = [about, table(header, lines)]
    if report:
        blocks += [_conditions(report), report["method"], _comparison(theirs)]
    blocks.append(provenance(report, command))
    misses = [
        (row.about, _measured(found), f"at most {_limit(row)}")
        for row in targets
        if (found := rows.get(row.name)) and not _is_met(row, found)
    ]
    return Section(title, blocks, misses)


def _cells(row, found):
    if not found:
        return "", NOT_MEASURED, _limit(row), ""
    met = verdict(_is_met(row, found))
    return rounded(found["milliseconds"]), _measured(found), _limit(row), met


def _is_met(row, found):
    """By today's limits, which are the ones that the page shows."""
    fits = not row.megabytes or (found["megabytes"] or 0) <= row.megabytes
    return fits and found["ratio"] <= row.limit


def _measured(found):
    return _cost(rounded(found["ratio"]), found["baseline"], found["megabytes"])


def _limit(row):
    return _cost(f"{row.limit:.3g}", row.baseline, row.megabytes)


def _cost(ratio, baseline, megabytes=None):
    return f"{ratio} {UNITS[baseline]}" + (f", {megabytes:g} MB" if megabytes else "")


def _theirs(found, baseline):
    if not found:
        return ""
    if "failure" in found:
        return found["failure"]
    return _cost(rounded(found["ratio"]), baseline) + ("" if found["complete"] else ", incomplete")


def _conditions(report):
    runs = " or ".join(map(str, sorted({len(row["samples"]) for row in report["rows"]})))
    return (
        "The history has {commits:,} commits and {active_records:,} active records, of which the "
        "typical path has {typical[records]:,} and the busiest {busiest[records]:,}. "
    ).format_map(report["history"]) + f"Timed runs of each row: {runs}."


def _comparison(theirs):
    if not theirs:
        return "CommitLore was not run. `--commitlore CMD` runs it on the rows that it also offers."
    versions = ", ".join(sorted({f"`{found['version']}`" for found in theirs.values()}))
    return f"CommitLore ({versions}) ran on the same copy of the history, with its own index."


def scale(report):
    source = provenance(report, "python bench/scale.py")
    if not report:
        return Section("Scale", [source], [])
    sizes, lines, misses = report["sizes"], [], []
    step = "from {commits:,} commits to {0:,}".format(sizes[-1]["commits"], **sizes[-2])
    for name, about in GROWTH.items():
        found = report["growth"][name]
        growth = [f"{rounded(found['ratio'])} times", f"{found['limit']} times"]
        values = [rounded(size[name]) for size in sizes]
        lines.append([about, *values, *growth, verdict(found["passed"])])
        if found["passed"] is False:
            misses.append((f"{about}, {step}", growth[0], f"at most {growth[1]}"))
    for about, values in {
        "F, ms": [rounded(size["floor_milliseconds"]) for size in sizes],
        "active records": [f"{size['active_records']:,}" for size in sizes],
        "of them, on the typical path": [f"{size['typical']['records']:,}" for size in sizes],
    }.items():
        lines.append([about, *values, "", "", ""])
    header = [
        "Commits",
        *(f"{size['commits']:,}" for size in sizes),
        "Growth",
        "At most",
        "Verdict",
    ]
    blocks = [
        "![A query and a rebuild against the number of commits](results/scale.svg)",
        table(header, lines),
        f"Growth is {step}. {report['method']} "
        f"Timed queries of each history: {report['runs']}; rebuilds: {report['rebuilds']}.",
        source,
    ]
    return Section("Scale", blocks, misses)
