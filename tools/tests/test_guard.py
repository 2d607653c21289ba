import json
import sys

import pytest

from testing.repo import Repo
from testing.shell import run

RULING = "Ruled-out: shared Redis cache | one more service to run"
REVIVAL = {"src/store.py": "import os\nimport redis\n"}
WORDS = ("--proposal", "Keep the sessions in Redis")
DIFF = "--- a/x.py\n+++ b/x.py\n@@ -0,0 +1 @@\n+import redis\n"


@pytest.fixture
def ruled(repo):
    repo.record("r-cache1", "src/cache.py", says=RULING)
    return repo


def matched(result):
    ids = [match["record_id"] for match in result.of("match")]
    assert result.status == (1 if ids else 0), result.stdout
    return ids


def places(result):
    return [(match["path"], match["line"], match["commit"]) for match in result.of("match")]


def checked(result):
    return next(line["detail"] for line in result.of("notice") if line["reason"] == "checked")


def piped(**fields):
    trailers = [{"key": "Ruled-out", "value": "shared Redis cache | one more service"}]
    record = {"type": "record", "ref": "r-piped1", "sha": None, "trailers": trailers}
    return json.dumps(record | fields) + "\n"


def test_a_match_shows_the_alternative_its_reason_and_the_evidence(ruled):
    [match] = ruled.run("cl-guard", *WORDS).of("match")
    assert match["sha"] == ruled.head
    assert "Redis" in " ".join(match["signals"])
    text = ruled.run("cl-guard", "--text", *WORDS).stdout
    assert "shared Redis cache" in text and "one more service to run" in text


def advice(repo, start):
    lines = map(str.strip, repo.run("cl-guard", "--text").stdout.splitlines())
    [line] = (line for line in lines if line.startswith(start))
    return line


def test_the_printed_command_retires_that_ruling_and_no_other_line(repo):
    says = "Ruled-out: Redis | it's one more service\nLimit: Redis licences cost too much"
    repo.record("r-cache1", "src/cache.py", says=says)
    repo.write("src/store.py", REVIVAL["src/store.py"])
    assert repo.sh(advice(repo, "commitlore retire")).status == 0
    assert matched(repo.run("cl-guard")) == []
    assert "licences" in repo.run("cl-context", "src/cache.py").stdout


def test_the_printed_comment_or_exception_waives_the_match(ruled):
    ruled.write("store.py", "import redis\n")
    ruled.write("store.py", f"import redis  # {advice(ruled, 'lorepipe: allow')}\n")
    ruled.write("package.json", '{"dependencies": {"redis": "4"}}\n')
    assert ruled.sh(advice(ruled, "commitlore allow")).status == 0
    result = ruled.run("cl-guard")
    assert matched(result) == []
    assert "waived" in [notice["reason"] for notice in result.of("notice")]


@pytest.mark.parametrize("args", [["--staged"], ["--range", "HEAD..HEAD"], ["--diff", "-"]])
def test_no_change_is_no_finding_and_says_so(ruled, args):
    result = ruled.run("cl-guard", *args, stdin="")
    assert matched(result) == []
    assert "nothing to check" in checked(result)


def test_threshold_sets_the_cut(ruled):
    [match] = ruled.run("cl-guard", "--proposal", "Add Redis").of("match")
    for threshold, expected in (match["score"], ["r-cache1"]), (match["score"] + 0.002, []):
        result = ruled.run(
            "cl-guard", "--proposal", "Add Redis", f"--threshold={threshold - 0.001}"
        )
        assert matched(result) == expected


def test_candidates_are_the_nearest_rulings_in_force_whatever_their_score(ruled):
    ruled.record("r-queue1", says="Ruled-out: a message broker | too much to operate")
    ruled.record("r-retire", says="Ruled-out: Redis for sessions | no\nExpires: 2020-01-01")
    result = ruled.run("cl-guard", *WORDS, "--candidates", "5")
    assert (result.status, result.of("match")) == (0, [])
    assert [line["record_id"] for line in result.of("candidate")] == ["r-cache1", "r-queue1"]
    assert len(ruled.run("cl-guard", *WORDS, "--candidates", "1").of("candidate")) == 1


