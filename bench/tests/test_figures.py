"""Every published figure comes from a result file. The numbers made up here are never published."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from testing.shell import run

PROJECT = Path(__file__).parents[2]
GENERATED = re.compile(r"<!-- figures:.*?<!-- end of figures -->", re.DOTALL)
MEASURED = re.compile(r"\d F\b|\b(precision|recall),? (of |is )?\d|\d% (precision|recall)|\bp = ")


def figures(root, *arguments):
    return run(sys.executable, root / "bench" / "figures.py", *arguments)


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(PROJECT / "bench", tmp_path / "bench")
    shutil.copy(PROJECT / "README.md", tmp_path)
    return tmp_path


def put(root, name, **report):
    stamp = json.loads((PROJECT / "bench/results/delivery.json").read_text())
    (root / f"bench/results/{name}.json").write_text(json.dumps(stamp | report))


def disagreeing(root):
    result = figures(root, "--check")
    assert result.status == (1 if result.stdout else 0)
    return [line.split()[0] for line in result.stdout.splitlines()]


def test_the_page_the_plot_and_the_readme_agree_with_the_results():
    assert disagreeing(PROJECT) == [], "run python bench/figures.py"


def test_no_other_page_holds_a_figure():
    pages = {PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")}
    texts = {page.name: GENERATED.sub("", page.read_text("utf-8")) for page in pages}
    assert {
        name: found[0] for name, text in texts.items() if (found := MEASURED.search(text))
    } == {}


def test_new_results_fail_the_check_until_they_are_written(copy):
    sizes = [
        {"commits": commits, "active_records": 9, "typical": {"records": 1}}
        | {"floor_milliseconds": 30, "query_milliseconds": query}
        | {"rebuild_seconds": commits / 100, "rebuild_megabytes": 40}
        for commits, query in ((100, 50), (1000, 75))
    ]
    growth = {
        "query_milliseconds": {"ratio": 1.5, "limit": 1.2, "passed": False},
        "rebuild_seconds": {"ratio": 10, "limit": 12, "passed": True},
        "rebuild_megabytes": {"ratio": 1, "limit": 2, "passed": True},
    }
    put(copy, "scale", runs=1, rebuilds=1, sizes=sizes, growth=growth)
    titles = {"count": 7, "total": 9, "low": 0.4, "high": 0.9}
    put(copy, "why", default={"issue-title": titles})
    before = (copy / "README.md").read_text()
    assert disagreeing(copy) == ["bench/figures.md", "README.md", "bench/results/scale.svg"]
    figures(copy)
    assert disagreeing(copy) == []
    after = (copy / "README.md").read_text()
    assert "| 7 of 9 |" in after
    assert GENERATED.sub("", after) == GENERATED.sub("", before)
    miss = "| Scale | typical query, ms, from 100 commits to 1,000 | 1.50 times | at most 1.2"
    assert miss in (copy / "bench/figures.md").read_text()


def test_a_row_misses_by_its_memory_too_and_commitlore_stands_beside_it(copy):
    row = {"name": "typical", "milliseconds": 45, "samples": [45], "baseline": "F", "ratio": 1.5}
    theirs = {"version": "9.9.9", "ratio": 30, "complete": False}
    history = {"commits": 9, "active_records": 3}
    history |= {"typical": {"records": 1}, "busiest": {"records": 2}}
    put(copy, "speed", history=history, rows=[row | {"megabytes": 41, "commitlore": theirs}])
    figures(copy)
    page = (copy / "bench/figures.md").read_text()
    assert "| 45.0 | 1.50 F, 41 MB | 2 F, 40 MB | **missed** | 30.0 F, incomplete |" in page
    assert "| `cl-stale` |  | not measured | 6 F |" in page


def test_a_missing_file_shows_as_not_measured(copy):
    for result in (copy / "bench/results").glob("*.json"):
        result.unlink()
    assert figures(copy).status == 0
    sections = (copy / "bench/figures.md").read_text().split("\n## ")[2:]
    assert len(sections) == 12
    assert all("Not measured. To measure it, run" in section for section in sections)
    assert not (copy / "bench/results/scale.svg").exists()
