"""Write bench/figures.md, the plot and the README's headline from the files in bench/results."""

import argparse
import sys

from page import experiment, quality, speed
from page.headline import headline
from page.plot import draw
from page.text import table
from public_data import PROJECT
from reporting import RESULTS, read_result

SECTIONS = {
    "mining": quality.mining,
    "why": quality.why,
    "shortlist": quality.shortlist,
    "guard-diffs": quality.guard_diffs,
    "guard-prose": quality.guard_prose,
    "distiller": quality.distiller,
    "delivery": quality.delivery,
    "search": quality.search,
    "speed": speed.speed,
    "speed-real": speed.speed_real,
    "scale": speed.scale,
    "experiment": experiment.experiment,
}
START, END = "<!-- figures: written by bench/figures.py -->", "<!-- end of figures -->"
INTRODUCTION = (
    "`python bench/figures.py` writes this page from the files in "
    "[results](results), and a test fails when they disagree. [The README](README.md) says what "
    "each script needs. Sentences and questions that a model wrote for a test are marked as "
    "model-labelled; the project's headline figures use none of them."
)


def page(reports):
    sections = [describe(reports[name]) for name, describe in SECTIONS.items()]
    misses = [(section.title, *miss) for section in sections for miss in section.misses]
    blocks = ["# Figures", INTRODUCTION, "## Missed targets"]
    header = ["Section", "Measure", "Result", "Target"]
    blocks.append(table(header, misses) if misses else "None of those that were measured.")
    if absent := [name for name, report in reports.items() if not report]:
        blocks.append(f"Not measured: {', '.join(absent)}.")
    for section in sections:
        blocks += [f"## {section.title}", *section.blocks]
    return "\n\n".join(blocks) + "\n"


def readme(text, reports):
    before, _, rest = text.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        sys.exit(f"README.md has no place for the figures: add the lines {START} and {END}")
    return f"{before}{START}\n\n{headline(reports)}\n\n{END}{after}"


def read(path):
    return path.read_text("utf-8") if path.exists() else None


def generated():
    """What each file should hold, or None if it should not exist."""
    reports = {name: read_result(RESULTS / f"{name}.json") for name in SECTIONS}
    return {
        PROJECT / "bench" / "figures.md": page(reports),
        PROJECT / "README.md": readme(read(PROJECT / "README.md"), reports),
        RESULTS / "scale.svg": reports["scale"] and draw(reports["scale"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if any differs")
    only_check = parser.parse_args().check
    stale = {path: text for path, text in generated().items() if text != read(path)}
    for path, text in stale.items():
        name = path.relative_to(PROJECT)
        if only_check:
            print(f"{name} disagrees with the results: run python bench/figures.py")
        elif text is None:
            path.unlink()
            print(f"removed {name}")
        else:
            path.write_text(text, "utf-8")
            print(f"wrote {name}")
    return 1 if only_check and stale else 0


if __name__ == "__main__":
    sys.exit(main())