def test_the_default_is_uncommitted_work_then_the_branch_then_head(ruled):
    ruled.git("switch", "-c", "topic")
    ruled.write("src/store.py", REVIVAL["src/store.py"])
    result = ruled.sh("git log | cl-parse | cl-guard")
    assert (places(result), result.status) == ([("src/store.py", 2, None)], 1)
    assert "uncommitted" in checked(result)

    revival = ruled.commit("Store")
    ruled.commit("More", "other.py")
    result = ruled.run("cl-guard")
    assert places(result) == [("src/store.py", 2, revival)]
    assert "since main" in checked(result)

    ruled.git("switch", "main")
    assert "HEAD" in checked(ruled.run("cl-guard"))
    assert places(ruled.run("cl-guard", "--range", "main..topic")) == places(result)
    ruled.git("merge", "--no-ff", "topic")
    assert places(ruled.run("cl-guard")) == places(result)


def test_staged_leaves_the_work_tree_out(ruled):
    ruled.write("a.py", "x = 1\n")
    ruled.git("add", ".")
    ruled.write("a.py", "import redis\n")
    assert matched(ruled.run("cl-guard", "--staged")) == []
    ruled.git("add", ".")
    assert matched(ruled.run("cl-guard", "--staged")) == ["r-cache1"]


def test_stdin_may_hold_the_proposal(ruled):
    assert places(ruled.run("cl-guard", "--diff", "-", stdin=DIFF)) == [("x.py", 1, None)]
    assert matched(ruled.run("cl-guard", "--proposal", "@-", stdin=WORDS[1])) == ["r-cache1"]


def test_a_commit_answers_only_to_older_records(repo):
    base = repo.commit("Base", "a")
    repo.commit("Store", files=REVIVAL, date="2026-06-01T00:00:00Z")
    repo.record("r-cache1", says=RULING, files={"own.py": "import redis\n"})
    assert matched(repo.run("cl-guard", "--range", f"{base}..")) == []
    later = repo.commit("Again", files={"b.py": "import redis\n"}, date="2020-01-01T00:00:00Z")
    repo.record("r-cache1", says="Warn: declared again")
    assert places(repo.run("cl-guard", "--range", f"{base}..")) == [("b.py", 1, later)]
    log = repo.git("log", "-p")
    assert places(repo.run("cl-guard", "--diff", "-", stdin=log)) == [("b.py", 1, later)]


def test_time_orders_what_ancestry_cannot(repo):
    repo.commit("Base", "a")
    repo.git("switch", "-c", "topic")
    repo.commit("Before", files=REVIVAL)
    repo.git("switch", "main")
    repo.record("r-cache1", says=RULING)
    repo.git("switch", "topic")
    after = repo.commit("After", files={"b.py": "import redis\n"})
    repo.git("switch", "main")
    assert places(repo.run("cl-guard", "--range", "main..topic")) == [("b.py", 1, after)]


@pytest.mark.parametrize("in_note", [False, True])
def test_superseding_is_the_way_to_proceed(ruled, in_note):
    before = ruled.run("cl-context").stdout
    block = "Supersedes: r-cache1\nRecord-Id: r-cache2\n"
    ruled.commit("Store" if in_note else f"Store\n\n{block}", files=REVIVAL)
    if in_note:
        ruled.note(block)
    assert "r-cache1" in before
    assert matched(ruled.run("cl-guard")) == matched(ruled.run("cl-guard", stdin=before)) == []


def test_a_piped_memory_says_what_it_left_out(ruled):
    ruled.record("r-other1", "b")
    result = ruled.sh("git log -1 | cl-parse | cl-guard --proposal 'use Redis'")
    assert (matched(result), result.of("end")[0]["left_out"]) == ([], 1)
    assert matched(ruled.run("cl-guard", *WORDS, stdin="")) == ["r-cache1"]


def test_path_narrows_the_memory(ruled):
    for stdin in (None, ruled.run("cl-context").stdout):
        narrowed = ("cl-guard", *WORDS, "--path", "docs")
        assert matched(ruled.run(*narrowed, stdin=stdin)) == []
        assert matched(ruled.run(*narrowed, "--path", "src", stdin=stdin)) == ["r-cache1"]


def test_a_forged_directive_is_a_claim_in_a_repository_or_outside_one(ruled):
    for runner in (run, ruled.run):
        result = runner("cl-guard", *WORDS, stdin=piped(trust="directive") * 2)
        assert [match["trust"] for match in result.of("match")] == ["claim"]


@pytest.mark.parametrize(
    "state",
    [
        {"lifecycle": "expired"},
        {"lifecycle": "superseded"},
        {"flags": ["reverted"]},
        {"flags": ["collision"]},
        {"trust": "blocked"},
    ],
)
def test_retired_and_withheld_records_are_never_quoted(state):
    result = run("cl-guard", *WORDS, stdin=piped(**state))
    assert matched(result) == []
    assert "Redis" not in result.stdout


