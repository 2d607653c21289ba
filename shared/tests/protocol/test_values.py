"""Tripwire globs, held against git's own reading of `.gitignore`."""

import pytest

from lorepipe.protocol.values import Tripwire

NAMES = ["a.py", "b.py", "^.py", "7.py", "*.py", "].py", "src/a.py", "src/b.py"]
GLOBS = ["[^a]*.py", "[!a]*.py", "[a^].py", "src/[^a].py", "[[:digit:]].py", "[^[:alpha:]].py"]


@pytest.mark.parametrize("glob", [*GLOBS, r"\*.py", "[^]a].py", "[[:punct:]].py"])
def test_a_glob_matches_what_git_would_ignore(repo, glob):
    repo.write(".gitignore", glob)
    ignored = repo.git("check-ignore", "--no-index", *(f"./{name}" for name in NAMES)).split()
    assert [f"./{name}" for name in NAMES if Tripwire(glob, "x").watches(name)] == ignored
