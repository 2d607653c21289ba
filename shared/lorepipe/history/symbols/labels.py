"""Giving records their `symbols`. Names come from code that anyone wrote, so they are screened."""

from msgspec.structs import replace

from lorepipe.history.symbols.places import Place
from lorepipe.protocol.screening import screen_text, shown
from lorepipe.wire import Record

Placed = list[tuple[Record, list[Place]]]


def with_symbols(placed: Placed) -> list[Record]:
    """Nearly all names are harmless, so they are read in one go."""
    listing = ";\n".join(sorted({name for _, places in placed for name in _labels(places)}))
    are_harmless = screen_text(listing) == listing
    return [_labelled(record, places, are_harmless) for record, places in placed]


def _labelled(record: Record, places: list[Place], are_harmless: bool) -> Record:
    """A record whose code lives on in another file is no orphan."""
    symbols = sorted(_labels(places))
    homes = {place.path for place in places if place.name and not place.is_gone}
    if not are_harmless:
        symbols, homes = [shown(symbol) for symbol in symbols], set(map(shown, homes))
    flags = [flag for flag in record.flags if not (homes and flag == "orphaned")]
    return replace(record, symbols=symbols, paths=sorted({*record.paths, *homes}), flags=flags)


def _labels(places: list[Place]) -> set[str]:
    return {f"{place.path}#{place.name}" for place in places if place.name}
