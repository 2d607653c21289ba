"""Which records of a symbol query lead its answer."""

from collections.abc import Iterable, Sequence

from lorepipe.wire import Record


def symbols_own(records: Iterable[Record], asked: Sequence[str]) -> set[str]:
    """The refs of those about symbols in the files `asked`, rather than the files as a whole."""

    def is_asked(symbol: str) -> bool:
        files = (symbol[:at] for at, character in enumerate(symbol) if character == "#")
        return any(n == f or n.startswith((f"{f}#", f"{f}:")) for f in files for n in asked)

    return {record.ref for record in records if any(map(is_asked, record.symbols or ()))}
