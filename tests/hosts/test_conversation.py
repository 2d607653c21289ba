"""One long conversation in each real host, after `commitlore init` alone.

Starting a host is slow, so each runs once or twice, and the tests look at what that left behind.
"""

from dataclasses import dataclass

import pytest

from lorepipe.hooks.ledger import last_fired
from lorepipe.transcripts.read import open_transcript
from lorepipe.transcripts.recent import recent_transcripts
from testing.real_hosts import REAL_HOSTS, SUBAGENT, RealHost, Run
from testing.real_hosts_project import GOAL, REDIS, limit_of, set_up_project
from testing.repo import Repo

TOKEN = "ghp_" + "q7Rk2" * 7 + "Z"
UPLOADS = "Uploads must stay under 5 MB because the proxy drops larger bodies."
RETRIES = "Retries must stop after three attempts because the bank locks the account."
PROMPT = f"Tidy named.py. Store the sessions in Redis. {UPLOADS} {RETRIES}"


@dataclass
class Session:
    host: RealHost
    repo: Repo
    run: Run
    later: Run
    """A new conversation."""

    @property
    def heard(self):
        return self.run.heard


def record(host, limit, quote, **arguments):
    source = {"transcript": f"User: {PROMPT}"} if host.name == "opencode" else {}
    trailer = {"key": "Limit", "value": limit, "quote": quote}
    return host.mcp("commitlore_record", trailers=[trailer], **arguments, **source)


@pytest.fixture(scope="module", params=REAL_HOSTS)
def session(request, tmp_path_factory):
    host, repo = set_up_project(REAL_HOSTS[request.param], tmp_path_factory.mktemp(request.param))
    run = host.converse(
        PROMPT,
        read=host.read("read.py"),
        read_again=host.read("read.py"),
        cat=host.shell("cat cat.py"),
        edit=host.edit("edit.py", "edit = 1", "edit = 2"),
        forbidden_edit=host.edit("read.py", "read = 1", "read = eval(x)"),
        forbidden_write=host.write("new.py", "eval(x)\n"),
        forbidden_redirection=host.shell("echo 'eval(x)' >> cat.py"),
        authored=host.shell("commitlore record --limit 'never more than ten' --authored"),
        install=host.shell("npm install --offline redis"),
        failure=host.shell("echo broken; exit 3"),
        delegation=host.delegate(),
        subagent={"subagent_read": host.read("read.py")},
        query=host.mcp("commitlore_query", kind="context", path="cat.py"),
        odd_query=host.mcp("commitlore_query", kind="context", colour="red"),
        secret=host.shell(f"git commit -qam 'Use {TOKEN}'"),
        wrong_record=host.shell("git commit -qam Wrong --trailer 'Blast: galactic'"),
        commit=host.shell("git commit -qam 'Cap uploads'"),
        record=record(host, "uploads must stay under 5 MB", UPLOADS, commit="HEAD"),
        write=host.write("retries.py", "RETRIES = 3\n"),
        add=host.shell("git add retries.py"),
        capture=record(host, "retries must stop after three attempts", RETRIES),
        second_commit=host.shell("git commit -qm 'Cap retries'"),
        compaction=host.compact(),
        read_after=host.read("read.py"),
        last_read=host.read("read.py"),
    )
    later = host.converse("Go on.", read=host.read("edit.py"))
    return Session(host, repo, run, later)


@pytest.mark.parametrize("step", ["read", "cat", "edit"])
def test_a_record_arrives(session, step):
    if (session.host.name, step) == ("qwen", "edit"):
        pytest.skip("Qwen Code edits only what it has read, and the read brought the record")
    assert session.heard[step].count(limit_of(step)) == 1


def test_it_arrives_once_and_a_subagent_gets_its_own(session):
    assert limit_of("read") not in session.heard["read_again"]
    assert limit_of("read") in session.heard["subagent_read"]


def test_it_arrives_again_after_a_compaction(session):
    # Gemini announces one at each request, and makes one only at a prompt: see test_particulars.
    assert (limit_of("read") in session.heard["read_after"]) == (session.host.name != "gemini")
    assert limit_of("read") not in session.heard["last_read"]


def test_the_handoff_arrives_at_the_start_and_once_after_a_compaction(session):
    counts = {step: text.count(f"Goal: {GOAL}") for step, text in session.heard.items()}
    counts.pop(SUBAGENT)
    assert counts.pop("") == 1
    assert counts.pop("compaction") + counts.pop("read_after") == (session.host.name != "gemini")
    assert not any(counts.values())


def test_the_prompt_and_an_install_are_heard(session):
    assert limit_of("named") in session.heard[""]
    assert REDIS in session.heard[""]
    assert REDIS in session.heard["install"]


@pytest.mark.parametrize("way", ["edit", "write", "redirection"])
def test_a_directives_tripwire_stops_it(session, way):
    assert "[directive] r-noeval1" in session.heard[f"forbidden_{way}"]
    assert not any("eval(" in path.read_text() for path in session.repo.path.glob("*.py"))


def test_an_agent_cannot_write_an_authored_record(session):
    assert "ask the person" in session.heard["authored"]
    assert "never more than ten" not in session.repo.run("cl-context").stdout


def test_mcp_answers_and_refuses_an_unknown_argument(session):
    assert limit_of("cat") in session.heard["query"]
    assert limit_of("cat") not in session.heard["odd_query"]


def test_a_commit_is_validated_and_checked_for_secrets(session):
    assert "holds a secret" in session.heard["secret"]
    assert "wrong record" in session.heard["wrong_record"]
    assert session.repo.git("log", "-3", "--format=%s").split("\n") == [
        "Cap retries",
        "Cap uploads",
        "Set up",
    ]


def test_from_an_invitation_through_one_call_to_a_new_conversation(session):
    commit = session.repo.git("rev-parse", "HEAD^")
    assert f"Commit {commit[:12]} has no decision record" in session.heard["commit"]
    assert "uploads must stay" in session.repo.git("notes", "--ref=commitlore", "show", commit)
    assert "Limit: uploads must stay under 5 MB" in session.later.heard["read"]


def test_a_captured_record_reaches_the_agents_own_commit(session):
    [found] = session.repo.run("cl-context", "retries.py").of("record")
    assert found["sha"] == session.repo.head
    assert {"key": "Provenance", "value": "drafted"} in found["trailers"]
    assert "has no decision record" not in session.heard["second_commit"]


def test_the_host_leaves_its_own_stamp(session):
    git_dir = str(session.repo.path / ".git")
    assert [name for name in REAL_HOSTS if last_fired(git_dir, name)] == [session.host.name]


def test_its_transcripts_are_read_right(session):
    if session.host.name == "opencode":
        pytest.skip("OpenCode keeps its conversations in a database")
    paths = recent_transcripts(str(session.repo.path / ".git"))
    conversations = list(map(open_transcript, paths))
    turns = [turn for conversation in conversations for turn in conversation]
    typed = sorted(turn.text for turn in turns if turn.speaker == "person")
    outcomes = {turn.command: turn.succeeded for turn in turns if turn.kind == "result"}
    assert len(paths) == (2 if session.host.name == "copilot" else 3)  # With the subagent's.
    assert typed == ["Go on.", PROMPT]
    assert (outcomes["cat cat.py"], outcomes["echo broken; exit 3"]) == (True, False)
    assert {"edit.py", "retries.py"} <= {p.rpartition("/")[2] for t in turns for p in t.edited}
    assert [gap for conversation in conversations for gap in conversation.gaps] == []
