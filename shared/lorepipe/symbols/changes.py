"""The symbols in which two versions of a file differ."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lorepipe.symbols.outline import symbols_in
from lorepipe.symbols.symbol import Symbol


def changed_symbols(path: str, old: bytes, new: bytes) -> list[Symbol]:
    """The innermost ones. A file without a grammar is read by its hunk headers."""
    return changed_between(symbols_in(path, old), symbols_in(path, new))


def changed_between(old: Sequence[Symbol], new: Sequence[Symbol]) -> list[Symbol]:
    """Those edited or added, as in `new`, and then those removed, as in `old`.

    A class counts only if it changed outside its methods. A move within the file is no change.
    """
    changed = list(_beyond(new, old))
    names = {symbol.name for symbol in changed}
    return changed + [symbol for symbol in _beyond(old, new) if symbol.name not in names]


def _beyond(symbols: Sequence[Symbol], others: Sequence[Symbol]) -> Iterator[Symbol]:
    spare = Counter((other.name, other.own_hash) for other in others)
    for symbol in symbols:
        spare[symbol.name, symbol.own_hash] -= 1
        if spare[symbol.name, symbol.own_hash] < 0:
            yield symbol
