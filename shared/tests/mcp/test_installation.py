import re
import sys
from pathlib import Path

from testing.shell import run

LIST_LOADED = """
import sys
from lorepipe.mcp.installation import load_installation

load_installation()
for name, module in sys.modules.items():
    if name.startswith("lorepipe."):
        print(name, module.__file__)
"""
LAZY_IMPORT = re.compile(r"^ {4,}from (lorepipe[\w.]*) import", re.MULTILINE)
# The tools' error boundary is loaded for its messages. It renders no line in a server.
UNREACHED = {"lorepipe.render.text", "lorepipe.search.embeddings"}


def test_every_module_that_the_server_could_import_later_is_loaded_at_its_start():
    listing = run(sys.executable, "-c", LIST_LOADED).stdout.splitlines()
    loaded = dict(row.split(" ", 1) for row in listing)
    lazy = {
        name for file in loaded.values() for name in LAZY_IMPORT.findall(Path(file).read_text())
    }
    assert "lorepipe.guard.judge" in lazy
    assert lazy - loaded.keys() <= UNREACHED
