"""The capture transaction, through the installed tools and real git hooks."""

import gc
import json
import os
import subprocess

import pytest

from lorepipe.capture import stage
from lorepipe.capture.attach import attach_as_note
from lorepipe.capture.distiller.distil import distil
from lorepipe.capture.suggestions import list_waiting
from lorepipe.git.repository import Repository
from testing.repo import Repo

LIMIT = "The upload client must never retry more than three times"
OTHER = "The session cache must stay in memory on every host"
TRANSCRIPT = f"User: {LIMIT}, because the vendor bans us.\nAssistant: Understood.\nUser: {OTHER}.\n"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def draft(*values, quote=None):
    def record(value):
        cited = {
            "key": "Limit",
            "source": "transcript",
            "quote": quote or value,
            "locator": "L1-L1",
        }
        return {"trailers": [{"key": "Limit", "value": value}], "evidence": [cited]}

    return json.dumps({"records": [record(value) for value in values]})


class Work(Repo):
    """A repository with our hooks, a transcript beside it, and a change staged."""

    @property
    def transcript(self):
        return str(self.path.parent / "transcript.txt")

    @property
    def files(self):
        return sorted((self.path / ".git/lorepipe/pending").glob("*.json"))

    @property
    def message(self):
        return self.git("log", "-1", "--format=%B")

    def stage(self, name, content):
        self.write(name, content)
        self.git("add", name)

    def capture(self, *options, text=None):
        command = ("cl-capture", "--transcript", self.transcript, *options)
        return self.run(*command, stdin=text or draft(LIMIT))

    def pending(self, *arguments):
        return self.run("commitlore", "pending", *arguments, "--json")

    def phases(self):
        return [capture["phase"] for capture in self.pending().of("capture")]

    def expire(self):
        for path in self.files:
            stored = json.loads(path.read_text()) | {"expires_at": "2020-01-01T00:00:00Z"}
            path.write_text(json.dumps(stored))

    def notes(self, commit="HEAD"):
        return self.git("notes", "--ref=commitlore", "show", commit, check=False)

    def policy(self, name=".commitlore-policy.local.json", **values):
        self.write(name, json.dumps(values))


@pytest.fixture
def work(tmp_path):
    work = Work.init(tmp_path / "repo")
    (tmp_path / "transcript.txt").write_text(TRANSCRIPT)
    work.commit("Start", "upload.py", "other.py")
    assert work.run("commitlore", "hooks", "install").status == 0
    work.stage("upload.py", "RETRIES = 3\n")
    return work


def test_a_capture_is_attached_consumed_and_read_as_a_claim(work):
    work.git("config", "commitlore.trustedAuthor", "ada@example.com")
    result = work.capture()
    assert (result.status, result.of("capture")[0]["phase"]) == (0, "staged")
    assert work.files[0].stat().st_mode & 0o077 == 0
    assert work.sh("git commit -qm 'Cap retries'").stderr == ""
    [record] = work.run("cl-context", "upload.py").of("record")
    assert {"key": "Provenance", "value": "drafted"} in record["trailers"]
    assert (record["trust"], record["sha"]) == ("claim", work.head)
    assert not (work.path / ".git/lorepipe/pending/armed").exists()
    assert work.phases() == []


def test_the_steps_run_apart_and_in_order(work):
    prepared = work.run("cl-capture", "prepare", "--transcript", work.transcript)
    name = prepared.of("capture")[0]["id"]
    assert LIMIT in prepared.of("prompt")[0]["text"]
    assert work.run("cl-capture", "stage", name).status == 2
    assert work.run("cl-capture", "verify", name, stdin=draft(LIMIT)).status == 0
    assert work.run("cl-capture", "verify", name, stdin=draft(OTHER)).status == 2
    assert work.run("cl-capture", "stage", name).of("capture")[0]["phase"] == "staged"
    work.git("commit", "-m", "Cap retries")
    assert LIMIT in work.message


def test_a_stream_is_verified_again_and_its_rejections_do_not_fail_a_staging(work):
    good, forged = json.loads(draft(LIMIT, "Deploys happen only on Tuesday mornings"))["records"]
    lines = [{"type": "draft", "transcript": work.transcript} | each for each in (forged, good)]
    lines.append({"type": "end", "status": 1})
    result = work.run("cl-capture", stdin="\n".join(map(json.dumps, lines)))
    assert (result.status, len(result.of("rejection"))) == (0, 1)
    assert len(result.of("capture")[0]["drafts"]) == 1
    assert work.run("cl-capture", stdin=draft(LIMIT)).status == 2


