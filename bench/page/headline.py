"""The few figures that the README repeats. Where there are held-out ones, it gives those."""

from page.text import NOT_MEASURED, rounded, table


def headline(reports):
    lines = [
        ("Speed", "speed", _speed),
        ("Scale", "scale", _scale),
        ("Guard, held-out sentences", "guard-prose", _sentences),
        ("Guard, diffs of a task left out", "guard-diffs", _diffs),
        ("Guard, false alarms", "guard-diffs", _alarms),
        ("Delivery in 800 tokens", "delivery", _delivery),
    ]
    rows = [
        (about, describe(reports[name]) if reports[name] else NOT_MEASURED)
        for about, name, describe in lines
    ]
    link = "[The figures](docs/figures.md) give the methods, the machine and every missed target."
    return f"{table(['Measure', 'Result'], rows)}\n\n{link}"


def _speed(report):
    rows = {row["name"]: row for row in report["rows"]}
    # Ratios, since the machine's own speed drifts from one row to the next.
    times = [
        f"{about} {rows[name]['ratio']:.1f} times"
        for name, about in (("typical", "a query"), ("edit-hook", "an edit hook with its guard"))
        if name in rows
    ]
    size = f"on {report['history']['commits']:,} commits"
    floor = '`python -c "import msgspec, sqlite3"`'
    return f"{', and '.join(times)}, as long as {floor}, {size}" if times else NOT_MEASURED


def _scale(report):
    largest = report["sizes"][-1]
    return (
        f"a query {rounded(largest['query_milliseconds'])} ms, a rebuild of the index "
        f"{rounded(largest['rebuild_seconds'])} s, on {largest['commits']:,} commits"
    )


def _sentences(report):
    return _quality(report["held_out"]) + " (model-labelled)"


def _diffs(report):
    return _quality(report["left_out"])


def _alarms(report):
    return (
        "{corpus_diffs[by_path][count]} of {corpus_diffs[by_path][total]} diffs by agents, "
        "{own_commits[by_path][count]} of {own_commits[by_path][total]} of our commits"
    ).format_map(report["false_alarms"])


def _quality(found):
    return ", ".join(
        "{0} {count} of {total}".format(name, **found[name]) for name in ("precision", "recall")
    )


def _delivery(report):
    ours, plain = (report["routes"][route]["mean_share"] for route in ("cl-inject", "git log"))
    return f"on average {ours:.0%} of what is in force for a file; `git log` gives {plain:.0%}"
