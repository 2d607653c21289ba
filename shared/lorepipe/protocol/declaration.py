"""A declaration: one block, with the facts of the commit that carries it."""

from collections.abc import Iterable

from msgspec import Struct

from lorepipe.protocol.block import Block, substance
from lorepipe.protocol.scope import parse_scope
from lorepipe.protocol.vocabulary import values
from lorepipe.wire import Source, Trailer


class Writer(Struct, frozen=True, array_like=True, gc=False):
    """Who put a declaration into git, and the commit whose signature would prove it."""

    author: str
    sha: str


class Declaration(Struct, array_like=True, gc=False):
    ref: str
    id: str | None
    trailers: list[Trailer]
    recovered: bool
    source: Source
    sha: str | None
    author: str | None
    time: int | None
    subject: str
    paths: list[str]
    scoped: bool
    """`paths` come from `X-Scope`, rather than from what the commit changed."""
    writers: list[Writer]


def declare(
    block: Block,
    *,
    sha: str | None = None,
    author: str | None = None,
    time: int | None = None,
    subject: str = "",
    source: Source = "commit",
    paths: Iterable[str] = (),
    writers: Iterable[Writer] = (),
) -> Declaration:
    scopes = [parse_scope(value)[0] for value in values(block.trailers, "X-Scope") if value]
    return Declaration(
        ref=block.ref,
        id=block.id,
        trailers=block.trailers,
        recovered=block.recovered,
        source=source,
        sha=sha,
        author=author,
        time=time,
        subject=subject,
        paths=sorted(set(scopes or paths)),
        scoped=bool(scopes),
        writers=list(writers),
    )


def extend_nameless(note: Declaration, in_message: Iterable[Declaration]) -> None:
    """A note without an id that contains such a block of its commit's message is that record."""
    if note.id is None:
        said = substance(note.trailers)
        contained = (d for d in in_message if d.id is None and substance(d.trailers) <= said)
        note.ref = next(contained, note).ref
