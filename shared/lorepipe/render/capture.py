"""Drafts, and what becomes of them, as text."""

from collections.abc import Iterator

from lorepipe.render.terminal import Brush, plain
from lorepipe.wire import Capture, Draft, Line, Prompt, Rejection, Setting, Trailer


def rows(line: Line, brush: Brush) -> Iterator[str]:
    match line:
        case Draft():
            yield from _draft(line, brush)
        case Rejection():
            yield from _rejection(line, brush)
        case Prompt():
            yield from _prompt(line)
        case Capture():
            yield from _capture(line, brush)
        case Setting():
            yield from _setting(line, brush)


def _draft(line: Draft, brush: Brush) -> Iterator[str]:
    yield brush("draft", "green") + _for_commit(line.commit, brush)
    yield from _grounded(line, brush)
    yield ""


def _rejection(line: Rejection, brush: Brush) -> Iterator[str]:
    yield f"{brush('rejected', 'red')} {plain(f'[{line.reason}]')}{_for_commit(line.commit, brush)}"
    yield from (_trailer(trailer, brush) for trailer in line.trailers)
    yield "  " + brush(line.detail, "yellow")
    yield ""


def _prompt(line: Prompt) -> Iterator[str]:
    yield from map(plain, line.text.removesuffix("\n").split("\n"))


def _capture(line: Capture, brush: Brush) -> Iterator[str]:
    expiry = brush(f"  until {line.expires_at}", "dim") if line.expires_at else ""
    heading = f"{brush(line.id, 'yellow')}  {brush(line.phase, 'bold')}"
    yield heading + _for_commit(line.commit, brush) + expiry
    for each in line.drafts:
        yield from _grounded(each, brush)
    if line.detail:
        yield "  " + plain(line.detail)


def _setting(line: Setting, brush: Brush) -> Iterator[str]:
    value = str(line.value).lower() if isinstance(line.value, bool) else str(line.value)
    yield f"{brush(line.key, 'bold')} = {plain(value)}  {brush(f'({line.source})', 'dim')}"


def _grounded(line: Draft, brush: Brush) -> Iterator[str]:
    """Each key's quotes stand under the last trailer that has it."""
    last = {trailer.key: trailer for trailer in line.trailers}
    for trailer in line.trailers:
        yield _trailer(trailer, brush)
        for cited in line.evidence:
            if last.get(cited.key) is trailer:
                place = f"{cited.source} {cited.locator}".rstrip()
                yield "    " + brush(f'{place}: "{" ".join(cited.quote.split())}"', "dim")


def _trailer(trailer: Trailer, brush: Brush) -> str:
    return f"  {brush(f'{trailer.key}:', 'cyan')} {plain(trailer.value)}"


def _for_commit(sha: str | None, brush: Brush) -> str:
    return brush(f" for {sha[:8]}", "dim") if sha else ""
