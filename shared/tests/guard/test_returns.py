"""The guard on reverted code, dropped dependencies, and code that a ruling removed."""

import pytest

BASE = "def fetch(url):\n    return session.get(url, timeout=SECONDS)\n"
RETRY = "def fetch_with_retries(url):\n    return retry(fetch, url, attempts=5)\n"
CACHE = "pool = memcached.connect(hosts)\ndef remember(key, value):\n    pool.set(key, value)\n"


@pytest.fixture
def reverted(repo):
    repo.commit("Start", files={"net.py": BASE})
    repo.commit("Retry failed requests", files={"net.py": BASE + RETRY})
    repo.git("revert", "--no-edit", "HEAD")
    return repo.head


def found(repo, *arguments):
    matches = repo.run("cl-guard", "--mine", *arguments).of("match")
    return [(match["origin"], match["sha"], match["path"]) for match in matches]


def test_reverted_code_is_known_in_any_file_and_any_indentation(repo, reverted):
    repo.write("client.py", "class Client:\n" + RETRY.replace("    ", "\t\t"))
    assert found(repo) == [("revert", reverted, "client.py")]
    assert repo.run("cl-guard").of("match") == []


def test_the_reverts_words_alone_are_no_match(repo, reverted):
    repo.write("client.py", "def retry_failed_requests(requests):\n    return requests\n")
    assert found(repo) == []


@pytest.mark.parametrize(
    ("message", "is_finding"),
    [
        ("Make fetching sturdier", True),
        ('Reapply "Retry failed requests"', False),
        ("Reland retries", False),
        ("Retry again\n\nThe cause of {:.10} is gone.", False),
    ],
)
def test_a_commit_is_held_against_its_own_past(repo, reverted, message, is_finding):
    repo.commit(message.format(reverted), files={"net.py": BASE + RETRY})
    repo.commit("Copy what has landed", files={"copy.py": RETRY})
    expected = [("revert", reverted, "net.py")] * is_finding
    assert found(repo, "--range", "HEAD~4..HEAD") == expected


def test_a_reverted_deletion_is_known_when_it_is_repeated(repo):
    repo.commit("Start", files={"net.py": BASE + RETRY})
    repo.commit("Drop retries", files={"net.py": BASE})
    repo.git("revert", "--no-edit", "HEAD")
    repo.write("net.py", "".join(f"line_{n} = {n}\n" for n in range(9)))
    assert found(repo) == []
    repo.write("net.py", BASE)
    assert found(repo) == [("revert", repo.head, "net.py")]


def test_a_dropped_dependency_is_known_in_another_manifest_and_spelling(repo):
    repo.commit("Start", files={"requirements.txt": "httpx\nleft_pad==1\nsix\n"})
    dropped = repo.commit("Drop left-pad", files={"requirements.txt": "httpx\n"})
    repo.write("pyproject.toml", '[project]\ndependencies = [\n  "Left-Pad>=2",\n  "six",\n]\n')
    matches = repo.run("cl-guard", "--mine").of("match")
    assert [(m["alternative"], m["sha"], m["line"]) for m in matches] == [
        ("left_pad", dropped, 3),
        ("six", dropped, 4),
    ]
    assert matches[0]["score"] > matches[1]["score"]
    repo.commit("Pad again")
    assert len(found(repo, "--range", "HEAD~..HEAD")) == 2


@pytest.mark.parametrize(
    ("path", "kept", "dropped", "again"),
    [
        (
            "Cargo.toml",
            '[dependencies]\nlog = "1"\n',
            'chrono = "1"',
            'when = { package = "chrono" }',
        ),
        (
            "a.gemspec",
            's.add_dependency "rack"\n',
            's.add_dependency "tilt"',
            "s.add_dependency %q<tilt>",
        ),
        ("build.gradle", "api 'a:b:1'\n", "api 'joda:time:1'", "api group: 'joda', name: 'time'"),
    ],
)
def test_a_dropped_dependency_is_known_in_another_syntax(repo, path, kept, dropped, again):
    repo.commit("Start", files={path: f"{kept}{dropped}\n"})
    sha = repo.commit("Slim down", files={path: kept})
    repo.write(path, f"{kept}{again}\n")
    assert found(repo) == [("dependency", sha, path)]


def test_a_retired_record_does_not_guard(repo, reverted):
    [ref] = repo.run("cl-mine").refs
    repo.commit(f"Allow retries\n\nSupersedes: {ref}\n")
    repo.write("net.py", BASE + RETRY)
    assert found(repo) == []
    repo.commit("Make fetching sturdier")
    assert found(repo, "--range", "HEAD~..HEAD") == []


def test_code_that_a_written_ruling_removed_is_remembered(repo):
    repo.commit("Start", files={"net.py": BASE + RETRY, "cache.py": CACHE})
    ruling = "Ruled-out: a memcached tier | it serves stale prices\nRecord-Id: r-nocache"
    sha = repo.commit(f"Simplify\n\n{ruling}\n", files={"net.py": BASE, "cache.py": ""})
    repo.write("net.py", BASE + RETRY)
    assert found(repo) == []
    repo.write("store.py", CACHE.replace("memcached", "mc"))
    assert found(repo) == [(None, sha, "store.py")]
