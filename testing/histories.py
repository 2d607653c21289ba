"""The public histories, replayed into repositories."""

import subprocess
import sys


def replay(data, name, destination):
    """`data` is the folder that LOREPIPE_DATA names; its replay script lies beside it."""
    script = data.parent / "scripts" / "replay_history.py"
    source = data / "histories" / f"{name}.jsonl.gz"
    subprocess.run([sys.executable, script, source, destination], check=True)
    return destination
