import os

import pytest

from lorepipe.git import remote


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("origin main", False),
        ("origin main --dry-run", True),
        ("--dry", True),
        ("-fnu", True),
        ("-n --no-dry-run", False),
        ("-n --no-verify --delete", True),
        ("-onow", False),
        ("-o -n", False),
        ("--push-option -n", False),
        ("--push-option=x -n", True),
        ("-- origin -n", False),
    ],
)
def test_dry_runs_are_read_as_git_reads_them(words, expected):
    command = ["/usr/bin/git", "-C", "push", "push", *words.split()]
    arguments = remote.find_arguments(command, "push")
    assert remote.asks_for_dry_run(arguments) is expected


def test_ps_names_the_parent_where_there_is_no_proc():
    try:
        parent, command = remote._from_ps(os.getpid())
    except FileNotFoundError:
        pytest.skip("ps is not installed")
    assert (parent, bool(command)) == (os.getppid(), True)
