import re

import pytest

from lorepipe.protocol.fold import fold_text
from lorepipe.protocol.keys import is_ours
from lorepipe.protocol.parse import may_hold_record, read_message, read_note, subject_of
from lorepipe.protocol.records import declare
from lorepipe.protocol.validate import ShapeRules, check_shape
from lorepipe.wire import Caution

CO_AUTHOR = "Co-authored-by: Ada <ada@example.com>"


def said(blocks):
    return [[f"{t.key}: {t.value}" for t in b.trailers if is_ours(t.key)] for b in blocks]


@pytest.mark.parametrize(
    "body",
    [
        "```\nLimit: a\nRecord-Id: r-abc123\n```",
        "~~~\nSubject\n\nLimit: a\nRecord-Id: r-abc123\n\n~~~\n\nThat is a record.",
        "```\nLimit: a\n```\nSigned-off-by: Ada",
        f"signed-off-by: Ada\n{CO_AUTHOR}\nClaude-Session: https://example.com/1",
        "Tested: on my phone",
        "Related: #758",
        "Verified: CI Bot <ci@example.com>\nVerified: +1",
        "Follows: v1.2.3\nPrecedes: v1.3.0",
        "Undo: 1234abcd",
        "Signed-off-by: Ada\nX-Gentoo-Bug: 349083\nX-Gentoo-Bug-URL: https://example.com/1",
        "Tested: on my phone\nX-Mailer: mutt\n\nAnd more.",
        "Supersedes: #12\nFollows: https://example.com/pull/11",
        "Related: 9eb8b12d",
        "Directive: none",
        "Evidence: the logs show that the\nqueue drained.\n\nSo it is fixed.",
        "limit: 10",
        "WARN: the disk is nearly full",
        "> Limit: a\n> Warn: b",
        "An example:\n\n    Limit: a\n    Warn: b",
        "The parser drops a\nLimit: line when it is wrapped.",
        r"It splits `a\nLimit: b\nWarn: c` in two.",
    ],
)
def test_prose_is_no_record(body):
    assert read_message(f"fix: x\n\n{body}\n") == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"Limit: a\n\n{CO_AUTHOR}", [["Limit: a"]]),
        (f"Blast: local\n\n{CO_AUTHOR}", [["Blast: local"]]),
        ("Limit: a\nwrapped\nRefs #12\nWarn: b", [["Limit: a wrapped", "Warn: b"]]),
        ("Limit: a\nhttps://example.com\nand more", [["Limit: a https://example.com and more"]]),
        ("Limit: a\nwrapped\nSigned-off-by: Ada", [["Limit: a wrapped"]]),
        ("Limit: a\n\nFixes: #1\n\nRecord-Id: r-abc123", [["Limit: a", "Record-Id: r-abc123"]]),
        (r"Why.\n\nConstraint: a\nb\nRejected: c | d\n", [[r"Limit: a\nb", "Ruled-out: c | d"]]),
        ("* one\n\nLimit: a\n\n* two\nLimit: b\n\n---------", [["Limit: a"], ["Limit: b"]]),
        ("Limit: a\nUndo: easy\n\nUndo: costly\n\nMore.", [["Limit: a", "Undo: easy"]]),
        ("Confidence: high, I think\nScope-risk: low", [["Certainty: firm", "Blast: low"]]),
        ("Constraint: a\nNot-tested: none", [["Limit: a"]]),
        ("ruled-out: a | b", [["Ruled-out: a | b"]]),
        (
            "Lore-id: 0a1b2c3d\nRelated: 1111aaaa",
            [["Record-Id: r-0a1b2c3d", "Follows: r-1111aaaa"]],
        ),
        ("intent(x): a\nrejected(x): b — c", [["X-Intent: a", "Ruled-out: b | c"]]),
    ],
)
def test_damaged_shapes_and_dialects_are_recovered(body, expected):
    message = f"Subject\n\n{body}\n"
    blocks = read_message(message)
    assert said(blocks) == expected
    assert all(block.recovered for block in blocks)
    assert may_hold_record(message.encode())


@pytest.mark.parametrize(
    "message",
    [
        "Merge pull request #7 from ada/limit\n\nLimit: upload size\n",
        "Merge branch 'a' into 'main'\n\nRuled-out: a title\n\nSee merge request shop/app!7\n",
    ],
)
def test_the_title_of_a_pull_request_is_no_record(message):
    assert read_message(message) == check_shape(message, ShapeRules()).problems == []
    assert said(read_message(f"{message}\nWarn: b\n")) == [["Warn: b"]]