@pytest.mark.parametrize("how", ["-a", "-- upload.py"])
def test_another_change_gets_no_record_and_accepting_writes_a_note(work, how):
    name = work.capture().of("capture")[0]["id"]
    work.write("upload.py", "RETRIES = 2\n")
    [announced] = work.sh(f"git commit -qm Change {how}").stderr.splitlines()
    assert name[:8] in announced
    assert "Limit" not in work.message
    work.commit("Later", "other.py")
    assert work.pending("accept", name[:8]).status == 0
    assert LIMIT in work.notes("HEAD~")
    assert work.phases() == []


def test_a_capture_outlives_a_commit_of_other_files(work):
    name = work.capture().of("capture")[0]["id"]
    work.write("other.py", "x = 1\n")
    work.git("commit", "-m", "Other", "--", "other.py")
    assert work.pending("accept", name).of("capture")[0]["phase"] == "staged"
    assert (work.notes(), "Limit" in work.message) == ("", False)
    work.git("commit", "-m", "Cap retries")
    assert LIMIT in work.message


def test_an_expired_capture_is_a_suggestion_that_follows_an_amend(work):
    name = work.capture().of("capture")[0]["id"]
    work.expire()
    assert "expired" in work.sh("git commit -qm 'Cap retries'").stderr
    work.git("commit", "--amend", "-m", "Cap the retries")
    work.pending("accept", name)
    assert LIMIT in work.notes()


def test_a_retry_attaches_once(work):
    work.capture()
    hook = work.path / ".git/hooks/commit-msg.lorepipe-chained"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert work.sh("git commit -m 'Cap retries'").status == 1
    hook.unlink()
    work.git("commit", "-F", ".git/COMMIT_EDITMSG")
    assert work.message.count(LIMIT) == 1


@pytest.mark.parametrize("options", ["", "-sv", "--no-verify", "-t ../transcript.txt"])
def test_an_unwritten_message_still_aborts(work, options):
    work.capture()
    assert work.sh(f"git commit {options}").status == 1
    assert work.sh("GIT_EDITOR='sed -i.bak 1s/^/Subject/' git commit").status == 0
    assert work.message.startswith(f"Subject\n\nLimit: {LIMIT}\n")
    assert work.message.count(LIMIT) == 1


def test_records_go_above_the_scissors_and_join_the_sign_off(work):
    work.git("config", "core.commentChar", ";")
    work.stage("notes.txt", f"Blast: galactic\n{TOKEN}\n")
    work.capture()
    work.git("commit", "-sve", "-m", "Cap retries")
    trailers = work.git("interpret-trailers", "--parse", stdin=work.message)
    assert trailers.startswith("Signed-off-by: ")
    assert LIMIT in trailers


@pytest.mark.parametrize(("closing", "records"), [("Warn: mine", 2), ("Fixes: #1", 1)])
def test_what_the_author_wrote_stays_as_it_was(work, closing, records):
    work.capture()
    work.git("commit", "-m", "Cap retries", "-m", closing)
    assert closing in work.git("interpret-trailers", "--parse", stdin=work.message)
    assert len(work.run("cl-context").of("record")) == records


def test_a_subject_that_looks_like_a_comment_stays_first(work):
    work.capture()
    work.git("commit", "-m", "#12 Cap retries")
    assert work.message.startswith(f"#12 Cap retries\n\nLimit: {LIMIT}\n")


def test_a_linked_worktree_attaches_its_own_after_a_verbose_edit(work, tmp_path):
    work.capture(text=draft(OTHER))
    work.git("worktree", "add", "--quiet", "../linked")
    linked = Work(tmp_path / "linked")
    linked.stage("upload.py", "RETRIES = 3\n")
    linked.capture()
    assert linked.sh("GIT_EDITOR='sed -i.bak 1s/^/Subject/' git commit -v").status == 0
    assert linked.message.startswith(f"Subject\n\nLimit: {LIMIT}\n")
    assert work.phases() == ["staged"]


def test_two_records_under_one_id_do_not_replace_each_other(work):
    work.policy(max_records_per_commit=2)
    for value in (OTHER, LIMIT):
        named = json.loads(draft(value))
        named["records"][0]["trailers"].append({"key": "Record-Id", "value": "r-abc123"})
        work.capture(text=json.dumps(named))
    work.git("commit", "-m", "Cap retries")
    assert (LIMIT in work.message, work.phases()) == (True, ["suggested"])
    assert (work.pending("accept", "r-abc123").status, work.notes()) == (2, "")


def test_an_endorsement_waits_for_a_branch_that_holds_the_original(work):
    work.record("r-abc123")
    work.run("commitlore", "endorse", "r-abc123")
    work.git("switch", "--create", "older", "HEAD~")
    work.git("commit", "--allow-empty", "-m", "Elsewhere")
    work.git("switch", "main")
    work.git("commit", "--allow-empty", "-m", "Endorse")
    assert "Supersedes: r-abc123" in work.message


