"""Adding records to existing commits, as notes."""

from collections.abc import Mapping, Sequence

from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.git.notes import edit_notes
from lorepipe.git.repository import Git
from lorepipe.protocol.parse import read_note
from lorepipe.protocol.records import Block, mirrors
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.trailers import format_block
from lorepipe.text import decode_document
from lorepipe.wire import Trailer

Trailers = Sequence[Trailer]


def annotate(git: Git, records: Mapping[str, Sequence[Trailers]], reason: str) -> list[str]:
    """Append to each commit's note what it lacks, and return the commits that gained a record.

    What a note already says stays as it is, so doing this twice changes nothing.
    """

    def appended(sha: str, note: bytes | None) -> bytes | None:
        held = read_note(decode_document(note or b""))
        paragraphs = [note.rstrip() + b"\n"] if note and note.strip() else []
        added = [_storable(sha, trailers) for trailers in _lacking(held, records[sha])]
        text = b"\n".join(paragraphs + added) if added else note
        if added:
            MESSAGE_LIMIT.check(len(text or b""), f"the note for {sha[:12]}")
        return text

    return edit_notes(git, records.keys(), appended, reason)


def _lacking(held: Sequence[Block], wanted: Sequence[Trailers]) -> list[Trailers]:
    by_ref: dict[str, list[Trailers]] = {}
    for block in held:
        by_ref.setdefault(block.ref, []).append(block.trailers)
    lacking = []
    for trailers in wanted:
        namesakes = by_ref.setdefault(Block(list(trailers)).ref, [])
        if not any(mirrors(trailers, other) for other in namesakes):
            namesakes.append(trailers)
            lacking.append(trailers)
    return lacking


def _storable(sha: str, trailers: Trailers) -> bytes:
    text = format_block(trailers)
    if secrets := find_secrets(text):
        raise LorepipeError(f"a record for {sha[:12]} holds a secret ({secrets[0].kind})")
    return text.encode()
