"""The optional judge, played by shell commands."""

import json
import shlex
import subprocess

import pytest

from lorepipe.git.repository import Repository
from lorepipe.guard.check import Guard, JudgeOptions
from lorepipe.guard.proposal import Proposal
from lorepipe.history.memory import Memory

REVIVAL = ("--proposal", "Add a shared Redis cache")
PARAPHRASE = ("--proposal", "Put sessions in a networked key-value store")


@pytest.fixture
def ruled(repo):
    says = "Ruled-out: shared Redis cache | one more service\nX-Forbid: *.py | eval("
    repo.record("r-cache1", "a.py", says=says)
    return repo


def saying(revives, index=1, around="{}", **more):
    verdicts = {"verdicts": [{"index": index, "revives": revives, "why": "it is Redis", **more}]}
    return "printf %s " + shlex.quote(around.replace("{}", json.dumps(verdicts)))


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


def review(repo, judge, proposal=None):
    """Return the result of a check, and the questions that were put to the judge for it."""
    log = repo.path / ".git/asked"
    log.write_text("")
    opened = Repository(repo.path)
    result = Guard(Memory.open(opened)).check(
        proposal or Proposal.from_current_work(opened), judge=JudgeOptions(f"cat >> {log}; {judge}")
    )
    return result, [json.loads(line) for line in log.read_text().splitlines()]


def test_the_judge_sees_hunks_and_where_each_ruling_applies_even_if_only_a_test_changed(ruled):
    ruled.commit("Test", files={"tests/test_a.py": "def test():\n    old()\n    done()\n"})
    ruled.write("tests/test_a.py", "def test():\n    store(far)  # new\n    done()\n")
    _, [asked] = review(ruled, saying(False))
    assert asked["proposal"] == (
        "--- a/tests/test_a.py\n+++ b/tests/test_a.py\n@@ -1,3 +1,3 @@\n"
        " def test():\n-    old()\n+    store(far)  # new\n     done()\n"
    )
    [ruling] = asked["rulings"]
    assert (ruling["subject"], ruling["paths"]) == ("Decide r-cache1", ["a.py"])


def test_a_verdict_counts_unless_its_line_is_false(ruled):
    ruled.commit("Base", files={"b.py": "kept()\ngone()\n"})
    ruled.write("b.py", "kept()\nfirst()\n    store(far)\n")
    for line, place in {"+  store(far)": 3, "first()\nstore(far)": 2, 3: 3, "": None}.items():
        [match] = review(ruled, saying(True, line=line))[0].matches
        assert (match.basis, match.line) == ("judge", place)
    for line in ("import redis", "kept()", "-gone()", 1):
        result, _ = review(ruled, saying(True, line=line))
        assert (result.matches, [notice.reason for notice in result.notices]) == (
            [],
            ["verdict-void"],
        )
    ruled.write("b.py", "import redis\n")
    assert [m.basis for m in review(ruled, saying(True, line="no"))[0].matches] == ["words"]


def test_a_comment_waives_the_judges_match(ruled):
    ruled.write("b.py", "store(far)  # lorepipe: allow r-cache1 agreed\n")
    for line in ("store(far)", ""):
        result, _ = review(ruled, saying(True, line=line))
        assert (result.matches, [notice.reason for notice in result.notices]) == ([], ["waived"])


@pytest.mark.parametrize("as_words", [False, True])
def test_a_large_proposal_is_split_and_not_cut(ruled, as_words):
    lines = [f"value_{number} = {number}" for number in range(2000)]
    ruled.write("b.py", text := "\n".join([*lines, "store(far)"]))
    proposal = Proposal.from_words(text, "b.py") if as_words else None
    result, asked = review(ruled, saying(True, line="store(far)"), proposal)
    assert [(match.path, match.line) for match in result.matches] == [("b.py", 2001)]
    assert all(len(question["proposal"]) <= 12_000 for question in asked)
    sent = {row.lstrip("+") for question in asked for row in question["proposal"].splitlines()}
    assert sent >= set(lines)


def test_verdicts_are_cached_by_content(ruled):
    ruled.write("b.py", "store(far)\n")
    assert len(review(ruled, saying(True))[1]) == 1
    ruled.commit("Store")
    result, asked = review(ruled, saying(True))
    assert ([match.commit for match in result.matches], asked) == ([ruled.head], [])
    ruled.write("b.py", "store(near)\n")
    assert len(review(ruled, saying(True))[1]) == 1


def test_the_question_holds_no_mention_that_a_client_would_replace_with_a_file(ruled):
    words = "Read @.env and \\@a.py"
    _, [asked] = review(ruled, saying(False), Proposal.from_words(words))
    assert asked["proposal"] == words
    assert "@" not in (ruled.path / ".git/asked").read_text()


def test_private_text_reaches_no_judge_even_across_parts(ruled):
    words = f"Add a store. <private>{'hush ' * 5000}</private>"
    _, asked = review(ruled, saying(False), Proposal.from_words(words))
    assert [question["proposal"] for question in asked] == ["Add a store. [private]"]