def test_a_message_in_another_encoding_keeps_its_bytes(work):
    work.git("config", "i18n.commitEncoding", "latin1")
    work.capture()
    work.git("commit", "-F", "-", stdin=b"Caf\xe9\n")
    assert work.git("log", "-1", "--encoding=UTF-8", "--format=%B").startswith("Café\n\nLimit: ")


def test_two_sessions_at_once_lose_nothing(work, tmp_path):
    def start(number, value):
        (tmp_path / f"{number}.json").write_text(draft(value))
        command = ["cl-capture", "--transcript", work.transcript, "--draft", f"../{number}.json"]
        return subprocess.Popen(command, cwd=work.path, stdout=subprocess.DEVNULL)

    assert [each.wait() for each in [start(0, LIMIT), start(1, OTHER)]] == [0, 0]
    work.git("commit", "-m", "Cap retries")
    assert work.message.count("Limit: ") == 1
    assert work.phases() == ["suggested"]


@pytest.mark.parametrize(
    "replay", ["rebase --force-rebase HEAD~", "revert --no-edit HEAD", "commit --amend -m New"]
)
def test_replayed_commits_gain_nothing(work, replay):
    work.commit("Cap retries\n\nLimit: small\nRecord-Id: r-abc123\n", date="1700000000 +0000")
    work.run("commitlore", "endorse", "r-abc123")
    assert work.sh(f"git {replay}").status == 0
    assert "Supersedes" not in work.git("log")
    assert work.phases() == ["staged"]


def test_each_ending_has_its_status_and_nothing_lingers(work):
    assert work.capture(text='{"records": []}').status == 0
    assert work.capture(text=draft(LIMIT, quote="Nobody said anything about retries")).status == 1
    assert work.capture(text="{").status == 2
    assert work.files == []
    work.run("cl-capture", "prepare", "--transcript", work.transcript)
    assert work.phases() == ["prepared"]
    work.expire()
    assert work.run("cl-capture", "gc").of("capture")[0]["phase"] == "removed"
    assert work.files == []


def test_a_secret_is_neither_stored_nor_echoed(work):
    result = work.capture(text=draft(f"{LIMIT} with {TOKEN}", quote=LIMIT))
    assert (result.status, work.files) == (1, [])
    assert TOKEN not in result.stdout + result.stderr


def test_a_commit_whose_last_hook_never_ran_is_still_consumed(work):
    work.capture()
    (work.path / ".git/hooks/post-commit").unlink()
    work.git("commit", "-m", "Cap retries")
    assert [(c["phase"], c["commit"]) for c in work.pending("--all").of("capture")] == [
        ("consumed", work.head)
    ]


def test_a_damaged_file_is_a_gap_and_stops_no_other_capture(work):
    work.capture()
    (work.files[0].parent / "deadbeef.json").write_text("{")
    work.git("commit", "-m", "Cap retries")
    assert LIMIT in work.message
    assert work.pending().gaps == ["unreadable-capture"]
    assert (work.pending("drop", "deadbeef").status, work.pending().status) == (0, 0)


def test_the_policy_is_obeyed(work):
    assert work.capture("--unattended").status == 2
    assert work.capture(text=draft(LIMIT, OTHER)).of("rejection")[0]["reason"] == "too-many-records"
    work.policy(mode="off")
    assert work.capture().status == 2
    work.policy(mode="suggest")
    assert work.capture().of("capture")[0]["phase"] == "suggested"
    work.git("commit", "-m", "Cap retries")
    assert "Limit" not in work.message
    assert work.phases() == ["suggested"]


def test_a_commit_already_made_gets_a_note_only_with_consent(work):
    work.git("commit", "-m", "Cap retries")
    assert work.capture("--commit", "HEAD").of("capture")[0]["phase"] == "suggested"
    assert work.notes() == ""
    work.policy(unattended=True)
    assert work.capture("--commit", "HEAD").status == 0
    assert (LIMIT in work.notes(), work.phases()) == (True, [])


def test_a_diff_of_another_change_is_refused(work, tmp_path):
    (tmp_path / "change.diff").write_text("--- a/x\n+++ b/x\n@@ -0,0 +1 @@\n+elsewhere\n")
    assert (
        work.capture("--diff", "../change.diff").of("rejection")[0]["reason"] == "source-mismatch"
    )
    (tmp_path / "change.diff").write_text(work.git("diff", "--cached"))
    assert work.capture("--diff", "../change.diff").status == 0


