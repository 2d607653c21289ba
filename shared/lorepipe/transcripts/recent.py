"""Remember where the hosts keep the transcripts of a clone's conversations.

Only paths are stored, so that a quote can be checked without the agent supplying its own source.
"""

import os
import time
from contextlib import suppress

from lorepipe.files import PRIVATE, State, digest, read_if_present, write_whole

_KEPT_SECONDS = 14 * 24 * 3600


def remember_transcript(common_dir: str, transcript: str) -> None:
    """Store a transcript's path, and drop those of conversations that have long been silent."""
    folder = State.TRANSCRIPTS.under(common_dir)
    try:
        os.utime(os.path.join(folder, digest(transcript)))
    except FileNotFoundError:
        path = os.path.join(folder, digest(transcript))
        write_whole(path, os.fsencode(transcript), mode=PRIVATE, durable=False)
        for entry in list(os.scandir(folder)):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.remove(entry.path)


def recent_transcripts(common_dir: str) -> list[str]:
    """List the remembered transcripts that still exist, the last to call a hook first."""
    heard = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for entry in os.scandir(State.TRANSCRIPTS.under(common_dir)):
            with suppress(FileNotFoundError):
                heard.append((entry.stat().st_mtime_ns, read_if_present(entry.path) or b""))
    paths = (os.fsdecode(path) for _, path in sorted(heard, reverse=True))
    return list(filter(os.path.isfile, paths))
