"""The public data that LOREPIPE_DATA names."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent


def data_folder():
    if not os.environ.get("LOREPIPE_DATA"):
        sys.exit("set LOREPIPE_DATA to the folder of public data")
    return Path(os.environ["LOREPIPE_DATA"]).resolve()


@contextmanager
def replayed(name):
    """The path of a public history, as a temporary repository."""
    sys.path.insert(0, str(PROJECT))
    from testing.histories import replay

    with tempfile.TemporaryDirectory() as folder:
        yield replay(data_folder(), name, Path(folder) / name)
