"""Where one commit took a symbol: to another name, another file, or both."""

import re
from collections.abc import Iterator

from lorepipe.history.symbols.names import bare
from lorepipe.history.symbols.sources import Definition, File, Sources
from lorepipe.symbols.outline import has_grammar


def counterparts(sources: Sources, symbol: Definition, here: str, there: str) -> list[Definition]:
    """What `symbol`, of commit `here`, is in its child or parent `there`.

    Only a name that is new there, or that has a new body, can be it. So a copy that was made
    earlier is no move, and neither is one that leaves the original in place.
    """
    path = symbol.file.path
    file = sources.file(there, path)
    if not file.blob:
        renamed = (change for change in sources.changes(here, there) if path in change.sources)
        file = next((File(change.path, change.after) for change in renamed), file)
    namesake = sources.definition(file, symbol.name)
    if namesake and sources.resemble(symbol, namesake):
        return [namesake]
    nearby = _best(sources, symbol, list(_arrivals(sources, symbol.file, file)))
    # A name that stays, as a wrapper's does, keeps its records even if the body has left.
    kept = [namesake] if namesake else []
    if nearby or (namesake and len(sources.telling_lines(symbol)) < 2):
        return kept + nearby
    elsewhere = [
        arrival
        for old, new in _other_files(sources, symbol, here, there)
        if new != file
        for arrival in _arrivals(sources, old, new)
    ]
    return kept + _best(sources, symbol, elsewhere)


def _arrivals(sources: Sources, old: File, new: File) -> Iterator[Definition]:
    """The symbols that `new` has and `old` lacks."""
    before = {(symbol.name, symbol.body_hash) for symbol in sources.outline(old)}
    names = {name for name, _ in before}
    for symbol in sources.outline(new):
        if (symbol.name, symbol.body_hash) not in before:
            arrival = Definition(new, symbol.name, [symbol])
            earlier = symbol.name in names and sources.definition(old, symbol.name)
            if not earlier or not sources.resemble(earlier, arrival):
                yield arrival


def _best(sources: Sources, symbol: Definition, arrivals: list[Definition]) -> list[Definition]:
    namesakes = [each for each in arrivals if bare(each.name) == bare(symbol.name)]
    alike = [each for each in namesakes if sources.resemble(symbol, each)]
    intact = [each for each in alike if each.bodies & symbol.bodies]
    if found := intact or alike:
        return [each for each in found if each.name == symbol.name] or found
    renamed = [each for each in arrivals if each.bodies & symbol.bodies]
    if not renamed and (members := _members(sources, symbol)):
        # A class is known by its methods, even if one of them changed as it was renamed.
        twins = (each for each in arrivals if _members(sources, each) == members)
        renamed = [each for each in twins if sources.resemble(symbol, each)]
    if sources.telling_lines(symbol):
        return renamed
    # A body such as `pass` proves little, so nothing else may claim it.
    return renamed if len(renamed) == 1 and renamed[0].file.path == symbol.file.path else []


def _members(sources: Sources, outer: Definition) -> set[str]:
    prefix = f"{outer.name}."
    return {n.removeprefix(prefix) for n in sources.names(outer.file) if n.startswith(prefix)}


def _other_files(
    sources: Sources, symbol: Definition, here: str, there: str
) -> Iterator[tuple[File, File]]:
    """The changed files that may hold the symbol. Reading one costs far less than parsing it."""
    name = bare(symbol.name).encode()
    words = re.findall(rb"\w++", b" ".join(sorted(sources.telling_lines(symbol))))
    longest = max((word for word in words if word != name), key=len, default=name)
    for change in sources.changes(here, there):
        if change.status == "D" or has_grammar(change.path) != has_grammar(symbol.file.path):
            continue
        # A submodule's entry is no file.
        new = sources.file(there, change.path)
        if name in (text := sources.text(new)) or longest in text:
            yield sources.file(here, (change.sources or [change.path])[0]), new
