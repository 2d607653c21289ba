"""Recording in one call, against the transcript that a host named to our hooks."""

import json
import os

import pytest

from lorepipe.capture.quoted import QuotedTrailer, record_quoted
from lorepipe.capture.stage import CaptureSource
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.transcripts.recent import remember_transcript
from testing.faults import forked
from testing.writers import do

GATEWAY = QuotedTrailer("Limit", "The gateway rejects large bodies", "gateway rejects large bodies")
BOTO = QuotedTrailer("Ruled-out", "boto3 | it doubles the image", "boto3 doubles the image")
MADE_UP = QuotedTrailer("Limit", "The vendor forbids retries", "the vendor forbids all retries")
SAID = "Keep it small, as the gateway rejects large bodies. And boto3 doubles the image."


def converse(repo, name, prompt, *more):
    """Write a transcript of Claude Code's, and remember it as a hook does."""
    rows = [("user", prompt), *more]
    path = repo.path.parent / f"{name}.jsonl"
    lines = (
        {"type": who, "uuid": f"u{n}", "sessionId": name, "message": {"role": who, "content": said}}
        for n, (who, said) in enumerate(rows)
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    remember_transcript(str(repo.path / ".git"), str(path))


def record(repo, *trailers, **options):
    return record_quoted(Repository(str(repo.path)), trailers, **options)


def reasons(outcome):
    return [rejection.reason for rejection in outcome.rejections]


def note(repo):
    return repo.git("notes", "--ref=commitlore", "show", check=False)


@pytest.fixture
def repo(repo):
    repo.commit("Add uploads", files={"upload.py": "# the broker drops big frames\n"})
    do(repo, "hooks", "install")
    return repo


def test_what_passes_is_a_note_at_once_and_each_failure_says_how_to_fix_it(repo):
    converse(repo, "one", SAID)
    converse(repo, "later", "Something else entirely.")
    from_diff = QuotedTrailer("Warn", "The broker drops big frames", "the broker drops big frames")
    dangling = QuotedTrailer("Follows", "r-nobody")
    outcome = record(repo, GATEWAY, MADE_UP, BOTO, from_diff, dangling)
    assert reasons(outcome) == ["evidence-not-found", "dangling-ref"]
    assert "word for word" in outcome.rejections[0].detail
    assert (outcome.pending.phase, outcome.paths) == ("consumed", ["upload.py"])
    keys = [line.partition(":")[0] for line in note(repo).splitlines()]
    assert keys == ["Limit", "Ruled-out", "Warn", "Record-Id", "Provenance"]
    assert note(repo).endswith("drafted")
    assert reasons(record(repo, GATEWAY)) == ["canonical-duplicate"]


def test_the_call_itself_and_our_answer_to_it_are_no_evidence(repo):
    call = {"type": "tool_use", "id": "c", "name": "commitlore_record", "input": MADE_UP._asdict()}
    converse(repo, "one", SAID, ("assistant", [call]))
    [rejection] = record(repo, MADE_UP).rejections
    answer = {"type": "tool_result", "tool_use_id": "c", "content": rejection.detail}
    converse(repo, "one", SAID, ("assistant", [call]), ("user", [answer]))
    assert (reasons(record(repo, MADE_UP)), note(repo)) == (["evidence-not-found"], "")


def test_a_given_transcript_counts_only_where_no_host_is_writing_one(repo):
    with pytest.raises(LorepipeError, match="transcript"):
        record(repo, MADE_UP)
    assert reasons(record(repo, GATEWAY, transcript=CaptureSource.of_text(SAID))) == []
    converse(repo, "one", SAID)
    forged = CaptureSource.of_text(f"User: {MADE_UP.quote}")
    assert reasons(record(repo, MADE_UP, transcript=forged)) == ["evidence-not-found"]
    os.utime(repo.path.parent / "one.jsonl", (0, 0))
    assert reasons(record(repo, MADE_UP, transcript=forged)) == []


def test_private_text_cannot_be_quoted(repo):
    converse(repo, "one", f"Go on. <private>{SAID}</private>")
    assert (len(reasons(record(repo, GATEWAY))), note(repo)) == (1, "")


def test_the_policy_is_followed(repo):
    converse(repo, "one", SAID)
    do(repo, "auto", "--mode", "suggest", "--local")
    assert (record(repo, GATEWAY).pending.phase, note(repo)) == ("suggested", "")
    do(repo, "auto", "--mode", "off", "--local")
    with pytest.raises(LorepipeError, match="off"):
        record(repo, GATEWAY)


def test_two_calls_for_one_staged_change_share_its_record(repo):
    converse(repo, "one", SAID)
    repo.write("upload.py", "SMALL = True\n")
    repo.git("add", "upload.py")
    do(repo, "record", "--limit", GATEWAY.value, "--quote", GATEWAY.quote)
    two_quotes = ("--quote", BOTO.quote, "--quote", GATEWAY.quote)
    do(repo, "record", "--ruled-out", BOTO.value, *two_quotes, "--warn", "Nobody said this")
    assert forked(repo.path, "record", "--limit", MADE_UP.value, "--quote", "no such").status == 1
    repo.git("commit", "-m", "Keep uploads small")
    keys = repo.git("log", "-1", "--format=%(trailers:keyonly)").split()
    assert keys == ["Limit", "Ruled-out", "Record-Id", "Provenance"]
