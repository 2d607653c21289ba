"""The file by which a hook knows, at the cost of one `stat`, that a capture wants its attention."""

import os

FOLDER = "lorepipe/pending"
MARKER = f"{FOLDER}/armed"


def is_armed(git_dir: str) -> bool:
    return os.path.exists(os.path.join(git_dir, MARKER))
