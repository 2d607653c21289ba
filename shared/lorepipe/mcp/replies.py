"""Our lines in CommitLore's JSON shapes, in answers of a bounded size.

Records arrive here already graded and screened. An answer says what it left out, and how to
get it.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from lorepipe.briefing import CORE_KEYS
from lorepipe.mcp.request import Arguments, Json
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.values import overlapping
from lorepipe.text import escape_controls
from lorepipe.wire import Draft, Gap, Match, Notice, Reason, Record, Rejection, Trailer

Item = TypeVar("Item")

PAGE_BYTES = 32_000
"""Hosts cut a result near 25,000 tokens, and JSON full of hashes has under three bytes a token."""
_MOST_PATHS = 20
_MOST_DIAGNOSTICS = 10
_MOST_SIGNALS = 10
_MOST_TRAILERS = 20
_NAME_BYTES = 300
_VALUE_BYTES = 2_000
_TRAILERS_BYTES = 12_000


class Paged(Arguments, kw_only=True):
    limit: Annotated[int, Meta(ge=1)] = 100
    offset: Annotated[int, Meta(ge=0, description="The last page.next.")] = 0


class Page(NamedTuple):
    entries: list[Json]
    summary: Json
    """The answer's `page` field."""


def take_page(
    items: Sequence[Item], show: Callable[[Item], Json], wanted: Paged, tool: str, room: int
) -> Page:
    """Take whole entries while they fit in `room` bytes, and always one, so that paging ends."""
    entries: list[Json] = []
    for item in items[wanted.offset : wanted.offset + wanted.limit]:
        entry = show(item)
        room -= measure(entry) + 1
        if entries and room < 0:
            break
        entries.append(entry)
    end = wanted.offset + len(entries)
    omitted = max(len(items) - end, 0)
    summary: Json = {
        "total": len(items),
        "offset": wanted.offset,
        "returned": len(entries),
        "omitted": omitted,
        "next": end if omitted else None,
    }
    if omitted:
        summary["more"] = f"{omitted} omitted; {tool} with offset {end} returns the next ones"
    return Page(entries, summary)


def measure(value: object) -> int:
    return len(msgspec.json.encode(value))


def clip(text: str, most: int = _NAME_BYTES) -> str:
    """Cut text to `most` bytes. A model reads it raw, so invisible characters are spelt out."""
    raw = escape_controls(text[: most + 1]).encode()
    return raw.decode() if len(raw) <= most else raw[:most].decode(errors="ignore") + "…"


def clip_message(text: str) -> str:
    """Mask and clip a message of ours, which may repeat what the caller sent."""
    return clip(mask(text), 600)


def format_status(record: Record) -> Json:
    return {
        "recordId": clip(record.ref),
        "sha": record.sha,
        "lifecycle": record.lifecycle,
        "flags": record.flags,
        "trust": record.trust,
        "tier": record.tier,
    } | _keep_set(
        origin=record.origin,
        document=record.document and clip(record.document),
        retiredByClaim=record.retired_by_claim,
    )


def format_record(record: Record, asked: Sequence[str]) -> Json:
    paths = record.paths
    if len(paths) > _MOST_PATHS:
        paths = sorted(paths, key=overlapping(asked), reverse=True)[:_MOST_PATHS]
    shown = format_status(record) | {"committedAt": record.committed_at}
    shown["paths"] = [clip(path) for path in paths]
    if left_out := len(record.paths) - len(paths):
        shown["pathsOmitted"] = left_out
    if record.symbols:
        nearest = sorted(record.symbols, key=lambda symbol: not symbol.startswith(tuple(asked)))
        shown["symbols"] = [clip(symbol) for symbol in nearest[:_MOST_PATHS]]
    shown["trailers"] = [
        {"key": escape_controls(t.key), "value": escape_controls(t.value)} for t in record.trailers
    ]
    if measure(shown["trailers"]) > _TRAILERS_BYTES:
        shown["trailers"] = _abridge(record.trailers)
        shown["truncated"] = "this record is too long to show whole; commitlore context prints it"
    return shown


def format_match(match: Match) -> Json:
    return {
        "recordId": clip(match.record_id),
        "sha": match.sha,
        "trust": match.trust,
        "alternative": clip(match.alternative, _VALUE_BYTES),
        "reason": clip(match.reason, _VALUE_BYTES),
        "score": match.score,
        "signals": [clip(mask(signal)) for signal in match.signals[:_MOST_SIGNALS]],
    } | _keep_set(origin=match.origin)


def format_reason(reason: Reason) -> Json:
    return {
        "sha": reason.sha,
        "subject": clip(reason.subject),
        "author": reason.author and clip(reason.author),
        "committedAt": reason.committed_at,
        "text": clip(" ".join(reason.text.split()), _VALUE_BYTES),
        "lifecycle": reason.lifecycle,
        "trust": reason.trust,
    } | _keep_set(
        document=reason.document and clip(reason.document),
        recordId=reason.record_id and clip(reason.record_id),
    )


def format_accepted(draft: Draft) -> Json:
    return {"record": msgspec.to_builtins({"trailers": draft.trailers, "evidence": draft.evidence})}


def format_trailer(trailer: Trailer) -> Json:
    """Format a trailer that the caller sent, and so needs only to recognise."""
    return {"key": clip(mask(trailer.key)), "value": clip(mask(trailer.value))}


def format_rejected(rejection: Rejection) -> Json:
    trailers = [format_trailer(trailer) for trailer in rejection.trailers[:_MOST_TRAILERS]]
    detail = clip_message(rejection.detail)
    return {"record": {"trailers": trailers}, "reason": rejection.reason, "detail": detail}


def format_diagnostics(lines: Sequence[Gap | Notice]) -> list[Json]:
    """Format gaps or notices. If there are too many, keep the first of each reason."""
    if len(lines) > _MOST_DIAGNOSTICS:
        first = {line.reason: line for line in reversed(lines)}
        more = f"{len(lines) - len(first)} more like these; commitlore context lists them"
        lines = [*reversed(first.values()), Notice("omitted", more)]
    return [{"reason": line.reason, "detail": clip_message(line.detail)} for line in lines]


def _keep_set(**fields: object) -> Json:
    """Keep the fields that have a value. Most entries have none, and nulls cost tokens."""
    return {name: value for name, value in fields.items() if value}


def _abridge(trailers: Sequence[Trailer]) -> list[Json]:
    kept, room = [], _TRAILERS_BYTES
    for trailer in sorted(trailers, key=lambda trailer: trailer.key not in CORE_KEYS):
        entry = {"key": clip(trailer.key), "value": clip(trailer.value, _VALUE_BYTES)}
        room -= measure(entry) + 1
        if room < 0:
            break
        kept.append(entry)
    return kept
