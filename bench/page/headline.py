"""The few figures that the README repeats. They come from real repositories and conversations."""

from page.text import NOT_MEASURED, table


def headline(reports):
    lines = [
        ("Reverted patches, applied again, that the guard caught", "mining", _reverts),
        ("Ordinary commits that it flagged", "mining", _flagged),
        ("Issue titles for which `why` has the fix in its top three", "why", _titles),
        ("Decisions that word rules found in unseen conversations", "distiller", _distilled),
        ("A query on git/git", "speed-real", _speed),
    ]
    rows = [
        (about, describe(reports[name]) if reports[name] else NOT_MEASURED)
        for about, name, describe in lines
    ]
    link = "[The figures](bench/figures.md) give the methods, the machine and every missed target."
    return f"{table(['Measure', 'Result'], rows)}\n\n{link}"


def _count(found):
    return "{count:,} of {total:,}".format_map(found) if found else NOT_MEASURED


def _reverts(report):
    return _count(report.get("other_reverts"))


def _flagged(report):
    return f"{_count(report['ordinary_flagged'])}, in {len(report['repositories'])} repositories"


def _titles(report):
    return _count(report["default"].get("issue-title"))


def _distilled(report):
    return f"{_count(report['unseen']['recall'])} (model-labelled)"


def _speed(report):
    # A ratio, since the machine's own speed drifts from one row to the next.
    rows = (row for row in report["rows"] if row["name"] == "typical")
    floor = '`python -c "import msgspec, sqlite3"`'
    return next((f"{row['ratio']:.1f} times {floor}" for row in rows), NOT_MEASURED)