def test_an_extension_alone_is_a_record_only_where_it_must_be_ours():
    message = "Subject\n\nX-Priority: high\n"
    assert read_message(message) == []
    assert said(read_message(message, any_extension=True)) == [["X-Priority: high"]]
    assert said(read_note("X-Priority: high\n")) == [["X-Priority: high"]]
    assert said(read_message("Subject\n\nX-Forbid: *.py | eval(\n")) == [["X-Forbid: *.py | eval("]]


def test_a_pull_request_that_supersedes_another_is_not_refused():
    assert check_shape("Subject\n\nSupersedes: #12\n", ShapeRules()).problems == []
    (problem,) = check_shape("Subject\n\nLimit: a\nSupersedes: #12\n", ShapeRules()).problems
    assert problem.rule == "format"


@pytest.mark.parametrize("lines", [["Limit: a"], ["Limit: a", "Record-Id: r-abc123"]])
def test_trailers_directly_under_the_subject_are_recovered_with_a_warning(lines):
    message = "\n".join(["Fix the login", *lines, ""])
    assert said(read_message(message)) == [lines]
    assert [problem.rule for problem in check_shape(message, ShapeRules()).problems] == ["prose"]


def test_private_text_in_a_message_draws_a_warning():
    (problem,) = check_shape("Subject\n\nFor <private>Initech</private>.\n", ShapeRules()).problems
    assert (type(problem), problem.rule, problem.line) == (Caution, "private", 3)


def test_a_whole_message_on_one_line():
    message = r"Subject\n\nWhy.\n\nConstraint: a\nConfidence: low"
    assert said(read_message(message)) == [["Limit: a", "Certainty: guess"]]
    assert may_hold_record(message.encode())
    assert read_message(message, strict=True) == []


@pytest.mark.parametrize(
    "body",
    [
        f"Limit: a\nRecord-Id: r-abc123\n\n{CO_AUTHOR}",
        "Warn: b\n\nSupersedes: r-abc123",
        "Supersedes: r-abc123\nTested: on my phone",
        "Evidence: the logs show that it drained.\n\nLimit: a",
        "---\n\nLimit: a",
    ],
)
def test_recovery_never_weakens_the_grammar(body):
    [strict] = read_message(f"Subject\n\n{body}\n", strict=True)
    last = read_message(f"Subject\n\n{body}\n")[-1]
    assert (last.lines, last.recovered) == (strict.lines, False)


def test_gits_own_squash_message(repo):
    repo.commit("Start", "a")
    repo.git("switch", "--create", "topic")
    repo.record("r-first1", "a")
    repo.commit("Limit: only a subject", "a")
    repo.commit("Second\n\nWarn: b\n  folded\n", "a")
    repo.git("switch", "main")
    repo.git("merge", "--squash", "topic")
    message = (repo.path / ".git/SQUASH_MSG").read_text()
    blocks = read_message(message)
    assert said(blocks) == [["Warn: b folded"], ["Limit: stays small", "Record-Id: r-first1"]]
    assert message.split("\n")[blocks[0].lines[0] - 1] == "    Warn: b"
    assert may_hold_record(message.encode())


def test_each_paragraph_of_a_note_is_a_record():
    blocks = read_note("Limit: a\n\nWarn: b\n")
    assert said(blocks) == [["Limit: a"], ["Warn: b"]]
    assert not any(block.recovered for block in blocks)


def test_the_subject_is_gits():
    assert subject_of("\nOne \r\ntwo\n\nBody") == "One two"


def test_every_lore_decision_of_a_real_history_and_no_more(history):
    total = 0
    for message in history("oh-my-claudecode").git("log", "-z", "--format=%B").split("\0"):
        written = re.findall(r"(?m)(?:^|\\n)(?:Constraint|Rejected|Directive):", message)
        keys = [trailer.key for block in read_message(message) for trailer in block.trailers]
        assert sum(key in ("Limit", "Ruled-out", "Warn") for key in keys) == len(written), message
        total += len(written)
    assert total > 1600


def test_prose_about_trailers_makes_no_records(history):
    for message in history("commitlore").git("log", "-z", "--format=%B").split("\0"):
        if any(block.recovered for block in read_message(message)):
            assert "\nConstraint: " in message


def test_an_id_repeated_in_one_commit_is_not_compared_pair_by_pair():
    blocks = read_message(
        "Subject\n\n" + "".join(f"Limit: {n}\nRecord-Id: r-again1\n\n" for n in range(50))
    )
    asked = []
    declarations = [declare(block, sha="a" * 40) for block in blocks]
    [record] = fold_text(declarations, now=0, precedes=lambda *pair: asked.append(pair))
    assert "collision" in record.flags
    assert len(asked) <= 2 * len(blocks)
