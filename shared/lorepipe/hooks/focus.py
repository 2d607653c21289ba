"""The records about the very functions that a tool call reads or edits."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from lorepipe.history.locate import relative_path
from lorepipe.history.memory import Memory
from lorepipe.hosts.events import Touch
from lorepipe.wire import Record

PARSING_SECONDS = 1.0  # What is parsed by then is cached, and the next call goes on from there.
_LARGEST_FILE = 1024 * 1024


class Site(Struct):
    """Part of a file, and the records among which some may be about it."""

    memory: Memory
    touch: Touch
    records: list[Record]


def refs_at_hand(sites: Iterable[Site], *, is_done: bool) -> set[str]:
    """`is_done` says that the tool has already run."""
    deadline = time.monotonic() + PARSING_SECONDS
    refs: set[str] = set()
    for site in sites:
        if (left := deadline - time.monotonic()) > 0 and _is_worth_parsing(site.touch.path):
            refs |= _refs_at(site, left, is_done)
    return refs


def _is_worth_parsing(path: str) -> bool:
    with suppress(OSError):
        return 0 < os.path.getsize(path) <= _LARGEST_FILE
    return False


def _refs_at(site: Site, seconds: float, is_done: bool) -> set[str]:
    from lorepipe.hooks.touched_lines import touched_lines

    memory = site.memory
    name = memory.spellings(relative_path(memory.repo, site.touch.path))[0]
    active = [record for record in site.records if record.lifecycle == "active"]
    if not (active and (lines := touched_lines(site.touch, name, memory.repo, is_done=is_done))):
        return set()
    from lorepipe.history.symbols import touching

    return touching(memory, active, name, lines, budget=seconds)
