import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.shell import commands_run_by, parse_script


def run_by(script):
    return [[command.program, *command.arguments] for command in commands_run_by(script)]


@pytest.mark.parametrize(
    "words",
    [
        r"""a 'b c' "d \"e\" \f" g\ h '' "" i'j'"k" """,
        'a\\\nb "c\\\nd" e#f # g',
        r"$'one\n\ttwo\'s'",
        '"$(cat <<\'EOF\'\nSay "no" (don\'t)\n\nLimit: a; b\nEOF\n)" after',
        '"$(cat <<-EOF\n\tindented\n\tEOF\n)"',
    ],
)
def test_words_are_those_that_bash_passes(words):
    script = f"printf '%s\\0' {words}"
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    [command] = parse_script(script)
    assert command.words[2:] == printed.stdout.split("\0")[:-1]


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("cat > a <<EOF\nrm x\nEOF\npytest -q", [["cat"], ["pytest", "-q"]]),
        ("a <<X | b <<Y\nc\nX\nd\nY\ne", [["a"], ["b"], ["e"]]),
        ("A=1 env -u B timeout -k 5 60s /bin/pytest", [["pytest"]]),
        ("if ! a; then b; fi", [["a"], ["b"]]),
        ("command -v pytest", [["command", "-v", "pytest"]]),
        ("bash -lc 'a && b'", [["bash", "-lc", "a && b"], ["a"], ["b"]]),
        ('out=$(a "b)"); echo "$(c)"', [["a", "b)"], ["c"], ["echo", "$(c)"]]),
        ("echo $((1<<2))\nb", [["echo", "$((1<<2))"], ["b"]]),
        ("echo 'never closed; b", [["echo", "never closed; b"]]),
    ],
)
def test_the_programs_that_a_script_starts(script, commands):
    assert run_by(script) == commands


def test_cd_holds_until_its_subshell_ends():
    commands = commands_run_by("cd a; (cd b && x); sh -c 'cd c; y'; z")
    folders = {command.program: command.folder for command in commands}
    assert (folders["x"], folders["y"], folders["z"]) == ("a/b", "a/c", "a")


def test_spellings_and_operators_are_kept():
    first, last = parse_script(r'"C:\my tools\cl-hook.exe" C:\a || exit 0')
    assert first.spellings == [r'"C:\my tools\cl-hook.exe"', r"C:\a"]
    assert (first.operator, last.operator) == ("||", "")


def test_deep_nesting_does_not_overflow_the_stack():
    assert run_by("$(" * 5000 + "\nlast")[0][0]


@given(st.lists(st.sampled_from(["$(", "$'", "<<", "cat", "sh -c", *"a'\"\\\n\r\0 ;|&<>#()$"])))
def test_any_text_is_parsed(pieces):
    for command in commands_run_by("".join(pieces)):
        assert len(command.words) == len(command.spellings)
