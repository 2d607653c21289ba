"""Keeping a carried `X-Scope` true where the new commit knows a file by another name."""

from lorepipe.decoding import decode_path
from lorepipe.git.process import Git
from lorepipe.protocol.scope import format_scope, parse_scope
from lorepipe.protocol.vocabulary import values
from lorepipe.survival.rewrites.passages import Note, Passage
from lorepipe.wire import Trailer

_RENAMES = ("diff-tree", "-r", "-z", "-M", "-l5000", "--diff-filter=R", "--name-status")


def renamed(git: Git, note: Note, new: str, changed: list[str]) -> Note:
    """Readers follow only later renames, not those of a fixup or of the new base."""
    known, names = set(changed), {}
    for passage in note:
        if passage.origin not in names and not known.issuperset(_paths(passage)):
            fields = git.run(*_RENAMES, passage.origin, new).split(b"\0")
            olds, news = (map(decode_path, fields[start::3]) for start in (1, 2))
            names[passage.origin] = dict(zip(olds, news, strict=True))
    return [_with_names(passage, names.get(passage.origin, {})) for passage in note]


def _paths(passage: Passage) -> list[str]:
    if passage.block is None or passage.block.recovered:
        return []
    return [parse_scope(value)[0] for value in values(passage.block.trailers, "X-Scope")]


def _with_names(passage: Passage, names: dict[str, str]) -> Passage:
    def follow(trailer: Trailer) -> Trailer:
        path, symbol = parse_scope(trailer.value)
        is_moved = trailer.key == "X-Scope" and path in names
        return Trailer(trailer.key, format_scope(names[path], symbol)) if is_moved else trailer

    if passage.block is None or names.keys().isdisjoint(_paths(passage)):
        return passage
    return passage.saying(map(follow, passage.block.trailers))
