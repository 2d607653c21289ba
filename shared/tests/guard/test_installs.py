import pytest

from lorepipe.guard.check import Guard
from lorepipe.guard.installs import find_installs
from lorepipe.guard.proposal import Proposal
from lorepipe.wire import Record, Trailer


@pytest.mark.parametrize(
    "script",
    [
        "pip install redis",
        "cd api && .venv/bin/pip3.12 install -q -r dev.txt 'redis[hiredis]>=5' 2>&1 | tail -1",
        "python3 -m pip --proxy host install -U redis==5.0",
        "uv add --group dev redis",
        "uv run --with redis probe.py",
        "pipx install redis",
        "uv --directory api pip install redis",
        "npm i -D -w web ioredis@^5",
        "npm install cache@npm:redis@4",
        "pnpm --filter web add @redis/client",
        "pnpm add -w redis",
        "yarn workspace web add redis",
        "cargo +nightly add redis@0.25 --features tokio",
        "go get -u github.com/redis/go-redis/v9/extra@latest",
        "sudo bundle add redis --version '~> 5'",
        "bash -lc 'pip install redis'",
    ],
)
def test_an_installed_package_revives_its_ruling(script):
    [install] = find_installs(script)
    record = Record(ref="r-abc123", sha=None, trailers=[Trailer("Ruled-out", "Redis | no")])
    [match] = Guard(None, piped=[record]).check(Proposal.from_installs([install])).matches
    assert (match.signals[0], match.path) == (f"depends on {install.name}: Redis", None)


@pytest.mark.parametrize(
    "script",
    [
        "pip uninstall redis",
        "pip install -r redis.txt -e . ./redis dist/redis.whl redis.tar.gz",
        "npm install",
        "npm run install redis",
        "npm",
        "python -m",
        "echo pip install redis",
        "uv pip show redis",
        "go get ./... github.com/redis/redis@none",
        "cargo add --path redis",
    ],
)
def test_other_commands_install_nothing(script):
    assert find_installs(script) == []
