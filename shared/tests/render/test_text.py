import pytest

from lorepipe import wire
from lorepipe.render.text import plain, render, render_entry, render_gist

ADA, GRACE = "Ada <ada@example.com>", "Grace <grace@example.com>"


def record(*trailers, **fields):
    said = [wire.Trailer(*trailer) for trailer in trailers]
    return wire.Record(ref="r-first1", sha="a" * 40, subject="Start", trailers=said, **fields)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"author": ADA, "decided_by": GRACE}, f"decided by {GRACE}, written down by {ADA}"),
        ({"origin": "revert"}, "mined from a revert"),
        ({"origin": "adr", "document": "docs/adr/0001.md"}, "docs/adr/0001.md"),
        ({"lifecycle": "superseded", "retired_by_claim": True}, "retired by a claim"),
    ],
)
def test_both_layouts_say_where_a_record_came_from(fields, expected):
    assert expected in render(record(**fields), colour=False)
    assert expected in "\n".join(render_entry(record(**fields), plain))


def test_someone_who_wrote_down_their_own_decision_is_named_once():
    assert render(record(author=ADA, decided_by=ADA), colour=False).count(ADA) == 1


@pytest.mark.parametrize(
    ("trailers", "expected"),
    [
        ([("Blast", "local"), ("Warn", "slow\n"), ("Limit", "small")], r"Warn: slow\n (+1)"),
        ([("Blast", "local")], "Start"),
    ],
)
def test_one_line_gives_the_first_constraint_or_else_the_subject(trailers, expected):
    assert list(render_gist(record(*trailers), plain)) == [f"r-first1 {expected}"]


def test_a_match_without_a_line_names_only_its_file():
    fields = {"alternative": "x", "reason": "", "score": 1, "signals": [], "path": "a.py"}
    match = wire.Match(record_id="r-first1", sha=None, **fields)
    assert "  at        a.py\n" in render(match, colour=False)


def test_one_line_is_cut_to_the_terminals_width_and_keeps_its_count():
    long = record(("Limit", "small " * 80), ("Warn", "slow"), origin="revert")
    [row] = render_gist(long, plain, 80)
    assert (len(row), row[-6:]) == (80, "… (+1)")
