"""The symbols of many records at once, which may take a while."""

from collections.abc import Sequence

from lorepipe.history.index import Progress
from lorepipe.history.symbols.atlas import Atlas
from lorepipe.history.symbols.labels import Placed, with_symbols
from lorepipe.history.symbols.places import Place
from lorepipe.history.symbols.queries import distinct
from lorepipe.wire import Record


def with_arrivals(
    atlas: Atlas, paths: Sequence[str], own: Sequence[Record], progress: Progress
) -> list[Record]:
    """The `own` records of `paths`, and those of the symbols that moved into these files."""
    placed = _placed(atlas, own, progress)
    files = set()
    for path in paths:
        files |= atlas.former_files(path, {symbol.name for symbol in atlas.committed(path)})
    if files:
        others = atlas.all_places(atlas.memory.for_paths(sorted(files)), files)
        arrived = [record for record, places in others if any(p.path in paths for p in places)]
        placed += atlas.all_places(arrived)
    records = distinct(with_symbols(placed))
    return sorted(records, key=lambda record: record.committed_at or "", reverse=True)


def with_orphans(atlas: Atlas, records: Sequence[Record], progress: Progress) -> list[Record]:
    """The records with their symbols, flagged `orphaned` if all that they are about is gone."""
    placed = _placed(atlas, records, progress)
    labelled = with_symbols(placed)
    for record, (_, places) in zip(labelled, placed, strict=True):
        if "orphaned" not in record.flags and _are_gone(atlas, places):
            record.flags.append("orphaned")
    return labelled


def _placed(atlas: Atlas, records: Sequence[Record], progress: Progress) -> Placed:
    placed = []
    for each in atlas.places(records):
        placed.append(each)
        progress(1)
    return placed


def _are_gone(atlas: Atlas, places: Sequence[Place]) -> bool:
    fates = {place.is_gone for place in places if place.name}
    return fates == {True} and not any(atlas.holds(p.path) for p in places if not p.name)
