"""Tripwire globs, held against git's own reading of `.gitignore`."""

import pytest

from lorepipe.protocol.validate import ShapeRules, check_shape
from lorepipe.protocol.values import Allowance, Tripwire

NAMES = ["a.py", "b.py", "^.py", "7.py", "*.py", "].py", "src/a.py", "src/b.py"]
GLOBS = ["[^a]*.py", "[!a]*.py", "[a^].py", "src/[^a].py", "[[:digit:]].py", "[^[:alpha:]].py"]


@pytest.mark.parametrize("glob", [*GLOBS, r"\*.py", "[^]a].py", "[[:punct:]].py"])
def test_a_glob_matches_what_git_would_ignore(repo, glob):
    repo.write(".gitignore", glob)
    ignored = repo.git("check-ignore", "--no-index", *(f"./{name}" for name in NAMES)).split()
    assert [f"./{name}" for name in NAMES if Tripwire(glob, "x").watches(name)] == ignored


def test_an_allowance_has_an_id_a_glob_and_a_reason():
    allowance = Allowance.parse("r-abc123 | tests/** | a fixture | no more")
    assert allowance == ("r-abc123", "tests/**", "a fixture | no more")
    assert allowance.covers("tests/a.py") and not allowance.covers("src/a.py")
    assert Allowance.parse("r-abc123 | tests/**") is None


@pytest.mark.parametrize(("groups", "is_tried"), [(8, True), (9, False)])
def test_every_choice_in_braces_is_tried_or_else_validation_warns(groups, is_tried):
    glob = "{a,b}" * groups
    assert Tripwire(glob, "x").watches("b" * groups) == is_tried
    assert bool(check_shape(f"S\n\nX-Forbid: {glob} | x", ShapeRules()).problems) != is_tried
