"""The outcome of a sync as text."""

from collections.abc import Iterator

from lorepipe.printable import counted
from lorepipe.render.terminal import Brush, plain
from lorepipe.wire import Sync


def rows(line: Sync, brush: Brush) -> Iterator[str]:
    fetch, publish = ("would fetch", "would publish") if line.dry_run else ("fetched", "published")
    deeds = {fetch: line.fetched, publish: line.published, "kept back": line.withheld}
    done = ", ".join(f"{verb} {counted(count, 'note')}" for verb, count in deeds.items() if count)
    yield f"{plain(line.remote)}: {brush(line.outcome, 'bold')}" + (f" ({done})" if done else "")
    for warning in line.warnings:
        yield f"  {brush('warning:', 'yellow')} {plain(warning)}"