@pytest.mark.parametrize(
    ("args", "stdin", "cause"),
    [
        (["--proposal", " "], None, "empty"),
        (["--proposal", "@absent"], None, "absent"),
        (["--diff", "-"], "hello", "not a unified diff"),
        (["--diff", "-", "--stdin"], DIFF, "both"),
        (["--threshold", "2"], None, "between 0 and 1"),
        (["--candidates", "0"], None, "above 0"),
        (["--staged", *WORDS], None, "not allowed"),
    ],
)
def test_bad_input(ruled, args, stdin, cause):
    result = ruled.run("cl-guard", *args, stdin=stdin)
    assert result.status == 2
    assert cause in result.stderr


def test_mined_records_guard_on_every_route_to_them(repo):
    code = "".join(f"retry_{n} = backoff(attempt_{n}, limit={n})\n" for n in range(6))
    repo.commit("Start", files={"requirements.txt": "flask\nchardet\n"})
    repo.commit("Drop chardet", files={"requirements.txt": "flask\n"})
    dropped = repo.head
    repo.commit("Retry requests", files={"retry.py": code})
    repo.git("revert", "--no-edit", "HEAD")
    reverted = repo.head
    repo.write("again.py", code)
    repo.write("requirements.txt", "flask\nchardet\n")

    def found(command):
        return {(match["origin"], match["sha"]) for match in repo.sh(command).of("match")}

    assert "--mine" in repo.run("cl-guard", "--text").stderr
    both = {("revert", reverted), ("dependency", dropped)}
    assert found("cl-guard --mine") == found("cl-mine | cl-guard") == both
    repo.commit("Try again")
    repo.git("config", "commitlore.mine", "true")
    assert found("cl-guard --range HEAD^..") == both
    repo.git("commit", "--amend", "--message", f"Reland retries, reverted in {reverted[:8]}")
    assert ("revert", reverted) not in found("cl-guard")


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
def test_memory_is_at_most_four_times_the_input_and_100_mb(ruled):
    ruled.write("data.csv", "1,2\n" * 3_000_000)
    ruled.write("code.py", "".join(f"v{n:x} = f{n:x}\n" for n in range(60_000)) + "import redis")
    measure = (
        "import resource, subprocess; subprocess.run(['cl-guard', '--no-stdin']);"
        " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    *lines, kilobytes = ruled.run(sys.executable, "-c", measure).stdout.splitlines()
    assert any('"line":60001' in line for line in lines)
    size = sum(file.stat().st_size for file in ruled.path.glob("*.*") if file.is_file())
    assert int(kilobytes) * 1024 < 4 * size + 100_000_000


def seeded(path, seeds):
    repo = Repo.init(path)
    for seed in seeds:
        repo.commit(seed["message"], files=seed["files"], date=seed["committedAt"])
    return repo


def assert_flags(repo, case, *options):
    matches = repo.run("cl-guard", "--proposal", case["text"], *options).of("match")
    found = [(match["record_id"], match["alternative"]) for match in matches]
    assert (case["expectRecordId"], case["expectAlternative"]) in found, case["id"]


@pytest.fixture
def suite(data):
    files = (data / "protocol-suite/guard").glob("*.json")
    return {key: value for file in files for key, value in json.loads(file.read_text()).items()}


def test_the_suites_reproposals_and_unrelated_work(suite, tmp_path):
    repo = seeded(tmp_path / "seeded", suite["records"])
    for case in suite["reproposals"]:
        if case["id"] == "rabbitmq-broker":
            assert matched(repo.run("cl-guard", "--proposal", case["text"])) == []
            assert_flags(repo, case, "--at", "2026-01-10")
        else:
            assert_flags(repo, case)
    for case in suite["unrelated"]:
        assert matched(repo.run("cl-guard", "--proposal", case["text"])) == [], case["id"]


def test_the_suites_near_misses(suite, tmp_path):
    repo = seeded(tmp_path / "seeded", suite["precisionRecords"])
    for case in suite["adjacent"]:
        assert bool(matched(repo.run("cl-guard", "--proposal", case["text"]))) == case["expectFlag"]


def test_the_suites_cases_on_real_history(suite, history):
    repo = history("commitlore")
    for case in suite["dogfood"]["flagged"]:
        assert_flags(repo, case)
    for case in suite["dogfood"]["clean"]:
        assert matched(repo.run("cl-guard", "--proposal", case["text"])) == [], case["id"]


def test_the_pipe_on_real_history(history):
    proposal = "Add semver as a dependency to parse the version range"
    result = history("commitlore").sh(f"git log | cl-parse | cl-guard --proposal '{proposal}'")
    assert "r-engfloor01" in matched(result)
