"""The optional judge, played by shell commands."""

import json
import shlex
import subprocess

import pytest

REVIVAL = ("--proposal", "Add a shared Redis cache")
PARAPHRASE = ("--proposal", "Put sessions in a networked key-value store")


@pytest.fixture
def ruled(repo):
    says = "Ruled-out: shared Redis cache | one more service\nX-Forbid: *.py | eval("
    repo.record("r-cache1", "a.py", says=says)
    return repo


def saying(revives, index=1, around="{}"):
    verdicts = {"verdicts": [{"index": index, "revives": revives, "why": "it is Redis"}]}
    return "echo " + shlex.quote(around.replace("{}", json.dumps(verdicts)))


def bases(result):
    return [match["basis"] for match in result.of("match")]


def test_the_judge_gets_the_proposal_and_can_catch_a_paraphrase(ruled, tmp_path):
    judge = f"cat > {tmp_path}/asked; " + saying(True, around="Sure [1]:\n```json\n{}\n```")
    result = ruled.run("cl-guard", *PARAPHRASE, "--judge", judge)
    assert (result.status, bases(result)) == (1, ["judge"])
    assert "judge: it is Redis" in result.of("match")[0]["signals"]
    asked = json.loads((tmp_path / "asked").read_text())
    assert asked["proposal"] == PARAPHRASE[1]
    assert [ruling["alternative"] for ruling in asked["rulings"]] == ["shared Redis cache"]


def test_the_judge_can_clear_a_match_but_not_a_tripwire(ruled):
    assert ruled.run("cl-guard", *REVIVAL, "--judge", saying(False)).status == 0
    ruled.write("a.py", "import redis\neval(x)\n")
    assert bases(ruled.run("cl-guard", "--judge", saying(False))) == ["tripwire"]


@pytest.mark.parametrize(
    "judge",
    ["exit 3", "no-such-command", "echo maybe", "yes", saying("yes"), saying(False, index=9)],
)
def test_a_failing_judge_is_a_gap_and_the_built_in_verdict_stands(ruled, judge):
    result = ruled.run("cl-guard", *REVIVAL, "--judge", judge)
    assert (result.status, bases(result), result.gaps) == (1, ["words"], ["judge-failed"])
    assert ruled.run("cl-guard", *PARAPHRASE, "--judge", judge).status == 3


def test_a_slow_judge_is_stopped_with_its_children(ruled, tmp_path):
    judge = f"sleep 600 & echo $! > {tmp_path}/pid; wait"
    result = ruled.run("cl-guard", *PARAPHRASE, "--judge", judge, "--judge-timeout", "1")
    assert "within 1 seconds" in result.of("gap")[0]["detail"]
    pid = (tmp_path / "pid").read_text().strip()
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    assert state.strip()[:1] in ("", "Z")


def test_only_this_clones_config_names_a_judge(ruled):
    ruled.git("config", "--global", "commitlore.judge", saying(True))
    assert ruled.run("cl-guard", *PARAPHRASE).status == 0
    ruled.git("config", "commitlore.judge", saying(True))
    assert ruled.run("cl-guard", *PARAPHRASE).status == 1
    assert ruled.run("cl-guard", *PARAPHRASE, "--judge", "").status == 0


def test_a_judge_that_runs_the_guard_is_not_started_again(ruled, tmp_path):
    calls = tmp_path / "calls"
    again = f"[ $(wc -l < {calls}) -gt 2 ] || cl-guard {shlex.join(REVIVAL)} </dev/null >&2"
    ruled.git("config", "commitlore.judge", f"echo >> {calls}; {again}; {saying(True)}")
    assert bases(ruled.run("cl-guard", *PARAPHRASE)) == ["judge"]
    assert calls.read_text() == "\n"
