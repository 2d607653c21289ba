import runpy
import sys
import sysconfig
from pathlib import Path

import pytest

from testing.shell import run

RUNNER = Path(__file__).parents[1] / "conformance" / "run.py"
NAMES = [case["name"] for case in runpy.run_path(str(RUNNER))["load_cases"]()]
MATCHING = "guard: a proposal that revives"


def conform(*arguments):
    return run(sys.executable, RUNNER, *arguments)


@pytest.mark.parametrize("group", sorted({name.partition(" ")[0] for name in NAMES}))
def test_our_tools_conform(group):
    result = conform("--bin", sysconfig.get_path("scripts"), "-k", group)
    assert result.status == 0, result.stdout


@pytest.mark.parametrize(
    ("wrapper", "complaint"),
    [
        ('"$@"; exit 0', "exit code 0, expected 1"),
        ('"$@" | grep -v \'"type":"match"\'; exit 1', "got []"),
        ('"$@" | sed s/r-cookie1/r-other1/g; exit 1', "r-other1"),
        ('"$@" | sed \'/"type":"match"/p\'; exit 1', "expected ["),
        ("\"$@\" | sed '$d'; exit 1", "does not close"),
        ('"$@" --text', "not UTF-8 JSON Lines"),
    ],
)
def test_a_wrong_implementation_fails(tmp_path, wrapper, complaint):
    (tmp_path / "wrong").write_text(wrapper)
    result = conform("--prefix", f"sh '{tmp_path}/wrong'", "-k", MATCHING)
    assert result.status == 1
    assert complaint in result.stdout


def test_a_missing_implementation_fails(tmp_path):
    result = conform("--bin", tmp_path, "-k", MATCHING)
    assert (result.status, result.stdout.splitlines()[-1]) == (1, "0 passed, 1 failed")


def test_selecting_no_case_is_an_error():
    assert conform("-k", "no such case").status == 2
