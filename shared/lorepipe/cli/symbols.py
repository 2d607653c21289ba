"""Symbol queries on a tool's behalf. A query of plain paths imports none of their machinery."""

import os
from collections.abc import Sequence

from lorepipe.cli.output import Output
from lorepipe.cli.progress import ProgressBar
from lorepipe.decoding import decode_path, encode_path
from lorepipe.git.repository import Repository
from lorepipe.history.locate import locate, locate_parts
from lorepipe.history.memory import Memory
from lorepipe.history.path_notices import path_notices
from lorepipe.history.splits import with_inherited
from lorepipe.wire import Record

_LABEL = "Following symbols"


def locate_targets(arguments: Sequence[str]) -> list[tuple[Repository, list[str]]]:
    """As `locate`, for paths that may end in `#symbol` or `:LINE`."""
    if not _may_narrow(arguments):
        return locate(arguments)
    from lorepipe.history.symbols import parse_target

    paths = {argument: parse_target(argument).path for argument in arguments}
    return locate_parts([(path, _as_text(whole[len(path) :])) for whole, path in paths.items()])


def records_for(
    memory: Memory, names: Sequence[str], out: Output, *, with_symbols: bool
) -> list[Record]:
    """The records of what `locate_targets` named. Notices and gaps go to `out`."""
    if not with_symbols and not _may_narrow(names):
        out.write_all(path_notices(memory, names))
        return with_inherited(memory, names)
    from lorepipe.history.symbols import for_target, parse_target, surveys
    from lorepipe.history.symbols.atlas import Atlas
    from lorepipe.history.symbols.queries import distinct

    def is_known(name: str) -> bool:
        location = os.path.join(os.fsencode(memory.repo.directory), encode_path(name))
        return memory.ever_held(name) or os.path.lexists(location)

    targets = [parse_target(name, is_known) for name in names]
    out.write_all(path_notices(memory, [target.path for target in targets]))
    records = []
    for target in targets:
        if not target.is_whole:
            records += for_target(memory, target.path, target, out.write)
    if paths := [target.path for target in targets if target.is_whole]:
        own = memory.for_paths(paths)
        with Atlas(memory) as atlas, ProgressBar(_LABEL, own.__len__) as bar:
            records += surveys.with_arrivals(atlas, paths, own, bar.advance)
        out.write_all(atlas.gaps)
    return distinct(records)


def with_dead_symbols(memory: Memory, out: Output) -> list[Record]:
    """Every record, flagged `orphaned` if its functions are gone."""
    from lorepipe.history.symbols import surveys
    from lorepipe.history.symbols.atlas import Atlas

    records = memory.records()
    with Atlas(memory) as atlas, ProgressBar(_LABEL, records.__len__) as bar:
        records = surveys.with_orphans(atlas, records, bar.advance)
    out.write_all(atlas.gaps)
    return records


def _may_narrow(names: Sequence[str]) -> bool:
    return any("#" in name or ":" in name for name in names)


def _as_text(argument: str) -> str:
    return decode_path(os.fsencode(argument))
