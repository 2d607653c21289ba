"""The records of a symbol, of some lines, or of a file with the symbols that moved into it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from lorepipe.history.memory import Memory
from lorepipe.history.symbols.atlas import Atlas
from lorepipe.history.symbols.labels import Placed, with_symbols
from lorepipe.history.symbols.names import nearest, resolve
from lorepipe.history.symbols.selection import Selection, as_committed, names_at, with_members
from lorepipe.history.symbols.sources import OutOfTimeError
from lorepipe.history.symbols.target import LineRange, Target
from lorepipe.protocol.scope import covers
from lorepipe.protocol.screening import shown
from lorepipe.wire import Gap, Notice, Record

Tell = Callable[[Gap | Notice], None]

_FEW_FILES = 20


def for_target(
    memory: Memory, path: str, target: Target, tell: Tell = lambda aside: None
) -> list[Record]:
    """The target's own records and then those of the whole file, each newest first.

    `path` is the target's, from the root. Gaps and notices go to `tell`.
    """
    records: list[Record] = []
    with Atlas(memory) as atlas:
        spellings = memory.spellings(path)
        for today in [new for old in spellings for new in memory.successors(old) or [old]]:
            records += _answer(atlas, today, target, tell)
        for gap in atlas.gaps:
            tell(gap)
    return distinct(records)


def touching(
    memory: Memory,
    records: Sequence[Record],
    path: str,
    line_ranges: Iterable[LineRange],
    *,
    budget: float,
) -> set[str]:
    """The refs of the `records` that are about the symbols at these lines of the work tree.

    After `budget` seconds it answers with what it has, and a later call goes on from there.
    """
    refs = set()
    with Atlas(memory, budget=budget) as atlas, suppress(OutOfTimeError):
        current = atlas.current(path)
        if names := names_at(current, line_ranges):
            selection = Selection(path, as_committed(names, current, atlas.committed(path)))
            # A record that was inherited has its symbols, and started in another file.
            files = {path}.union(*(record.paths for record in records if record.symbols))
            for record, places in atlas.places(records, files):
                if selection.concerns(places):
                    refs.add(record.ref)
    return refs


def arrived(
    memory: Memory, records: Sequence[Record], paths: Sequence[str], *, budget: float | None
) -> list[Record]:
    """Those of `records` that have a symbol in one of these files today."""
    placed: Placed = []
    with Atlas(memory, budget=budget) as atlas, suppress(OutOfTimeError):
        for record, places in atlas.places(records):
            if any(place.path in paths and not place.is_gone for place in places):
                placed.append((record, places))
    return with_symbols(placed)


def distinct(records: Iterable[Record]) -> list[Record]:
    """Records without an id share a ref if they say the same, and still are two."""
    return list({(record.ref, record.sha): record for record in records}.values())


def _answer(atlas: Atlas, path: str, target: Target, tell: Tell) -> list[Record]:
    current, committed = atlas.current(path), atlas.committed(path)
    present = {symbol.name for symbol in (*current, *committed)}
    if target.lines:
        chosen = names_at(current, [target.lines])
    else:
        chosen = with_members(resolve(target.symbol or "", present), present)
    chosen = as_committed(chosen, current, committed)
    files = {path} | atlas.former_files(path, chosen)
    placed = atlas.all_places(atlas.memory.for_paths(sorted(files)), files)

    selection = Selection(path, chosen)
    if target.symbol:
        # Members that are gone still belong to their class, and a name that is gone to the file.
        seen = {p.name for _, places in placed for p in places if p.name and p.path == path}
        selection.names = with_members(chosen or resolve(target.symbol, seen), seen)
    own = [(record, places) for record, places in placed if selection.concerns(places)]
    if target.symbol and not chosen:
        own += _left(path, target.symbol, placed, tell)
        if not own:
            tell(_unknown(path, target.symbol, present))
    elif not chosen:
        tell(_outside(atlas, path, target))
    whole = [
        (record, places)
        for record, places in placed
        if any(place.name is None and covers(place.path, path) for place in places)
    ]
    return _completed(atlas, own + whole)


def _left(path: str, written: str, placed: Placed, tell: Tell) -> Placed:
    """The records of a symbol that has another name or file by now, or is gone."""
    found: Placed = []
    homes = set()
    for record, places in placed:
        for place in places:
            known = [(place.path, place.name or ""), place.origin or ("", "")]
            if resolve(written, [name for file, name in known if file == path]):
                found.append((record, places))
                if not place.is_gone and (place.path, place.name) != (path, written):
                    homes.add(shown(f"{place.path}#{place.name}"))
                elif place.is_gone:
                    tell(Notice("removed-symbol", f"{path} no longer has {written}"))
    if homes:
        tell(Notice("moved-symbol", f"{path}#{written} is now {', '.join(sorted(homes))}"))
    return found


def _completed(atlas: Atlas, placed: Placed) -> list[Record]:
    """With the symbols of their other files too, unless a commit had very many."""
    few = [record for record, _ in placed if 1 < len(record.paths) <= _FEW_FILES]
    everywhere = {id(record): places for record, places in atlas.all_places(few)}
    return with_symbols([(r, everywhere.get(id(r), places)) for r, places in placed])


def _unknown(path: str, written: str, present: set[str]) -> Notice:
    close = ", ".join(map(shown, nearest(written, present)))
    hint = f"; did you mean {close}?" if close else ""
    return Notice("unknown-symbol", f"{path} has no symbol {written}{hint}")


def _outside(atlas: Atlas, path: str, target: Target) -> Notice:
    first, last = target.lines or (0, 0)
    text = atlas.work_text(path)
    if text is not None and first > (count := len(text.splitlines())):
        return Notice("unknown-line", f"{path} has no line {first}: it ends at {count}")
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    return Notice("no-symbol", f"{path} has no symbol at {lines}")
