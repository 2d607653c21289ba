import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.git.patch import DiffLine, FilePatch
from lorepipe.guard import added_code
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import THRESHOLD, Rulebook
from lorepipe.guard.score_diff import find_hits
from lorepipe.protocol.records import list_rulings
from lorepipe.wire import Record, Trailer


def patch(path, added="", removed="", commit=None):
    sides = ([DiffLine(*line) for line in enumerate(t.splitlines(), 1)] for t in (added, removed))
    return FilePatch(path, *sides, commit=commit)


def judge(alternative, *files, floor=THRESHOLD):
    rulings = list_rulings("r-abc123", [Trailer("Ruled-out", f"{alternative} | it was slow")])
    return list(find_hits(files, Rulebook(rulings, lambda refs: []), floor))


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("package.json", '    "ioredis": "^5.3.0",'),
        ("package.json", '"dependencies": { "zod": "^3", "@redis/client": "1.0.0" }'),
        ("requirements-dev.txt", "redis[hiredis]>=5 ; python_version < '3.13'"),
        ("requirements.txt", "redis"),
        ("pyproject.toml", 'dependencies = ["click", "redis"]'),
        ("pyproject.toml", '  "aioredis>=2",'),
        ("Cargo.toml", 'redis = { version = "0.25" }'),
        ("Cargo.toml", "[dependencies.redis]"),
        ("go.mod", "\tgithub.com/redis/go-redis/v9 v9.5.1"),
        ("Gemfile", "gem 'redis-rb'"),
        ("pom.xml", "<artifactId>spring-data-redis</artifactId>"),
        ("build.gradle.kts", 'implementation("org.acme:redis-client:1.0")'),
        ("Dockerfile", "FROM redis:7 AS cache"),
        ("compose.yml", "    image: redis:7"),
        ("a.py", '"""One."""\nimport redis.asyncio as client'),
        ("app/redis.py", "from redis import Redis"),
        ("src/redis/a.js", "const client = require('redis')"),
        ("a.ts", 'import Client from "ioredis";'),
        ("a.go", '\t"github.com/redis/go-redis/v9"'),
        ("a.rs", "use redis::Client;"),
        ("a.c", "#include <redis.h>"),
    ],
)
@pytest.mark.parametrize("alternative", ["a shared Redis cache", "storing sessions in Redis"])
def test_a_new_dependency_counts_anywhere(alternative, path, line):
    (hit,) = judge(alternative, patch(path, line))
    assert (hit.path, hit.distant_score) == (path, None)
    assert hit.signals[1] == f"line: {line.splitlines()[-1].strip()}"


@pytest.mark.parametrize(
    ("alternative", "package"),
    [
        ("stateless JWT sessions", "jsonwebtoken"),
        ("Prisma ORM", "@prisma/client"),
        ("adopting Moment.js", "moment"),
        ("MongoDB", "mongodb"),
        ("PostgreSQL", "postgres"),
        ("SQS", "@aws-sdk/client-sqs"),
        ("Kafka for events", "kafkajs"),
        ("React Query", "@tanstack/react-query"),
        ("node-fetch", "node-fetch"),
        ("replacing the logger with bunyan", "bunyan"),
        ("adding semver as a dependency to parse this", "semver"),
        ("running Meilisearch beside the app", "meilisearch"),
        ("Redis or Memcached", "memcached"),
    ],
)
def test_a_package_is_known_by_its_product(alternative, package):
    (hit,) = judge(alternative, patch("package.json", f'"{package}": "^1.0.0",'))
    assert hit.signals[0].startswith(f"depends on {package}")


@pytest.mark.parametrize(
    ("alternative", "code"),
    [
        ("an `approved: bool` parameter", "def star(repo, approved:bool = False):"),
        ("a `run(action: str)` dispatcher", "def run(\n    self,\n    action: str,\n):"),
        ("a `risk_of(...) -> int` score", "def risk_of(signals: list[Signal]) -> int:"),
        ("a --no-verify flag for CI", 'parser.add_argument("--no-verify")'),
        ("a --yes flag for CI", 'parser.add_argument("--yes")'),
        ("raising `QuotaError` for a full disk", "raise QuotaError(path)"),
        ("a --skip-checks flag", 'skip := flag.Bool("skip-checks", false, "")'),
        ("a `force: bool` parameter", "def wipe(path, force: bool):"),
        ("a `skipValidation` option", "function save(row: Row, { skipValidation }: Options) {"),
        ("a `deleteAll()` method on the repository", "public void deleteAll() {"),
        ("a `purgeAll()` method on the store", "func (s *Store) purgeAll() error {"),
        ("a `get_or_create(name)` helper", "def self.get_or_create(login)"),
        ("a SKIP_AUTH environment variable", "if (process.env.SKIP_AUTH) return next();"),
        ("`shell=True` in the runner", "run(command, shell=True)"),
        ("polling the feed with setInterval", "const timer = setInterval(refresh, 5000);\npoll();"),
        ("storing the token in localStorage", "localStorage.setItem('token', token);"),
        ("SQLite for the job queue", "import sqlite3"),
        ("a shared Redis cache", 'glob("src/*"); /* one */ open("redis://host")'),
        ("exponential backoff with jitter", "delay = exponential_backoff(n)\ndelay += jitter()"),
    ],
)
def test_code_counts_for_more_near_the_record(alternative, code):
    (hit,) = judge(alternative, patch("a.py", code))
    assert hit.line == 1
    assert hit.distant_score < hit.score <= 1


