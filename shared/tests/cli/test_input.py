"""The rules that every stream obeys, seen through the installed tools."""

import json

import pytest

BEGIN = {"type": "begin", "tool": "cl-parse", "schema": 1}
GAP = {"type": "gap", "reason": "upstream", "detail": "fetch more"}
ERROR = {"type": "error", "message": "the disk is full"}
RULING = {"key": "Ruled-out", "value": "Redis for sessions | no one runs it"}
RECORD = {"type": "record", "ref": "r-piped1", "sha": None, "trailers": [RULING]}
LINE_LIMIT = 16 << 20


def end(status):
    return {"type": "end", "status": status}


def stream(*lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


@pytest.fixture
def guard(repo):
    repo.commit("Start", "a.py")
    command = ("cl-guard", "--proposal", "Use Redis for sessions")
    return lambda stdin, *flags: repo.run(*command, *flags, stdin=stdin)


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ([BEGIN, end(0)], 0),
        ([GAP], 3),
        ([GAP, RECORD], 1),
        ([RECORD, ERROR, GAP], 2),
        ([BEGIN, end(3)], 3),
        ([BEGIN, GAP, end(1)], 1),
        ([BEGIN, RECORD, end(2)], 2),
        ([BEGIN, end(99)], 2),
    ],
)
def test_the_worse_status_wins_and_gaps_and_errors_are_forwarded(guard, lines, status):
    result = guard(stream(*lines))
    assert result.status == result.lines[-1]["status"] == status
    assert result.of("gap") == [line for line in lines if line is GAP]
    assert result.of("error") == [line for line in lines if line is ERROR]


def test_a_failed_git_log_shows_at_the_end_of_the_pipe(repo):
    repo.commit("Start", "a.py")
    result = repo.sh("git log no-such-branch | cl-parse | cl-guard --proposal anything")
    assert result.status == 3
    assert len(result.gaps) == 1


@pytest.mark.parametrize(
    "text", [stream(BEGIN), stream(BEGIN, RECORD)[:-20], stream(BEGIN, end(0), BEGIN)]
)
def test_a_cut_stream_is_a_gap(guard, text):
    result = guard(text)
    assert (result.status, result.gaps) == (3, ["cut-short"])


def test_unknown_fields_and_types_and_blank_lines_are_tolerated(guard):
    result = guard(stream({"type": "weather"}) + "\n" + json.dumps(RECORD | {"mood": "calm"}))
    assert (result.status, result.gaps) == (1, [])
    assert [match["record_id"] for match in result.of("match")] == ["r-piped1"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (stream(RECORD | {"trailers": [{"key": 7, "value": ""}]}).encode(), "trailers[0].key"),
        (b'{"type": "gap", "reason": "x"}\n', "detail"),
        (b'{"ref": "r-piped1"}\n', "type"),
        (b'{"type": "error", "message": "\xff"}\n', "malformed"),
        (b"commit 1a2b3c\n", "cl-parse"),
    ],
)
def test_a_malformed_line_is_named_by_number_and_field(guard, line, named):
    result = guard(stream(BEGIN).encode() + line)
    [error] = result.of("error")
    assert result.status == 2
    assert "line 2" in error["message"]
    assert named in error["message"]
    assert result.stderr == f"cl-guard: {error['message']}\n"


@pytest.mark.parametrize(("size", "status"), [(LINE_LIMIT, 0), (LINE_LIMIT + 1, 2)])
def test_a_line_may_hold_16_mib(guard, size, status):
    result = guard('{"type": "padding"}'.ljust(size) + "\n")
    assert result.status == status
    assert ("16 MiB" in result.stderr) == bool(status)


def test_an_empty_pipe_means_the_repository_unless_stdin_is_forced(repo, guard):
    repo.record("r-stored1", "a.py", says=f"Ruled-out: {RULING['value']}")
    result = guard("")
    assert result.status == 1
    assert "empty-stdin" in [notice["reason"] for notice in result.of("notice")]
    assert guard("", "--stdin").of("match") == []
    assert guard("not a stream\n", "--no-stdin").status == 1


def test_a_piped_record_cannot_make_itself_a_directive(repo, guard):
    [match] = guard(stream(RECORD | {"sha": repo.head, "trust": "directive"})).of("match")
    assert match["trust"] == "claim"


def test_text_in_a_pipe_has_no_colour_and_gaps_go_to_stderr(guard):
    result = guard(stream(RECORD, GAP), "--text")
    assert "Ruled out: Redis for sessions" in result.stdout
    assert "fetch more" in result.stderr
    assert "fetch more" not in result.stdout
