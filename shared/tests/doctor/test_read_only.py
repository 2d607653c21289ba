"""Commands that only read give the same answer where `.git` is read-only, as in a sandbox."""

import shlex

import pytest

from testing import faults
from testing.repo import Repo

READERS = [
    "context a.py",
    "context a.py#pool",
    "context --mine",
    "why a.py:1",
    "why celery",
    "search celery",
    "log",
    "show r-queue1",
    "status",
    "stale",
    "constraints",
    "inject a.py",
    "guard --staged",
    "guard --mine --proposal 'use celery'",
    "validate --commit HEAD",
    "gate --range HEAD~1..HEAD",
    "report --range HEAD~1..HEAD",
    "pending",
    "auto status",
    "recover --dry-run",
    "handoff",
    "verify",
    "list",
    "hooks status",
    "init --dry-run --no-hosts",
    "doctor",
]


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A repository that was set up, and has changed since its caches were filled."""
    repo = Repo.init(tmp_path_factory.mktemp("read-only") / "repo")
    repo.commit("Start", files={"a.py": "def pool():\n    return 1\n"})
    assert repo.run("cl-init", "--yes", "--host=codex").status == 0
    repo.record("r-queue1", "a.py", says="Ruled-out: celery | it lost tasks")
    repo.note("Warn: the pool leaks on fork\n")
    repo.run("commitlore", "checkpoint", "--goal=Queue the mail")
    repo.write("b.py", "import celery\n")
    repo.git("add", "b.py")
    return repo


@pytest.mark.parametrize("command", READERS)
def test_a_reader_needs_no_write_access(used, command):
    words = ("--json", *shlex.split(command))
    with faults.read_only(used.path / ".git"):
        sealed = faults.forked(used.path, *words, fault=faults.bound_by_modes)
    usual = faults.forked(used.path, *words)
    assert (sealed.status, len(sealed.stdout.splitlines())) == (
        usual.status,
        len(usual.stdout.splitlines()),
    ), sealed.stdout + sealed.stderr
    assert usual.status < 2
