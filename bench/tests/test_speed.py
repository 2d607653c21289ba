"""The speed and scale benches, on histories too small to judge any target."""

import json
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from testing.shell import run

BENCH = Path(__file__).parents[2] / "bench"
RIVAL = """\
echo "$@" >> {log}
case $1 in
  --version) echo 9.9.9 ;;
  context) echo nothing ;;
  stale) exit 2 ;;
esac
"""


def bench(script, *arguments):
    return run(sys.executable, BENCH / script, *arguments)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "small"
    assert bench("make_history.py", path, "--commits=100", "--files=20").status == 0
    return path


@pytest.fixture
def output(tmp_path):
    return tmp_path / "result.json"


def speed(history, output, *arguments):
    return bench("speed.py", f"--history={history}", "--runs=1", f"--output={output}", *arguments)


def rows_of(output):
    return {row["name"]: row for row in json.loads(output.read_text())["rows"]}


def test_a_partial_run_keeps_the_other_rows_of_the_same_machine(small, output):
    speed(small, output, "--rows", "read-hook")
    first = rows_of(output)
    result = speed(small, output, "--rows", "typical")
    rows = rows_of(output)
    assert list(rows) == ["typical", "read-hook"]
    assert rows["read-hook"] == first["read-hook"]
    assert rows["typical"]["megabytes"] > 0
    assert result.status == (0 if rows["typical"]["passed"] else 1)

    output.write_text(output.read_text().replace('"cores": ', '"cores": 99'))
    assert "another machine or history" in speed(small, output, "--rows", "stale").stderr
    assert rows_of(output) == rows


def test_a_real_history_is_given_records_and_only_read(small, output):
    bench("speed.py", f"--real={small}", "--runs=1", f"--output={output}", "--rows", "read-mined")
    assert list(rows_of(output)) == ["read-mined"]
    assert "The history is real" in json.loads(output.read_text())["method"]
    assert not (small / ".git" / "lorepipe").exists()


def test_commitlore_runs_beside_us_and_its_faults_are_results(small, output, tmp_path):
    log = tmp_path / "log"
    Path("rival.sh").write_text(RIVAL.format(log=shlex.quote(str(log))))
    speed(small, output, "--commitlore=sh rival.sh", "--rows", "amend", "validate", "stale")
    theirs = {name: row["commitlore"] for name, row in rows_of(output).items()}
    assert theirs["amend"]["complete"] is False
    assert theirs["validate"]["complete"] is True
    assert theirs["stale"] == {"version": "9.9.9", "failure": "exited 2"}
    assert "validate --message-file /" in log.read_text()


@pytest.mark.parametrize(
    ("command", "cause"), [("commitlore", "is lorepipe's own"), ("./absent", "no command")]
)
def test_what_is_not_commitlore_is_refused(small, output, command, cause):
    result = speed(small, output, f"--commitlore={command}")
    assert result.status == 2
    assert cause in result.stderr


def test_scale_takes_ready_histories_and_makes_the_rest(small, output):
    sizes = (f"--history={small}", "--commits", "100", "1000")
    result = bench("scale.py", *sizes, "--runs=1", "--rebuilds=1", f"--output={output}")
    report = json.loads(output.read_text())
    before, after = report["sizes"]
    assert (before["commits"], after["commits"]) == (100, 1000)
    for name, found in report["growth"].items():
        assert found["ratio"] == pytest.approx(after[name] / before[name], abs=1e-4)
    assert result.status == (0 if all(f["passed"] for f in report["growth"].values()) else 1)
    assert len(ElementTree.parse(output.with_suffix(".svg")).findall(".//{*}circle")) == 6
    assert not (small / ".git" / "lorepipe").exists()
