"""The symbols of many records at once, which may take a while."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorepipe.history.index import Progress
from lorepipe.history.symbols.atlas import Atlas, with_symbols
from lorepipe.history.symbols.queries import distinct
from lorepipe.wire import Record


def with_arrivals(
    atlas: Atlas, paths: Sequence[str], own: Sequence[Record], progress: Progress
) -> list[Record]:
    """The `own` records of `paths`, and those of the symbols that moved into these files."""
    files = set()
    for path in paths:
        files |= atlas.former_files(path, {symbol.name for symbol in atlas.committed(path)})
    found = []
    for record, places in atlas.places(own):
        found.append(with_symbols(record, places))
        progress(1)
    others = atlas.memory.for_paths(sorted(files)) if files else []
    arrived = [
        r for r, places in atlas.places(others, files) if any(p.path in paths for p in places)
    ]
    found += (with_symbols(record, places) for record, places in atlas.places(arrived))
    return sorted(distinct(found), key=lambda record: record.committed_at or "", reverse=True)


def with_orphans(atlas: Atlas, records: Sequence[Record], progress: Progress) -> list[Record]:
    """The records with their symbols, flagged `orphaned` if all that they are about is gone."""
    found = []
    for record, places in atlas.places(records):
        record = with_symbols(record, places)
        wholes = {place.path for place in places if place.name is None}
        named = [place for place in places if place.name]
        is_dead = named and all(p.is_gone for p in named) and not any(map(atlas.holds, wholes))
        if is_dead and "orphaned" not in record.flags:
            record = replace(record, flags=[*record.flags, "orphaned"])
        found.append(record)
        progress(1)
    return found
