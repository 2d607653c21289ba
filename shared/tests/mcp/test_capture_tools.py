"""The capture tools, through the SDK's client to a real commit. The tests share one server."""

import json
import re
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from lorepipe.transcripts.recent import remember_transcript
from testing.mcp_client import connect
from testing.repo import Repo

SKILL = Path(__file__).parents[3] / "integrations/claude-code/skills/commit-records/SKILL.md"
TRANSCRIPT = (
    "User: Keep sessions in cookies: our on-premises installs cannot run a second service.\n"
    "Assistant: Understood, the session store now signs a cookie.\n"
)
QUOTE = "our on-premises installs cannot run a second service"
RECORD = {
    "trailers": [{"key": "Limit", "value": "on-premises installs cannot run a second service"}],
    "evidence": [{"key": "Limit", "source": "transcript", "locator": "L1-L1", "quote": QUOTE}],
}
DRAFT = json.dumps({"records": [RECORD]})
LIMIT = "Limit: on-premises installs cannot run a second service"
INVENTED = {
    "trailers": [{"key": "Warn", "value": "rotating the key signs every customer out"}],
    "evidence": [
        RECORD["evidence"][0]
        | {"key": "Warn", "quote": "rotating the key signs every customer out"}
    ],
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    repo = Repo.init(tmp_path_factory.mktemp("served") / "repo")
    repo.record("r-first1", "store.py", says="Ruled-out: Redis session store | one more service")
    repo.git("tag", "start")
    assert repo.run("commitlore", "hooks", "install").status == 0
    with connect(cwd=repo.path) as server:
        yield repo, server


@pytest.fixture
def server(served):
    return served[1]


@pytest.fixture
def repo(served):
    repo = served[0]
    repo.git("reset", "--quiet", "--hard", "start")
    repo.git("clean", "--quiet", "-fdx")
    shutil.rmtree(repo.path / ".git/lorepipe/pending", ignore_errors=True)
    return repo


@pytest.fixture
def linked(repo, tmp_path):
    repo.git("worktree", "add", "--quiet", "--detach", str(tmp_path / "linked"))
    yield Repo(tmp_path / "linked")
    shutil.rmtree(tmp_path / "linked")  # Git still lists it, which later tests must survive.


def change(repo, text="sign(cookie)\n"):
    repo.write("store.py", text)
    repo.git("add", "store.py")
    return repo.git("diff", "--cached") + "\n"


def prepare(server, **arguments):
    return server.call("prepare_capture", transcript=TRANSCRIPT, **arguments)


def verifying(nonce, draft=DRAFT, diff="", transcript=TRANSCRIPT):
    return {"nonce": nonce, "draft": draft, "transcript": transcript, "diff": diff}


def notices(answer):
    return [notice["reason"] for notice in answer["notices"]]


def commit(repo):
    repo.git("commit", "--quiet", "--message=Sign the session cookie")
    return repo.git("log", "-1", "--format=%B")


def test_a_draft_reaches_the_commit_and_the_next_reader(repo, server):
    diff = change(repo)
    prepared = prepare(server)
    assert (prepared["base_head"], prepared["policy_error"]) == (repo.head, None)
    assert prepared["staged_tree_oid"] == repo.git("write-tree")
    assert prepared["source_hashes"] == {
        "transcript": sha256(TRANSCRIPT.encode()).hexdigest(),
        "diff": sha256(diff.encode()).hexdigest(),
    }
    assert "cannot run a second service" in prepared["prompt"]
    nonce = prepared["nonce"]
    verified = server.call("verify_capture", **verifying(nonce, diff=diff))
    assert (verified["validation_result"], verified["incomplete"]) == ("pass", False)
    assert RECORD["trailers"][0] in verified["accepted"][0]["record"]["trailers"]
    staged = server.call("stage_capture", nonce=nonce)
    assert (staged["staged"], staged["nonce"]) == (True, nonce)
    message = commit(repo)
    assert LIMIT in message and "Provenance: drafted" in message
    [record] = [each for each in server.context("store.py")["records"] if each["sha"] == repo.head]
    assert record["trust"] == "claim"
    assert repo.head in server.call("stage_capture", nonce=nonce)["reason"]


def test_an_invented_quote_is_rejected_and_the_draft_may_be_mended(repo, server):
    change(repo)
    nonce = prepare(server)["nonce"]
    assert server.call("stage_capture", nonce=nonce)["staged"] is False
    answer = server.call("verify_capture", **verifying(nonce, json.dumps([INVENTED])))
    assert (answer["validation_result"], answer["accepted"]) == ("empty", [])
    assert answer["rejected"][0]["reason"] == "evidence-not-found"
    assert server.call("stage_capture", nonce=nonce)["staged"] is False
    answer = server.call("verify_capture", **verifying(nonce, json.dumps([INVENTED, RECORD])))
    assert answer["validation_result"] == "partial"
    assert "already verified" in server.error("verify_capture", **verifying(nonce))


@pytest.mark.parametrize("other", [{"transcript": TRANSCRIPT + "User: go"}, {"diff": "+unstaged"}])
def test_other_sources_than_were_prepared_prove_nothing(repo, server, other):
    change(repo)
    answer = server.call("verify_capture", **verifying(prepare(server)["nonce"], **other))
    assert [each["reason"] for each in answer["rejected"]] == ["source-mismatch"]


def test_a_callers_mistake_is_an_error_and_never_an_empty_result(repo, server):
    change(repo)
    nonce = prepare(server)["nonce"]
    assert "empty" in server.error("prepare_capture", transcript=" ")
    assert "unattended" in server.error("prepare_capture", transcript="x", unattended="yes")
    assert "does not exist" in server.error("prepare_capture", transcript="x", work_tree="typo")
    assert "nonce" in server.error("stage_capture", nonce="../config")
    assert "no capture" in server.error("stage_capture", nonce="0" * 32)
    for draft in ("", "{not JSON", '{"record": 1}'):
        assert "draft" in server.error("verify_capture", **verifying(nonce, draft))


def test_a_record_is_kept_when_its_change_is_no_longer_what_is_staged(repo, server):
    change(repo)
    nonce = prepare(server)["nonce"]
    server.call("verify_capture", **verifying(nonce))
    change(repo, "something else\n")
    answer = server.call("stage_capture", nonce=nonce)
    assert (answer["staged"], answer["phase"]) == (False, "suggested")
    assert nonce[:8] in answer["reason"]
    assert LIMIT not in commit(repo)


def test_the_policy_binds_the_tools(repo, server):
    change(repo)
    assert "consent" in server.error("prepare_capture", transcript=TRANSCRIPT, unattended=True)
    repo.run("commitlore", "auto", "on", "--local")
    assert prepare(server, unattended=True)["nonce"]
    repo.run("commitlore", "auto", "--mode", "off", "--local")
    assert "capture is off" in server.error("prepare_capture", transcript=TRANSCRIPT)
    repo.write(".commitlore-policy.local.json", '{"mood": 1}')
    assert "mood" in prepare(server)["policy_error"]


def test_preparing_tells_of_a_revival_and_of_an_empty_index(repo, server):
    assert "nothing-staged" in notices(prepare(server))
    change(repo, "import redis\n\nsession_store = redis.Redis()\n")
    assert [each["recordId"] for each in prepare(server)["guard_advisory"]["matches"]] == [
        "r-first1"
    ]


def test_a_change_staged_in_a_linked_worktree_is_captured_there(repo, server, linked):
    diff = change(linked)
    refusal = server.error("prepare_capture", transcript=TRANSCRIPT)
    assert str(repo.path) in refusal and str(linked.path) in refusal
    nonce = prepare(server, work_tree=str(linked.path))["nonce"]
    server.call("verify_capture", **verifying(nonce, diff=diff))
    assert server.call("stage_capture", nonce=nonce)["staged"]
    change(repo)
    assert LIMIT not in commit(repo)
    assert LIMIT in commit(linked)


def test_with_both_trees_staged_the_diff_shows_the_mistake(repo, server, linked):
    change(repo, "another session's work\n")
    diff = change(linked)
    prepared = prepare(server)
    assert "other-work-tree" in notices(prepared)
    refusal = server.error("verify_capture", **verifying(prepared["nonce"], diff=diff))
    assert str(repo.path) in refusal and str(linked.path) in refusal


def test_another_project_is_out_of_reach(repo, server, tmp_path):
    other = Repo.init(tmp_path / "other")
    assert "outside" in server.error("prepare_capture", transcript="x", work_tree=str(other.path))


def test_staging_says_when_no_hook_would_attach_the_record(repo, server):
    change(repo)
    nonce = prepare(server)["nonce"]
    server.call("verify_capture", **verifying(nonce))
    assert "no-hook" not in notices(server.call("stage_capture", nonce=nonce))
    repo.git("config", "core.hooksPath", "elsewhere")
    answer = server.call("stage_capture", nonce=nonce)
    repo.git("config", "--unset", "core.hooksPath")
    assert "no-hook" in notices(answer)


QUOTED = [
    {
        "key": "Limit",
        "value": LIMIT.partition(": ")[2],
        "quote": QUOTE,
    },
    {"key": "Warn", "value": "keys expire hourly", "quote": "the signing keys expire hourly"},
]


def test_one_call_keeps_what_was_said_for_the_next_commit(repo, server):
    change(repo)
    assert "transcript" in server.error("record", trailers=QUOTED)
    answer = server.call("record", trailers=QUOTED, transcript=TRANSCRIPT)
    assert (answer["recorded"], answer["paths"]) == (True, ["store.py"])
    [rejected] = answer["rejected"]
    assert rejected["record"]["trailers"][0]["key"] == "Warn"
    message = commit(repo)
    assert LIMIT in message and answer["recordId"] in message and "hourly" not in message


def test_one_call_after_the_commit_reads_the_hosts_transcript(repo, server, tmp_path):
    repo.commit("Keep the cookie small", "cookie.py")
    (tmp_path / "chat.txt").write_text(TRANSCRIPT)
    remember_transcript(str(repo.path / ".git"), str(tmp_path / "chat.txt"))
    answer = server.call("record", trailers=QUOTED[:1], commit="HEAD")
    (tmp_path / "chat.txt").unlink()
    assert (answer["recorded"], answer["commit"]) == (True, repo.head)
    assert answer["recordId"] in server.refs("cookie.py")


def test_a_mistaken_call_to_record_is_an_error(repo, server, linked):
    assert "no trailer" in server.error("record", trailers=[])
    assert "`value`" in server.error("record", trailers=[{"key": "Limit"}])
    assert "names no commit" in server.error("record", trailers=QUOTED, commit="nowhere")
    change(linked)
    assert "work_tree" in server.error("record", trailers=QUOTED, transcript=TRANSCRIPT)


def test_the_skills_example_is_a_call_that_passes(repo, server):
    [example] = re.findall(r"(?s)```json\n(.*?)```", SKILL.read_text())
    [trailer] = (arguments := json.loads(example))["trailers"]
    change(repo, "sign(cookie, key)\n")
    answer = server.call("record", **arguments, transcript=f"User: {trailer['quote']}.\n")
    assert (answer["recorded"], answer["rejected"]) == (True, [])
    assert f"{trailer['key']}: {trailer['value']}" in commit(repo)
