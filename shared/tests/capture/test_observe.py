"""From a host's events, through real git hooks, to a record."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from lorepipe.capture.spool import Spool, Summary
from testing.hosts import Agent
from testing.repo import Repo
from testing.shell import run_typing

RULE = "Uploads must never exceed 5 MB, because the gateway rejects larger bodies."
OTHER_RULE = "Invoices must never be deleted, because the auditors need seven years of them."
UPLOADS = "MAX_UPLOAD_MB = 5  # uploads pass through the gateway\n"
INVOICES = "def archive(invoices): ...  # never deleted\n"
EVENTS = {
    "claude-code": ("UserPromptSubmit", "PostToolUse", "Stop", "last_assistant_message"),
    "codex": ("UserPromptSubmit", "PostToolUse", "Stop", "last_assistant_message"),
    "gemini": ("BeforeAgent", "AfterTool", "AfterAgent", "prompt_response"),
    "cursor": ("beforeSubmitPrompt", "postToolUse", "afterAgentResponse", "text"),
}


class Worker(Agent):
    def is_asked(self, prompt):
        return self.send(EVENTS[self.host][0], prompt=prompt)

    def uses(self, tool, **arguments):
        reply = self.call(tool, event=EVENTS[self.host][1], **arguments)
        said = reply.get("hookSpecificOutput", {}).get("additionalContext", "")
        return said or reply.get("additional_context", "")

    def writes(self, name, content):
        self.repo.write(name, content)
        if self.host == "codex":
            self.uses("apply_patch", command=f"*** Begin Patch\n*** Add File: {name}\n+{content}")
        else:
            tool = "write_file" if self.host == "gemini" else "Write"
            self.uses(tool, file_path=str(self.repo.path / name), content=content)

    def runs(self, command):
        tool = {"gemini": "run_shell_command", "cursor": "Shell"}.get(self.host, "Bash")
        return self.uses(tool, command=command)

    def answers(self, text):
        _, _, event, field = EVENTS[self.host]
        assert self.send(event, **{field: text}) == {}


@pytest.fixture
def observed(repo):
    repo.commit("Begin", "README")
    assert repo.run("commitlore", "hooks", "install").status == 0
    assert repo.run("commitlore", "start").status == 0
    return repo


@pytest.fixture
def consenting(observed):
    assert observed.run("commitlore", "auto", "on", "--local").status == 0
    return observed


def commit(repo, *names):
    repo.git("add", *names)
    result = repo.run("git", "commit", "--quiet", "--message", "Work")
    assert result.status == 0
    assert "warning" not in result.stderr
    return result.stderr


def message(repo):
    return repo.git("log", "-1", "--format=%B")


def spool(repo):
    return sorted((repo.path / ".git/lorepipe/spool").glob("*"))


def spooled(repo):
    return "".join(path.read_text() for path in spool(repo))


def suggestions(repo):
    captures = repo.run("commitlore", "pending", "--json").of("capture")
    return [capture for capture in captures if capture["phase"] == "suggested"]


def write_transcript(path, *turns):
    rows = [
        {"type": role, "uuid": f"u{n}", "sessionId": "one", "message": {"role": role, "content": c}}
        for n, (role, text) in enumerate(turns)
        for c in [text if role == "user" else [{"type": "text", "text": text}]]
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.mark.parametrize("host", EVENTS)
def test_a_decision_goes_from_a_prompt_to_the_next_reader(consenting, host):
    agent = Worker(consenting, host)
    agent.is_asked(f"Add the upload handler. {RULE}")
    agent.writes("upload.py", UPLOADS)
    agent.answers("Done.")
    commit(consenting, "upload.py")
    assert "5 MB" in message(consenting)
    assert "Provenance: drafted" in message(consenting)
    assert not spool(consenting)
    assert "cl-capture" not in agent.runs("git commit")
    heard = Agent(consenting, session_id="next").reads("upload.py")
    assert "5 MB" in heard
    assert "[claim]" in heard


def test_without_consent_a_suggestion_waits_and_becomes_a_note(observed):
    agent = Worker(observed)
    agent.is_asked(RULE)
    agent.writes("upload.py", UPLOADS)
    assert len(commit(observed, "upload.py").splitlines()) == 1
    assert message(observed).strip() == "Work"
    drafted_for = observed.head
    observed.commit("Later", "other")
    [waiting] = suggestions(observed)
    assert observed.run("commitlore", "pending", "accept", waiting["id"]).status == 0
    assert "5 MB" in observed.git("notes", "--ref=commitlore", "show", drafted_for)


def test_a_plain_commit_is_quiet(consenting):
    agent = Worker(consenting)
    agent.is_asked("Fix the typo in the greeting.")
    agent.writes("hello.py", "print('hello')\n")
    assert commit(consenting, "hello.py") == ""
    assert message(consenting).strip() == "Work"
    assert not spool(consenting)


@pytest.mark.parametrize("second", ["one", "two"])
def test_each_commit_gets_its_own_share(consenting, second):
    agent, other = Worker(consenting), Worker(consenting, session_id=second)
    agent.is_asked(RULE)
    agent.writes("upload.py", UPLOADS)
    other.is_asked(OTHER_RULE)
    other.is_asked("Go ahead.")
    other.writes("invoice.py", INVOICES)
    commit(consenting, "upload.py")
    assert "5 MB" in message(consenting)
    assert "auditors" not in message(consenting)
    assert "5 MB" not in spooled(consenting)
    commit(consenting, "invoice.py")
    assert "deleted" in message(consenting)
    assert "5 MB" not in message(consenting)
    assert not spool(consenting)


def test_reading_a_file_is_not_changing_it_but_sed_in_place_is(consenting):
    consenting.commit("Add", files={"upload.py": "MAX_UPLOAD_MB = 9\n"})
    agent = Worker(consenting)
    agent.is_asked(RULE)
    agent.runs("sed -n 1,5p upload.py")
    consenting.write("upload.py", UPLOADS * 2)
    commit(consenting, "upload.py")
    assert "5 MB" not in message(consenting)
    consenting.write("upload.py", UPLOADS * 3)
    agent.runs("sed -i s/9/5/ upload.py")
    commit(consenting, "upload.py")
    assert "5 MB" in message(consenting)


def test_a_limit_of_abandoned_code_is_dropped(consenting):
    agent = Worker(consenting)
    agent.is_asked(RULE)
    agent.writes("first_try.py", UPLOADS)
    (consenting.path / "first_try.py").unlink()
    agent.is_asked("Scrap that and write a stub.")
    agent.writes("upload.py", "def uploads(gateway): ...\n")
    commit(consenting, "upload.py")
    assert "5 MB" not in message(consenting)


def test_words_of_a_turn_in_progress_come_from_the_transcript(consenting, tmp_path):
    found = (
        "I tried polling the upload queue, but dropped it because the gateway rate-limits polling."
    )
    turns = [("user", RULE), ("user", "Add the queue."), ("assistant", found)]
    agent = Worker(consenting, transcript_path=write_transcript(tmp_path / "t.jsonl", *turns))
    agent.is_asked("Add the queue.")
    agent.writes("upload.py", UPLOADS)
    commit(consenting, "upload.py")
    assert "Ruled-out: " in message(consenting)
    assert "5 MB" not in message(consenting), "that was said before observation began"
    agent.writes("upload.py", UPLOADS + "queue = []\n")
    commit(consenting, "upload.py")
    assert message(consenting).strip() == "Work"


def test_a_refused_commit_keeps_the_spool_and_attaches_once(consenting):
    agent = Worker(consenting)
    agent.is_asked(RULE)
    agent.writes("upload.py", UPLOADS)
    consenting.git("add", "upload.py")
    assert consenting.run("git", "commit", "--message", "Work\n\nBlast: huge").status == 1
    commit(consenting, "upload.py")
    assert message(consenting).count("5 MB") == 1
    assert not suggestions(consenting)


@pytest.mark.parametrize("replay", [("cherry-pick", "side"), ("revert", "--no-edit", "HEAD")])
def test_a_replayed_commit_uses_nothing(consenting, replay):
    consenting.commit("Add", files={"upload.py": UPLOADS})
    consenting.git("switch", "--quiet", "--create", "side")
    consenting.commit("Change", files={"upload.py": UPLOADS * 2})
    consenting.git("switch", "--quiet", "main")
    agent = Worker(consenting)
    agent.is_asked(RULE)
    agent.writes("upload.py", UPLOADS)
    consenting.git(*replay)
    assert "5 MB" not in message(consenting)
    assert not suggestions(consenting)
    assert RULE in spooled(consenting)


def test_nothing_is_kept_until_start_or_after_stop(repo):
    agent = Worker(repo)
    assert repo.run("cl-init", "--yes", "--host=claude-code").status == 0
    assert agent.is_asked(RULE) == {}
    agent.writes("upload.py", UPLOADS)
    assert not spool(repo)
    repo.run("commitlore", "start")
    agent.is_asked(RULE)
    assert "kept" in repo.run("commitlore", "stop", "--keep").stderr
    agent.is_asked(OTHER_RULE)
    assert RULE in spooled(repo)
    assert OTHER_RULE not in spooled(repo)
    assert "1 conversation was deleted" in repo.run("commitlore", "stop").stderr
    assert not spool(repo)


@pytest.mark.parametrize(("answers", "is_on"), [(b"y\ny\n", True), (b"y\n\n", False)])
def test_init_asks_apart_and_removal_takes_the_consent_back(repo, answers, is_on):
    run_typing("cl-init", "--host=codex", keys=answers, cwd=repo.path)
    Worker(repo).is_asked(RULE)
    repo.run("cl-init", "--remove")
    Worker(repo).is_asked(OTHER_RULE)
    assert (RULE in spooled(repo), OTHER_RULE in spooled(repo)) == (is_on, False)


def test_the_spool_is_masked_and_private(observed):
    token = "ghp_" + "a1B2" * 9
    agent = Worker(observed, session_id="../../escape")
    agent.is_asked(f"Use {token} for the upload.")
    agent.answers("x " * 7_995 + token + " y" * 20_000)
    [path] = spool(observed)
    assert "a1B2" not in path.read_text()
    assert path.stat().st_size < 40_000
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_parallel_hooks_and_a_torn_row_lose_nothing(observed):
    agent = Worker(observed)
    agent.is_asked("First.")
    with spool(observed)[0].open("ab") as file:
        file.write(b'{"kind":"prompt","text":"to\xc3')
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(agent.is_asked, [f"Prompt {number}." for number in range(6)]))
    assert Spool(str(observed.path / ".git")).summary() == Summary(conversations=1, turns=7)


def test_a_spool_that_cannot_be_written_does_not_stop_delivery(observed):
    observed.record("r-small1", "upload.py")
    (observed.path / ".git/lorepipe/spool").write_text("in the way")
    reply = Agent(observed).call("Write", file_path="upload.py", content=UPLOADS)
    assert "stays small" in reply["hookSpecificOutput"]["additionalContext"]
    assert "not observed" in reply["systemMessage"]


def test_an_edit_in_a_linked_worktree_takes_its_prompt_along(observed, tmp_path):
    observed.git("worktree", "add", "--quiet", str(tmp_path / "linked"))
    linked = Repo(tmp_path / "linked")
    agent = Worker(linked, cwd=str(observed.path))
    agent.is_asked(RULE)
    agent.writes("upload.py", UPLOADS)
    commit(linked, "upload.py")
    assert len(suggestions(linked)) == 1
    assert linked.head[:12] in agent.runs(f"git -C {linked.path} commit")


@pytest.mark.parametrize("between", ["invoices.py", "uploads.py"])
def test_talk_about_a_stashed_edit_waits_for_it(consenting, between):
    lines = "".join(f"line{number}\n" for number in range(9))
    consenting.commit("Grow", files={"uploads.py": lines, "invoices.py": lines})
    agent = Worker(consenting)
    agent.is_asked(RULE)
    agent.writes("uploads.py", lines + UPLOADS)
    consenting.git("stash")
    agent.is_asked(OTHER_RULE)
    agent.writes(between, INVOICES + lines)
    commit(consenting, between)
    assert "Invoices" in message(consenting) and "Uploads" not in message(consenting)
    consenting.git("stash", "apply")
    commit(consenting, "uploads.py")
    assert "Uploads" in message(consenting) and "Invoices" not in message(consenting)


def test_a_wrappers_instructions_and_private_text_make_no_record(consenting):
    agent = Worker(consenting)
    agent.is_asked(f"<system_instruction>\n{RULE}\n</system_instruction>\nAdd uploads.")
    agent.writes("uploads.py", UPLOADS + INVOICES)
    agent.answers(f"Done. <private>Constraint: {OTHER_RULE}</private>")
    assert "auditors" not in spooled(consenting)
    commit(consenting, "uploads.py")
    assert message(consenting).strip() == "Work"


def test_a_transcript_that_cannot_be_read_is_named_and_the_spool_still_counts(consenting, tmp_path):
    (tmp_path / "t.jsonl").write_bytes(b"\x1f\x8bnot really gzip")
    agent = Worker(consenting, transcript_path=str(tmp_path / "t.jsonl"))
    agent.is_asked(RULE)
    agent.writes("uploads.py", UPLOADS)
    assert "t.jsonl" in commit(consenting, "uploads.py")
    assert "Uploads" in message(consenting)