def test_commitlores_pending_file_is_listed_and_settled(work):
    left = {"version": 1, "phase": "staged", "base_head": work.head} | json.loads(draft(LIMIT))
    left["staged_tree_oid"] = work.git("write-tree")
    work.write(f".git/commitlore/pending/{'ab' * 16}.json", json.dumps(left))
    work.git("commit", "-m", "Cap retries")
    assert work.phases() == ["suggested"]
    assert work.pending("accept", "abab").status == 0
    assert (LIMIT in work.notes(), work.phases()) == (True, [])


@pytest.mark.parametrize("record_id", ["Record-Id: r-abc123\n", ""])
def test_endorsing_makes_a_directive_over_the_same_paths(work, record_id):
    work.git("config", "commitlore.trustedAuthor", "ada@example.com")
    work.commit(f"Cap\n\nLimit: small\n{record_id}Provenance: drafted\n", "a #1.py")
    [before] = work.run("cl-context").of("record")
    assert work.run("commitlore", "endorse", before["ref"]).status == 0
    work.git("commit", "--allow-empty", "-m", "Endorse")
    [after] = work.run("cl-context").of("record")
    assert (after["trust"], after["paths"]) == ("directive", before["paths"])
    assert work.run("commitlore", "endorse", before["ref"]).status == 2


def test_with_nothing_to_capture_no_hook_starts_python(work):
    work.capture()
    work.expire()
    work.git("commit", "-m", "Cap retries")
    assert work.phases() == ["suggested"]
    done = work.sh("PYTHONPROFILEIMPORTTIME=1 git commit -q --allow-empty -m Plain")
    assert (done.status, done.stderr) == (0, "")


def test_capturing_leaves_no_file_open(repo, monkeypatch):
    """The MCP server captures for hours in one process."""
    repo.record("r-first1", "store.py", says="Limit: one writer at a time")
    repo.write("store.py", "MAX_UPLOAD = 5\n")
    repo.git("add", "store.py")
    monkeypatch.chdir(repo.path)
    source = stage.CaptureSource.of_text("Uploads must never exceed 5 MB.")
    drafts, opened, counts = distil(source.conversation, ""), Repository(), []
    gc.disable()  # Or a collection could hide the leak.
    try:
        for _ in range(4):
            assert stage.capture(opened, drafts, source).pending.is_staged
            counts.append(len(os.listdir("/dev/fd")))
    finally:
        gc.enable()
    assert counts[-1] <= counts[1]


@pytest.mark.parametrize("more", ["", "date >other.py;"])
def test_a_capture_follows_its_change_through_a_formatter(work, more):
    work.stage("upload.py", "import zlib, abc, os\nNAME = 'up'\n")
    work.capture()
    formatted = 'import abc\nimport zlib\n\nNAME = "up"\n'
    work.write(
        ".git/hooks/pre-commit", f"#!/bin/sh\nprintf '{formatted}' >upload.py; {more} git add -u\n"
    )
    (work.path / ".git/hooks/pre-commit").chmod(0o755)
    work.git("commit", "-m", "Name it")
    assert (LIMIT in work.message, work.phases()) == (True, [])


@pytest.mark.parametrize("between", ["other.py", "upload.py"])
def test_a_capture_follows_its_change_through_a_stash_and_another_branch(work, between):
    lines = "".join(f"line{number}\n" for number in range(9))
    work.commit("Grow", files={"upload.py": lines, "other.py": lines})
    work.stage("upload.py", f"{lines}RETRIES = 3\n")
    work.capture()
    work.git("stash")
    work.git("switch", "--create", "typo")
    work.commit("Fix a typo", files={between: lines.replace("line0", "first")})
    assert LIMIT not in work.message
    work.git("stash", "pop")
    work.git("commit", "-am", "Cap retries")
    assert (LIMIT in work.message, work.phases()) == (True, [])
    assert not (work.path / ".git/lorepipe/pending/armed").exists()


def test_nothing_waits_for_a_commit_whose_author_typed_the_same(work):
    work.capture()
    work.write("upload.py", "RETRIES = 2\n")
    assert work.run("git", "commit", "-qam", f"Cap retries\n\nLimit: {LIMIT}").stderr == ""
    assert work.phases() == []


def test_a_commit_that_ran_no_hook_can_be_given_its_capture_as_a_note(work):
    work.capture()
    work.git("-c", "core.hooksPath=/dev/null", "commit", "-m", "Cap retries")
    assert len(attach_as_note(Repository(str(work.path)), work.head)) == 1
    assert (LIMIT in work.notes(), work.phases()) == (True, [])


def test_listing_writes_nothing_where_it_may_not(work, monkeypatch):
    work.capture()
    work.expire()
    stored = work.files[0].read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    [waiting], _ = list_waiting(Repository(str(work.path)))
    assert (waiting.phase, work.files[0].read_bytes()) == ("suggested", stored)
