"""Every test runs with its own HOME and git config, and the installed tools on PATH."""

import functools
import os
import sysconfig
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from testing.histories import replay
from testing.repo import Repo

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

DATA = Path(os.environ["LOREPIPE_DATA"]).resolve() if os.environ.get("LOREPIPE_DATA") else None
GIT_CONFIG = """\
[user]
name = Ada
email = ada@example.com
[gc]
auto = 0
[protocol "file"]
allow = always
"""


def seal(patch, home):
    for name in list(os.environ):
        if name.startswith(("GIT_", "GITHUB_", "XDG_", "CLAUDE", "CODEX", "NO_COLOR")):
            patch.delenv(name)
    # Thousands of short processes would each compile the library again.
    patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (home / ".gitconfig").write_text(GIT_CONFIG)
    patch.setenv("HOME", str(home))
    patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    patch.setenv("GIT_EDITOR", "true")
    patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.fixture(scope="session", autouse=True)
def sealed_session(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        seal(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    seal(monkeypatch, home)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)
    return home


@pytest.fixture
def repo(tmp_path):
    return Repo.init(tmp_path / "repo")


@pytest.fixture(scope="session")
def data():
    if DATA is None or not DATA.is_dir():
        pytest.skip("LOREPIPE_DATA does not name the folder of public data")
    return DATA


@pytest.fixture(scope="session")
def history(data, tmp_path_factory):
    """`history("commitlore")` is that public history, shared by the session: do not change it."""

    @functools.cache
    def replayed(name):
        return Repo(replay(data, name, tmp_path_factory.mktemp("history") / name))

    return replayed
