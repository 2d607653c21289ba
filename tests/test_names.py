"""A name has one meaning in the library."""

import re
from collections import defaultdict
from pathlib import Path

LIBRARY = Path(__file__).parents[1] / "shared/lorepipe"


def test_no_two_public_classes_share_a_name():
    modules = defaultdict(list)
    for path in LIBRARY.rglob("*.py"):
        for name in re.findall(r"^class ([A-Z]\w*)", path.read_text("utf-8"), re.MULTILINE):
            modules[name].append(str(path.relative_to(LIBRARY)))
    assert modules["Record"] == ["wire.py"]
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}
