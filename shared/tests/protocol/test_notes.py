from hypothesis import given
from hypothesis import strategies as st

from lorepipe.protocol.notes import find_ambiguous_ids, merge_fetched, merge_note
from lorepipe.protocol.parse import read_note

PIECES = [
    "Limit: one\n  folded\nRecord-Id: r-aaaaaa\n",
    "Limit: edited\nRecord-Id: r-aaaaaa\n",
    "Warn: no id\n",
    "Limit: two\nRecord-Id: r-bbbbbb\n",
    "Some prose\nof two lines.\n",
    "~~~\nan example\n\nLimit: no record\n\n~~~\n",
]
notes = st.lists(st.sampled_from(PIECES), unique=True)


def records(text):
    return {tuple(block.trailers) for block in read_note(text)}


@given(notes, notes, notes)
def test_a_merge_keeps_additions_and_drops_removals_of_records_and_prose(base, ours, theirs):
    texts = ["\n".join(side).encode() or None for side in (base, ours, theirs)]
    merged = (merge_note(*texts) or b"").decode()
    kept = [piece for piece in PIECES if (piece in ours) + (piece in theirs) > (piece in base)]
    assert [merged.count(piece) for piece in PIECES] == [piece in kept for piece in PIECES]
    assert records(merged) == records("\n".join(kept))


def test_each_remotes_change_is_merged_in():
    one, two, three = (f"Limit: number {name}\n".encode() for name in ("one", "two", "three"))
    incoming = [(one, one + b"\n" + two), (one, three)]
    assert merge_fetched(one, incoming) == two + b"\n" + three


def test_stray_fences_from_two_sides_hide_no_record():
    merged = merge_note(None, b"ours\n```\n", b"Warn: kept\n\ntheirs\n```\n")
    assert len(read_note(merged.decode())) == 1


def test_two_ids_in_one_block_are_ambiguous():
    note = b"Limit: a\nRecord-Id: r-one\nRecord-Id: r-two\n"
    assert find_ambiguous_ids(note) == {"r-one", "r-two"}
