import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.git import remote
from lorepipe.protocol.parse import merge_blocks, read_note
from lorepipe.sync.merge import merge_note, muddled_ids

PIECES = [
    "Limit: one\n  folded\nRecord-Id: r-aaaaaa\n",
    "Limit: edited\nRecord-Id: r-aaaaaa\n",
    "Warn: no id\n",
    "Limit: two\nRecord-Id: r-bbbbbb\n",
    "Some prose\nof two lines.\n",
    "~~~\nan example\n\nLimit: no record\n\n~~~\n",
]
notes = st.lists(st.sampled_from(PIECES), unique=True)


@given(notes, notes, notes)
def test_a_sync_merges_as_readers_do_and_keeps_prose(base, ours, theirs):
    texts = ["\n".join(side) for side in (base, ours, theirs)]
    merged = (merge_note(*(text.encode() or None for text in texts)) or b"").decode()
    expected = merge_blocks(*map(read_note, texts))
    assert {tuple(b.trailers) for b in read_note(merged)} == {tuple(b.trailers) for b in expected}
    for piece in PIECES:
        sides = (piece in ours) + (piece in theirs)
        assert merged.count(piece) == (sides > (piece in base))


def test_stray_fences_from_two_sides_hide_no_record():
    merged = merge_note(None, b"ours\n```\n", b"Warn: kept\n\ntheirs\n```\n")
    assert len(read_note(merged.decode())) == 1


def test_two_ids_in_one_block_are_muddled():
    assert muddled_ids(b"Limit: a\nRecord-Id: r-one\nRecord-Id: r-two\n") == {"r-one", "r-two"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("origin main", False),
        ("origin main --dry-run", True),
        ("--dry", True),
        ("-fnu", True),
        ("-n --no-dry-run", False),
        ("-n --no-verify --delete", True),
        ("-onow", False),
        ("-o -n", False),
        ("--push-option -n", False),
        ("--push-option=x -n", True),
        ("-- origin -n", False),
    ],
)
def test_dry_runs_are_read_as_git_reads_them(words, expected):
    arguments = remote.push_arguments(["/usr/bin/git", "-C", "push", "push", *words.split()])
    assert remote.asks_for_dry_run(arguments) is expected


def test_ps_names_the_parent_where_there_is_no_proc():
    try:
        parent, command = remote._from_ps(os.getpid())
    except FileNotFoundError:
        pytest.skip("ps is not installed")
    assert (parent, bool(command)) == (os.getppid(), True)
