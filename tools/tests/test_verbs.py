"""The table of verbs, and the reference page that is written from it."""

import sys
from pathlib import Path

from lorepipe import wire
from lorepipe.cli.completion import walk_commands
from lorepipe_tools.completion import programs
from lorepipe_tools.verbs import VERBS
from testing.shell import run

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "reference" / "flags.md"


def test_every_tool_has_a_verb():
    modules = {file.stem for file in (ROOT / "tools" / "lorepipe_tools").glob("*.py")}
    assert modules - {verb.module for verb in VERBS.values()} == {"__init__", "commitlore", "verbs"}


def test_the_page_of_flags_is_current(tmp_path):
    assert run(sys.executable, ROOT / "docs" / "generate.py", tmp_path / "flags.md").status == 0
    assert PAGE.read_text() == (tmp_path / "flags.md").read_text(), "run `python docs/generate.py`"


def test_the_page_of_flags_is_complete_and_short():
    text = PAGE.read_text()
    flags = {n for _, usage in walk_commands(programs()) for f in usage.flags for n in f.names}
    assert [flag for flag in flags if flag.replace("--no-", "").lstrip("-") not in text] == []
    assert [verb for verb in VERBS if f"### {verb}" not in text and f"`{verb}`" not in text] == []
    assert all(f"\n    {kind.__struct_config__.tag} " in text for kind in wire.LINE_TYPES)
    assert len(text.split()) <= 2400
