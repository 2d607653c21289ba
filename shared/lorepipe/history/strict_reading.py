"""A repository's records as the grammar alone reads them."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from lorepipe.decoding import decode, decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.history.memory import Memory
from lorepipe.history.note_texts import note_texts
from lorepipe.protocol.block import Block
from lorepipe.protocol.declaration import Declaration, declare
from lorepipe.protocol.lifecycle import fold_text
from lorepipe.protocol.messages import may_hold_record, read_message, read_note, subject_of
from lorepipe.wire import Record, Source

Identity = tuple[str, str | None]


def identity(of: Record | Declaration) -> Identity:
    """Only an id joins commits: equal words on two commits are two records with one ref."""
    return of.ref, None if of.id else of.sha


def strict_records(memory: Memory, shas: Collection[str], now: float) -> list[Record]:
    """The records of these commits without the recovered ones.

    A damaged message may still end in a block that git reads. That block is kept, with the paths
    and lifecycle of the record that it is part of.
    """
    records = memory.of_commits(shas)
    recovered = {identity(record): record for record in records if "recovered" in record.flags}
    sound = [record for record in records if identity(record) not in recovered]
    known = set(map(identity, sound))
    declarations = memory.declared_by(shas)
    damaged = [d for d in declarations if identity(d) in recovered]
    remnants = _remnants(memory, damaged, recovered, now)
    unread = _unread(memory, set(shas).difference(d.sha for d in declarations), now)
    return sound + [record for record in remnants if identity(record) not in known] + unread


def _unread(memory: Memory, shas: set[str], now: float) -> list[Record]:
    """Blocks of dialect keys that the grammar reads, where recovery saw too little for a record."""
    declarations = []
    for commit in read_commits(memory.repo, list(shas)):
        if len(commit.message) <= MESSAGE_LIMIT.size and may_hold_record(commit.message):
            text = decode(commit.message)
            declarations += [
                declare(
                    block,
                    sha=commit.sha,
                    author=commit.author,
                    time=commit.time,
                    subject=subject_of(text),
                )
                for block in read_message(text, strict=True)
            ]
    return fold_text(declarations, now=now)


def _remnants(
    memory: Memory, damaged: list[Declaration], recovered: dict[Identity, Record], now: float
) -> Iterator[Record]:
    by_text: dict[tuple[str, Source], list[Declaration]] = {}
    for declaration in damaged:
        if declaration.sha:
            by_text.setdefault((declaration.sha, declaration.source), []).append(declaration)
    commits = read_commits(memory.repo, list({sha for sha, _ in by_text}))
    messages = {commit.sha: decode(commit.message) for commit in commits}
    annotated = [sha for sha, source in by_text if source == "note"]
    notes = (note_texts(memory.repo, annotated) if annotated else None) or {}
    for (sha, source), declarations in by_text.items():
        if source == "note":
            texts = (decode_document(raw) for raw in notes.get(sha, ()) if raw)
            blocks = [block for text in texts for block in read_note(text, strict=True)]
        else:
            blocks = read_message(messages[sha], strict=True)
        for block in blocks:
            origin = _origin(block, declarations)
            part = replace(origin, ref=block.ref, id=block.id, trailers=block.trailers)
            (record,) = fold_text([replace(part, recovered=False, writers=[])], now=now)
            whole = recovered[identity(origin)]
            yield replace(
                record,
                paths=whole.paths,
                lifecycle=whole.lifecycle,
                superseded_by=whole.superseded_by,
                tier=whole.tier,
                flags=[flag for flag in whole.flags if flag != "recovered"],
            )


def _origin(block: Block, declarations: list[Declaration]) -> Declaration:
    """The declaration that holds most of a block's values. Its keys may have been translated."""
    said = {trailer.value for trailer in block.trailers}
    return max(declarations, key=lambda d: sum(trailer.value in said for trailer in d.trailers))
