"""The public data that LOREPIPE_DATA names, and where results go."""

import json
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

RESULTS = Path(__file__).resolve().parent / "results"


def data_folder():
    if not os.environ.get("LOREPIPE_DATA"):
        sys.exit("set LOREPIPE_DATA to the folder of public data")
    return Path(os.environ["LOREPIPE_DATA"]).resolve()


@contextmanager
def replayed(name):
    """The path of a public history, as a temporary repository."""
    sys.path.insert(0, str(RESULTS.parents[1]))
    from testing.histories import replay

    with tempfile.TemporaryDirectory() as folder:
        yield replay(data_folder(), name, Path(folder) / name)


def write_result(path, report):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(report, indent=2) + "\n")
