"""Where two versions of a text differ. Importing pygit2 takes longer than a whole hook runs."""

from typing import NamedTuple


class Hunk(NamedTuple):
    start: int
    """In the old text. For a pure insertion, the line after which it goes."""
    removed: int
    added: int


def hunks_between(old: bytes, new: bytes) -> list[Hunk]:
    import pygit2

    as_text = pygit2.enums.DiffOption.FORCE_TEXT
    patch = pygit2.Patch.create_from(old, new, flag=as_text, context_lines=0)
    return [Hunk(hunk.old_start, hunk.old_lines, hunk.new_lines) for hunk in patch.hunks]
