"""Our lines in CommitLore's JSON shapes. Records arrive here already graded and screened."""

from collections.abc import Sequence

import msgspec

from lorepipe.delivery.entries import CORE_KEYS
from lorepipe.printable import one_line
from lorepipe.protocol.scope import overlapping
from lorepipe.protocol.secrets import mask
from lorepipe.server.catalog import Json
from lorepipe.server.paging import size
from lorepipe.wire import Draft, Gap, Match, Notice, Record, Rejection, Trailer

_MOST_PATHS = 20
_MOST_ASIDES = 10
_MOST_SIGNALS = 10
_MOST_TRAILERS = 20
_NAME_BYTES = 300
_VALUE_BYTES = 2_000
_TRAILERS_BYTES = 12_000


def clipped(text: str, most: int = _NAME_BYTES) -> str:
    """A model reads the JSON as text, so invisible characters are spelt out, as in a briefing."""
    raw = one_line(text[: most + 1]).encode()
    return raw.decode() if len(raw) <= most else raw[:most].decode(errors="ignore") + "…"


def sentence(text: str) -> str:
    """Our own words, which may repeat what the caller sent."""
    return clipped(mask(text), 600)


def standing_json(record: Record) -> Json:
    return {
        "recordId": clipped(record.ref),
        "sha": record.sha,
        "lifecycle": record.lifecycle,
        "flags": record.flags,
        "trust": record.trust,
        "tier": record.tier,
    }


def record_json(record: Record, asked: Sequence[str]) -> Json:
    paths = record.paths
    if len(paths) > _MOST_PATHS:
        paths = sorted(paths, key=overlapping(asked), reverse=True)[:_MOST_PATHS]
    shown = standing_json(record) | {"committedAt": record.committed_at}
    shown["paths"] = [clipped(path) for path in paths]
    if left_out := len(record.paths) - len(paths):
        shown["pathsOmitted"] = left_out
    if record.symbols:
        nearest = sorted(record.symbols, key=lambda symbol: not symbol.startswith(tuple(asked)))
        shown["symbols"] = [clipped(symbol) for symbol in nearest[:_MOST_PATHS]]
    shown["trailers"] = [
        {"key": one_line(t.key), "value": one_line(t.value)} for t in record.trailers
    ]
    if size(shown["trailers"]) > _TRAILERS_BYTES:
        shown["trailers"] = _abridged(record.trailers)
        shown["truncated"] = "this record is too long to show whole; commitlore context prints it"
    return shown


def match_json(match: Match) -> Json:
    return {
        "recordId": clipped(match.record_id),
        "sha": match.sha,
        "trust": match.trust,
        "alternative": clipped(match.alternative, _VALUE_BYTES),
        "reason": clipped(match.reason, _VALUE_BYTES),
        "score": match.score,
        "signals": [clipped(mask(signal)) for signal in match.signals[:_MOST_SIGNALS]],
    }


def accepted_json(draft: Draft) -> Json:
    return {"record": msgspec.to_builtins({"trailers": draft.trailers, "evidence": draft.evidence})}


def rejected_json(rejection: Rejection) -> Json:
    trailers = [
        {"key": clipped(mask(trailer.key)), "value": clipped(mask(trailer.value))}
        for trailer in rejection.trailers[:_MOST_TRAILERS]
    ]
    detail = sentence(rejection.detail)
    return {"record": {"trailers": trailers}, "reason": rejection.reason, "detail": detail}


def asides_json(lines: Sequence[Gap | Notice]) -> list[Json]:
    """If there are too many, the first of each reason is sure of a place."""
    if len(lines) > _MOST_ASIDES:
        first = {line.reason: line for line in reversed(lines)}
        more = f"{len(lines) - len(first)} more like these; commitlore context lists them"
        lines = [*reversed(first.values()), Notice("omitted", more)]
    return [{"reason": line.reason, "detail": sentence(line.detail)} for line in lines]


def _abridged(trailers: Sequence[Trailer]) -> list[Json]:
    kept, room = [], _TRAILERS_BYTES
    for trailer in sorted(trailers, key=lambda trailer: trailer.key not in CORE_KEYS):
        entry = {"key": clipped(trailer.key), "value": clipped(trailer.value, _VALUE_BYTES)}
        room -= size(entry) + 1
        if room < 0:
            break
        kept.append(entry)
    return kept
