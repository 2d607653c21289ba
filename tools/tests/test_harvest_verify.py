import json

import pytest

from lorepipe.protocol.trailers import format_block
from lorepipe.wire import Trailer
from testing.shell import run

SAID = "the vendor only allows 5 requests per second"
AGENT = "The nightly export has to finish before the backup starts"
LIMIT = "The vendor allows 5 requests per second"


def record(value=LIMIT, quote=SAID, source="transcript", **more):
    pairs = {"Limit": value} | {key.replace("_", "-"): text for key, text in more.items()}
    return {
        "trailers": [{"key": key, "value": text} for key, text in pairs.items()],
        "evidence": [{"key": "Limit", "source": source, "quote": quote, "locator": "L1-L1"}],
    }


@pytest.fixture
def transcript(tmp_path):
    path = tmp_path / "talk.txt"
    path.write_text(f"Assistant: {AGENT}.\nUser: Mind that {SAID}.\n")
    return str(path)


@pytest.fixture
def check(repo, transcript):
    def checked(*records):
        return repo.run("cl-harvest-verify", "--transcript", transcript, stdin=json.dumps(records))

    return checked


def reasons(result):
    return [line["reason"] for line in result.of("rejection")]


def test_one_stands_and_one_falls(check, transcript):
    result = check(record(), record(quote="the vendor allows no requests at all"))
    [draft] = result.of("draft")
    assert (result.status, reasons(result)) == (1, ["evidence-not-found"])
    assert (draft["evidence"][0]["locator"], draft["transcript"]) == ("L2-L2", transcript)


def test_what_stands_is_a_valid_message(repo, check):
    repo.record("r-earlier", "a")
    [draft] = check(record(f"{LIMIT},\n  at most", Follows="r-earlier")).of("draft")
    block = format_block(Trailer(**each) for each in draft["trailers"])
    assert repo.run("cl-validate", "--strict", stdin=f"Throttle\n\n{block}").status == 0


def test_ids_are_checked_against_history_and_each_other(repo, check):
    repo.record("r-earlier", "a")
    result = check(record(Follows="r-unknown"), record(Record_Id="r-earlier"), record(), record())
    assert reasons(result) == ["dangling-ref", "duplicate-record-id", "canonical-duplicate"]


def test_what_history_already_says_is_not_said_again(repo, check):
    repo.commit(f"Throttle\n\nLimit: {LIMIT}\n", "a")
    assert reasons(check(record())) == ["canonical-duplicate"]


def test_only_the_person_can_retire_an_authored_record(repo, check):
    repo.record("r-earlier", "a", says="Limit: stays small\nProvenance: authored")
    result = check(record(AGENT, AGENT, Supersedes="r-earlier"), record(Supersedes="r-earlier"))
    assert (reasons(result), len(result.of("draft"))) == (["supersedes-unasked"], 1)


def test_the_staged_diff_is_the_default(repo, check):
    repo.write("a.py", "# the broker drops large frames\n")
    repo.git("add", "a.py")
    result = check(record("The broker drops large frames", "broker drops large frames", "diff"))
    assert result.of("draft")[0]["evidence"][0]["locator"] == "@@ -0,0 +1 @@"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ({"type": "gap", "reason": "transcript-cut", "detail": "cut"}, 3),
        ({"type": "error", "message": "the model failed"}, 2),
        ({"type": "rejection", "reason": "evidence-gap", "detail": "no quote"}, 1),
    ],
)
def test_trouble_upstream_is_forwarded(transcript, line, status):
    stream = "\n".join(map(json.dumps, [line, {"type": "draft", **record()}]))
    result = run("cl-harvest-verify", "--transcript", transcript, stdin=stream)
    assert (result.status, len(result.of(line["type"])), len(result.of("draft"))) == (status, 1, 1)


def test_a_draft_saved_by_powershell_is_read_and_shown_as_text(tmp_path, transcript):
    (tmp_path / "d.json").write_text(json.dumps({"records": [record()]}), encoding="utf-16")
    result = run("commitlore", "harvest-verify", "--transcript", transcript, "--draft", "d.json")
    assert result.stdout == f'draft\n  Limit: {LIMIT}\n    transcript L2-L2: "{SAID}"\n\n'


@pytest.mark.parametrize(
    "flags", [(), ("--transcript", "-"), ("--transcript", "missing"), ("--transcript", "talk.txt")]
)
def test_bad_input_gets_one_sentence(transcript, flags):
    result = run("cl-harvest-verify", *flags, stdin="{not json")
    assert (result.status, len(result.stderr.splitlines())) == (2, 1)
