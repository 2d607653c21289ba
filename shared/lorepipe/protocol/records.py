"""The forms that a record takes before it is folded: blocks, declarations and rulings.

A block is the trailers of one record, as one message or note states them. A declaration is a
block with the facts of the commit that carries it. A ruling is one `Ruled-out` line.
"""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct

from lorepipe.protocol.keys import is_ours, split_ruling, values
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.values import parse_scope
from lorepipe.wire import Approval, Record, Source, Trailer

_BOOKKEEPING = ("X-Scope", "X-Decided-By")
_TRIGGERS = ("Blast:system", "Undo:permanent")


class Block(msgspec.Struct):
    """The trailers of one record, as one message or note states them."""

    trailers: list[Trailer]
    lines: list[int] = []
    """The line of the message on which each trailer starts, counted from 1."""
    recovered: bool = False
    """Read from a dialect or a damaged shape, rather than by the grammar."""

    @property
    def id(self) -> str | None:
        return next((t.value for t in self.trailers if t.key == "Record-Id" and t.value), None)

    @property
    def ref(self) -> str:
        return self.id or derive_id(self.trailers)


class RecordAuthor(Struct, frozen=True, array_like=True, gc=False):
    """Who put a declaration into git, and the commit whose signature would prove it."""

    author: str
    sha: str


class Declaration(Struct, array_like=True, gc=False):
    """One block, with the facts of the commit that carries it."""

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
    writers: list[RecordAuthor]
    decided_by: str | None = None
    """Whose decision it was, if someone else wrote it down."""


class RuledOut(Struct, eq=False, gc=False):
    """One `Ruled-out` line, with the terms that it can be found by."""

    ref: str
    alternative: str
    reason: str
    terms: str
    """The alternative's, separated by spaces, as the index stores them."""
    reason_terms: str


def substance(trailers: Iterable[Trailer]) -> frozenset[Trailer]:
    """Return the trailers that carry a record's meaning, without those of a squash or sign-off."""
    return frozenset(
        trailer
        for trailer in trailers
        if is_ours(trailer.key) and trailer.key not in _BOOKKEEPING and not is_inherited(trailer)
    )


def mirrors(one: Sequence[Trailer], other: Sequence[Trailer]) -> bool:
    """Return whether two blocks are one record. An inherited copy may differ in its Provenance."""
    differences = substance(one) ^ substance(other)
    if any(map(is_inherited, (*one, *other))):
        return all(trailer.key == "Provenance" for trailer in differences)
    return not differences


def is_inherited(trailer: Trailer) -> bool:
    return trailer.key == "Provenance" and trailer.value.startswith("inherited")


def derive_id(trailers: Sequence[Trailer]) -> str:
    """Derive an id for a record that has none. Provenance is left out: a squash replaces it."""
    from hashlib import sha256

    said = [trailer for trailer in substance(trailers) if trailer.key != "Provenance"] or trailers
    pairs = sorted(msgspec.json.encode((trailer.key, trailer.value)) for trailer in said)
    return "r-" + sha256(b"\n".join(pairs)).hexdigest()[:12]


def declare(
    block: Block,
    *,
    sha: str | None = None,
    author: str | None = None,
    time: int | None = None,
    subject: str = "",
    source: Source = "commit",
    paths: Iterable[str] = (),
    writers: Iterable[RecordAuthor] = (),
) -> Declaration:
    """Make a declaration of a block. Any `X-Scope` replaces `paths`."""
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
    """Give a note without an id the ref of a block of its commit's message that it contains."""
    if note.id is None:
        said = substance(note.trailers)
        contained = (d for d in in_message if d.id is None and substance(d.trailers) <= said)
        note.ref = next(contained, note).ref


def list_rulings(ref: str, trailers: Iterable[Trailer]) -> Iterator[RuledOut]:
    """Yield a record's rulings, with secrets masked."""
    # Masked first, since pieces of a secret would come out again as the terms of a match.
    for value in values(trailers, "Ruled-out"):
        alternative, reason = split_ruling(mask(value))
        if alternative:
            yield RuledOut(ref, alternative, reason, _join_terms(alternative), _join_terms(reason))


def list_approvals(
    records: Iterable[Record], declarations: Iterable[Declaration] = ()
) -> list[Approval]:
    """List the records that need a person's approval.

    `declarations` count too, so that no later edit or collision can hide a trigger.
    """
    declared: dict[str, list[Declaration]] = {}
    for declaration in declarations:
        declared.setdefault(declaration.ref, []).append(declaration)
    needed = []
    for record in records:
        versions = (record, *declared.get(record.ref, ()))
        said = {f"{t.key}:{t.value.lower()}" for version in versions for t in version.trailers}
        if triggers := [trigger for trigger in _TRIGGERS if trigger in said]:
            needed.append(Approval(record.ref, record.sha, triggers, record.subject))
    return needed


def _join_terms(text: str) -> str:
    from lorepipe.english.terms import terms

    return " ".join(sorted(terms(text)))
