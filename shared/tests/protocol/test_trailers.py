import json
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.protocol.parse import may_hold_record, read_message, trailer_blocks
from lorepipe.protocol.trailers import format_block, readable_rows
from lorepipe.wire import Trailer

TRAILERS = ["Limit: a b", "Warn:c", "Blast \t: local ", "Limit:", "9-x: y", "Signed-off-by: A"]
FOLDS = ["  folded", "\tfolded: too ", " # no comment"]
ODDITIES = [
    *["", "", " ", "\t", "\r", "Warn: crlf\r", "Warn: a\rb", "\x0c", "Warn: \xa0é\u2028x\x0b"],
    *["prose here", "two words: x", ": x", "é: x", "a_b: c", "---", "http://x", "# note", "#"],
    *["Conflicts:", "\tfile.c", "(cherry picked from commit abc)", "signed-off-by: a"],
    "# ------------------------ >8 ------------------------",
]


def random_messages(count):
    rng = random.Random(2)
    for _ in range(count):
        lines = rng.choice([["Subject", ""]] * 6 + [["Subject"], [""], ["# note", ""], []])
        pool = TRAILERS * rng.choice([1, 3, 8]) + FOLDS * 2 + ODDITIES
        yield "\n".join(lines + rng.choices(pool, k=rng.randint(1, 9))) + "\n"


def git_reads(messages, folder):
    for number, message in enumerate(messages):
        (folder / str(number)).write_bytes(message.encode())
    (folder / "end").write_text("Subject\n\nEnd: end\n")
    names = [name for number in range(len(messages)) for name in (str(number), "end")]
    command = ["git", "-c", "trailer.separators=:", "interpret-trailers", "--parse", "--no-divider"]
    output = subprocess.run([*command, *names], cwd=folder, capture_output=True, check=True).stdout
    # Git keeps the CR of a CRLF at a fold, and we do not.
    return output.decode().replace("\r ", " ").split("End: end\n")[:-1]


def test_the_strict_parser_agrees_with_git(tmp_path):
    messages = list(random_messages(4000))
    with_trailers = 0
    for message, expected in zip(messages, git_reads(messages, tmp_path), strict=True):
        blocks = trailer_blocks(readable_rows(message), is_note=False).values()
        ours = "".join(f"{e.key}: {e.value}\n" for entries in blocks for e in entries)
        assert ours == expected, repr(message)
        records = read_message(message, strict=True)
        if "Limit: " in expected.replace(" Limit", ""):
            assert "".join(f"{t.key}: {t.value}\n" for t in records[0].trailers) == expected
            assert read_message(message), repr(message)
            assert may_hold_record(message.encode())
        with_trailers += bool(expected)
    assert with_trailers > 1000


@pytest.mark.parametrize("folder", ["valid", "boundary"])
@pytest.mark.parametrize("strict", [True, False])
def test_the_protocol_suite(data, folder, strict):
    cases = sorted((data / "protocol-suite" / folder).glob("*.txt"))
    assert cases
    for case in cases:
        expected = json.loads(case.with_suffix(".expected.json").read_bytes())
        blocks = read_message(case.read_text("utf-8"), strict=strict, any_extension=True)
        trailers = [trailer for block in blocks for trailer in block.trailers]
        assert trailers == [Trailer(**trailer) for trailer in expected["trailers"]], case.name
        assert format_block(trailers) == expected["canonical"]
        assert not any(block.recovered for block in blocks)


@given(st.text("ab #|:`~\té", min_size=1, max_size=300).map(str.strip), st.integers(10, 80))
def test_a_folded_value_reads_back_whole(value, width):
    trailers = [Trailer("Limit", value), Trailer("Warn", value)]
    [block] = read_message("Subject\n\n" + format_block(trailers, width=width), strict=True)
    assert block.trailers == trailers


def test_folding_suits_line_linters():
    block = format_block([Trailer("Limit", "word " * 60)], width=72)
    assert max(map(len, block.splitlines())) <= 72


def test_a_line_break_in_a_value_cannot_add_a_trailer():
    assert format_block([Trailer("Warn", "a\n\nUndo: easy")]) == "Warn: a Undo: easy\n"
