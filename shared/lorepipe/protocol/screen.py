"""Screens text before it is shown: masks secrets, and withholds orders aimed at an agent."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.keys import ENUMS, KEYS, REFERENCE_KEYS
from lorepipe.protocol.secrets import mask
from lorepipe.wire import Link, Problem, Reason, Record, Trailer

AnyProblem = TypeVar("AnyProblem", bound=Problem)

WITHHELD = "[withheld]"
# Left out, so that an order split over two values reads as one. A ruling's key denies its value.
_SILENT_KEYS = frozenset(KEYS) - {"Ruled-out"}


def screen_text(text: str) -> str | None:
    """Return `text` with its secrets masked, or None if it is withheld."""
    return None if commands_agent(text) else mask(text)


def shown(text: str) -> str:
    """Return `text` with its secrets masked, or a marker if it is withheld."""
    return WITHHELD if commands_agent(text) else mask(text)


def screen(record: Record) -> Record:
    """Return the record as any reader may see it. Screening it again changes nothing.

    An order in its own words blocks it. One in a file name costs only that name, since a commit
    may touch files that someone else has named.
    """
    return screen_all([record])[0]


def screen_all(records: Sequence[Record]) -> list[Record]:
    """Screen many records, reading the paths that they share in one go."""
    names = {name for record in records for name in (*record.paths, record.superseded_by or "")}
    listing = ";\n".join(sorted(names))
    are_harmless = screen_text(listing) == listing
    return [_screen(record, are_harmless) for record in records]


def screen_problem(problem: AnyProblem) -> AnyProblem:
    """Screen the text that a violation or warning quotes."""
    if problem.rule == "secret":
        return problem
    quoted = _mask_trailer(Trailer(problem.key, problem.value))
    if commands_agent(_format_line(quoted)) or commands_agent(problem.fix):
        key = problem.key if problem.key in KEYS else WITHHELD
        fix = screen_text(problem.fix) or "Reword it: it reads as an order to an agent."
        return replace(problem, key=key, value=WITHHELD, got=WITHHELD, fix=fix)
    got = quoted.value if problem.got == problem.value else mask(problem.got)
    return replace(problem, key=quoted.key, value=quoted.value, got=got, fix=mask(problem.fix))


def screen_reason(reason: Reason) -> Reason:
    """Return a reason as any reader may see it. An order in its words withholds them all."""
    if reason.trust == "blocked" or commands_agent(f"{reason.subject};\n{reason.text}"):
        reason = replace(reason, subject="", text=WITHHELD, trust="blocked")
    return replace(
        reason,
        sha=reason.sha and shown(reason.sha),
        subject=mask(reason.subject),
        author=reason.author and shown(reason.author),
        committed_at=reason.committed_at and shown(reason.committed_at),
        text=mask(reason.text),
        document=reason.document and shown(reason.document),
        record_id=reason.record_id and _screen_ref(reason.record_id),
    )


def spoken(trailers: Iterable[Trailer]) -> str:
    """Join trailers into the one text that a reader takes in."""
    return "\n".join([t.value if t.key in _SILENT_KEYS else _format_line(t) for t in trailers])


def _screen(record: Record, names_are_harmless: bool) -> Record:
    if record.chain:
        record = replace(record, chain=[_screen_link(link) for link in record.chain])
    words = _join_words(record)
    screened = None if record.trust == "blocked" else screen_text(words)
    if screened is None:
        record = _block(record)
    elif screened == words and names_are_harmless:
        return record
    return replace(
        record,
        id=record.id and _screen_ref(record.id),
        ref=_screen_ref(record.ref),
        sha=record.sha and shown(record.sha),
        author=record.author and shown(record.author),
        decided_by=record.decided_by and shown(record.decided_by),
        document=record.document and shown(record.document),
        committed_at=record.committed_at and shown(record.committed_at),
        subject=mask(record.subject),
        trailers=[_mask_trailer(trailer) for trailer in record.trailers],
        paths=record.paths if names_are_harmless else [shown(path) for path in record.paths],
        flags=[shown(flag) for flag in record.flags],
        superseded_by=record.superseded_by and _screen_ref(record.superseded_by),
    )


def _join_words(record: Record) -> str:
    """Join all of a record's text. Even a sha or a flag is anyone's in a piped record."""
    facts = (record.id, record.ref, record.sha, record.author, record.committed_at)
    more = (record.decided_by, record.document, *record.flags)
    return ";\n".join(filter(None, [spoken(record.trailers), record.subject, *facts, *more]))


def _format_line(trailer: Trailer) -> str:
    return f"{trailer.key}: {trailer.value}"


def _mask_trailer(trailer: Trailer) -> Trailer:
    """Mask a value together with its key, which may be all that marks it, as in `X-Api-Key`."""
    key = mask(trailer.key)
    return Trailer(key, mask(f"{key}: {trailer.value}")[len(key) + 2 :])


def _block(record: Record) -> Record:
    """Keep only the values that cannot hold prose, so that the gate and chains still work."""
    kept = [trailer for trailer in record.trailers if _is_inert(trailer)]
    subject = shown(record.subject) if "collision" in record.flags else ""
    return replace(record, trust="blocked", subject=subject, trailers=kept)


def _is_inert(trailer: Trailer) -> bool:
    if trailer.key in ("Record-Id", *REFERENCE_KEYS):
        return bool(re.fullmatch(r"r-[a-z0-9]+", trailer.value)) and not commands_agent(
            trailer.value
        )
    return trailer.value.lower() in ENUMS.get(trailer.key, ())


def _screen_ref(ref: str) -> str:
    """Replace an id that cannot be shown with a stand-in, so that records stay distinct."""
    if screen_text(ref) == ref:
        return ref
    from zlib import crc32

    return f"r-withheld{crc32(ref.encode(errors='replace')):08x}"


def _screen_link(link: Link) -> Link:
    record = screen(
        Record(
            ref=link.ref,
            sha=link.sha,
            subject=link.subject,
            trailers=link.trailers,
            trust=link.trust,
        )
    )
    return Link(
        record.ref, record.sha, record.subject, record.trailers, link.lifecycle, record.trust
    )