@pytest.mark.parametrize(
    ("alternative", "code"),
    [
        ("an `approved: bool` parameter", "def is_approved(self) -> bool:"),
        ("a `risk_of(...) -> int` score", "def risk_of(signals) -> Risk:\n    def f() -> int:"),
        ("a --no-verify flag for CI", 'parser.add_argument("--verify")'),
        ("a --force flag for deleting drafts", 'git("push", "--force")'),
        ("raising `QuotaError` for a full disk", "except QuotaError:"),
        ("a --force flag", "if flag and force:"),
        ("a `timeout` option", "timeout = 5"),
        ("a singleton `ConfigManager`", "def start(port, config: ConfigManager):"),
        ("polling with setInterval", "setInterval(blink, 500);"),
        ("use dirname()", "folder = dirname(path)"),
        ("storing the token in localStorage", "localStorage.setItem('theme', theme);"),
        ("lxml's `iterparse` for large feeds", "import lxml"),
        ("a Redis connection for each request", "import redis"),
        ("Redis", 'SCHEMES = "http|ftp|redis|amqp"'),
        ("not using Redis", "import redis"),
        ("dropping Redis", "import redis"),
        ("pinning Redis", "import redis"),
        ("a regex instead of lxml", "import lxml"),
        ("replacing lxml with a regex", "import lxml"),
        ("a pickle file for each worker's queue", "import pickle"),
        ("expressing limits as numbers", "import express"),
        ("0.4.2", "sizes = [0, 4, 2]"),
        ("exponential backoff with jitter", "exponential_backoff()\n" + "f()\n" * 9 + "jitter()"),
    ],
)
def test_likeness_is_no_revival(alternative, code):
    assert judge(alternative, patch("a.py", code)) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "x = 1  # redis"),
        ("a.py", '"""One.\n\nimport redis\n"""'),
        ("a.py", 'raise Error("we cannot reach redis")'),
        ("a.ts", "f(); // redis"),
        ("a.ts", "/* one\nredis */"),
        ("a.ts", " * redis"),
        ("a.go", '// Code generated by x. DO NOT EDIT.\nimport "github.com/redis/redis"'),
        ("a.rs", "#[cfg(test)]\nuse redis::Client;"),
        ("README.md", "import redis"),
        ("notes.txt", "redis"),
        ("tests/a.py", "import redis"),
        ("StoreTest.java", "import redis.Client;"),
        ("requirements.txt", "# redis"),
        ("package-lock.json", '"redis": "4"'),
        ("pnpm-lock.yaml", "redis: 4"),
        ("uv.lock", 'name = "redis"'),
    ],
)
def test_talk_about_code_is_no_evidence(path, text):
    assert judge("Redis", patch(path, text), floor=0.01) == []
    assert not any(
        "redis" in part.lines_with for part in added_code.read_change([patch(path, text)])
    )


@pytest.mark.parametrize(
    "files",
    [
        [patch("package.json", '"redis": "^5",', '"redis": "^4",')],
        [patch("a.py", "    import redis", "import redis")],
        [patch("a.py", "import redis"), patch("b.py", removed="import redis")],
        [patch("a.py", "redis.get(key, 1)", "redis.get(key)")],
    ],
)
def test_what_was_there_before_is_no_evidence(files):
    assert judge("Redis", *files) == []


def test_a_package_for_a_language_is_not_that_language():
    found = judge("a rewrite in Kotlin", patch("requirements.txt", "pygments-kotlin>=1"))
    assert all(hit.distant_score is not None for hit in found)


def test_each_commit_is_judged_by_itself():
    adding = patch("a.py", "import redis", commit="one")
    removing = patch("a.py", removed="import redis", commit="two")
    record = Record(ref="r-abc123", sha=None, trailers=[Trailer("Ruled-out", "Redis | slow")])
    result = Guard(None, piped=[record]).check(Proposal("two", files=[adding, removing]))
    assert [match.commit for match in result.matches] == ["one"]


def test_a_large_change_is_read_to_its_end_and_against_all_that_it_removes(monkeypatch):
    monkeypatch.setattr(added_code, "_STRETCH_SIZE", 100)
    filler = "".join(f"value_{n} = {n}\n" for n in range(50))
    assert {hit.line for hit in judge("Redis", patch("a.py", f"{filler}import redis"))} == {51}
    assert (
        judge("Redis", patch("a.py", f"{filler}import redis"), patch("z.py", "", "import redis"))
        == []
    )


def test_a_manifest_on_one_long_line_is_read():
    packages = "".join(f'"package-{n}": "^1.0.0", ' for n in range(100))
    assert judge("Redis", patch("package.json", f'{{"dependencies": {{{packages}"redis": "4"}}}}'))


def test_a_quoted_tag_is_code():
    alternative = "an `<iframe>` for the preview"
    assert judge(alternative, patch("a.jsx", "const preview = <iframe src={url} />;"))
    assert judge(alternative, patch("a.js", 'const frame = create("iframe");')) == []


pieces = st.lists(st.sampled_from([*"`<>()[]{},.:-_=' ", "a", "Redis", "--x", "...", "é", "中"]))


@given(pieces.map("".join))
def test_any_ruling_can_be_held_against_its_own_text(text):
    found = judge(f"a `{text}` thing", patch("a.py", f"{text}\nthing"), floor=0.01)
    assert all(0 < hit.score <= 1 for hit in found)


def test_a_lower_floor_shows_weaker_evidence():
    file = patch("a.py", "delay = jitter()")
    assert judge("exponential backoff with jitter", file) == []
    (hit,) = judge("exponential backoff with jitter", file, floor=0.05)
    assert hit.signals == ["words: jitter", "line: delay = jitter()"]


@pytest.mark.parametrize("alternative", ["`...`", "``", "`()` x", "use", "--", "`_` ...", "not"])
def test_an_alternative_without_words_matches_nothing(alternative):
    assert judge(alternative, patch("a.py", "use(x, ..., _, not y)")) == []
