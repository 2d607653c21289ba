"""Choosing the records that guard, from a pipe or from the repository."""

from collections.abc import Sequence

from lorepipe.guard.rulebook import Rulebook
from lorepipe.history.memory import Memory
from lorepipe.history.piped_records import narrow
from lorepipe.wire import Record


def choose_rulebook(
    piped: list[Record] | None, paths: Sequence[str], memory: Memory | None
) -> Rulebook:
    """From the piped records if there are any, else the repository's; for `paths` if any."""
    if piped is not None or memory is None:
        return Rulebook.of_records(narrow(piped or [], paths, memory), memory)
    if paths:
        return Rulebook.of_records(memory.for_paths(paths), memory)
    return Rulebook.of_memory(memory)
