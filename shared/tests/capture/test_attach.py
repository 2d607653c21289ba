"""The server captures for hours in one process, so a capture must close what it opens."""

import gc
import os

from lorepipe.capture import stage as transaction
from lorepipe.capture.distiller.distil import distil
from lorepipe.git.repository import Repository


def test_capturing_leaves_no_file_open(repo, monkeypatch):
    repo.record("r-first1", "store.py", says="Limit: one writer at a time")
    repo.write("store.py", "MAX_UPLOAD = 5\n")
    repo.git("add", "store.py")
    monkeypatch.chdir(repo.path)
    source = transaction.Source.of_text("Uploads must never exceed 5 MB.")
    drafts, opened, counts = distil(source.conversation, ""), Repository(), []
    gc.disable()  # Or a collection could hide the leak.
    try:
        for _ in range(4):
            assert transaction.capture(opened, drafts, source).pending.is_staged
            counts.append(len(os.listdir("/dev/fd")))
    finally:
        gc.enable()
    assert counts[-1] <= counts[1]
