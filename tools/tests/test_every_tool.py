import re
import tomllib
from pathlib import Path

import pytest

from lorepipe import __version__
from lorepipe_tools.verbs import VERBS
from testing.shell import run

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
HOOK = "cl-hook"  # Hosts read exit code 2 as a block.
OWN_EXIT_CODES = {HOOK: {"0", "1"}, "cl-mcp": {"0", "2"}}

pytestmark = pytest.mark.parametrize("tool", PROJECT["scripts"])


def test_version(tool):
    result = run(tool, "--version")
    assert (result.status, result.stdout) == (0, f"{tool} (lorepipe) {__version__}\n")


def test_help_has_an_example_and_the_exit_codes(tool):
    result = run(tool, "--help")
    example, _, codes = result.stdout.partition("\nexample:\n")[2].partition("\nexit codes:\n")
    assert result.status == 0
    assert tool in example
    listed = set(re.findall(r"^  (\d)  \w", codes, re.MULTILINE))
    assert listed == OWN_EXIT_CODES[tool] if tool in OWN_EXIT_CODES else listed >= {"0", "2", "3"}


def test_an_unknown_flag_gets_one_sentence(tool):
    result = run(tool, "--no-such-flag")
    [sentence] = result.stderr.splitlines()
    assert result.status == (0 if tool == HOOK else 2)
    assert sentence.startswith(f"{tool}: ")
    assert f"{tool} --help" in sentence


def test_the_front_door_offers_it(tool):
    assert tool == "commitlore" or tool.removeprefix("cl-") in VERBS
