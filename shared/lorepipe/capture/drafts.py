"""Read drafts, check their shape, and finish them as records.

A rejection says why a draft failed, without repeating a secret or an injected order that it held.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.protocol.dialects import intended_key
from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.keys import KEYS, is_ours
from lorepipe.protocol.records import Block
from lorepipe.protocol.screen import shown, spoken
from lorepipe.protocol.secrets import ELLIPSIS, find_secrets, strip_private
from lorepipe.protocol.trailers import format_block, split_trailer
from lorepipe.protocol.validate import ShapeRules, check_shape
from lorepipe.text import escape_controls, normalize_text
from lorepipe.wire import Draft, Evidence, Rejection, Trailer

_EXCERPT = 70

CITED_KEYS = frozenset({*KEYS[: KEYS.index("Record-Id")], "X-Forbid"})
"""The keys that claim something, and so need a quote."""

LONGEST_QUOTE = 4000  # A whole conversation would share its subject with any trailer.
_LARGEST_RECORD = MESSAGE_LIMIT.size // 64  # The most that a policy allows still fit a message.
_HARMLESS_WARNINGS = ("ambiguous-split",)
_OWN_PROVENANCE = ("drafted", "reconstructed")

CheckedDraft = Draft | Rejection

_FORM = 'write {"records": [{"trailers": [...], "evidence": [...]}]}'
_UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)


class DraftFault(NamedTuple):
    """Why a draft is rejected: a stable code, and a sentence that says how to fix it."""

    reason: str
    detail: str


class _Citation(msgspec.Struct):
    key: str
    source: Literal["transcript", "diff"]
    quote: str
    locator: str | None = None


def read_drafts(text: str) -> list[CheckedDraft]:
    """Parse CommitLore's JSON, backfill's, a bare array or our stream, and check each draft."""
    text = _strip_fence(normalize_text(text))
    if is_stream(text):
        return list(_read_stream(text))
    return convert_drafts(_decode(text, "the draft")) if text.strip() else []


def convert_drafts(document: object) -> list[CheckedDraft]:
    """Do what `read_drafts` does, for JSON that is already decoded."""
    match document:
        case list(entries) | {"records": list(entries)} | {"commits": list(entries)}:
            return [outcome for entry in entries for outcome in _convert_entry(entry)]
        case {"trailers": _}:
            return [_convert_record(document)]
    raise LorepipeError(f"the draft holds no list of records; {_FORM}")


def list_answered_commits(text: str) -> list[str]:
    """List the commits that a backfill answer names, even those with no records."""
    try:
        document = msgspec.json.decode(_strip_fence(text))
    except _UNREADABLE:
        return []
    match document:
        case list(entries) | {"commits": list(entries)}:
            named = (entry.get("sha") for entry in entries if isinstance(entry, dict))
            return [sha for sha in named if isinstance(sha, str)]
    return []


def is_stream(text: str) -> bool:
    """Whether the first line is a whole line of our stream."""
    try:
        first = msgspec.json.decode(text.lstrip().partition("\n")[0])
    except _UNREADABLE:
        return False
    return isinstance(first, dict) and "type" in first and "records" not in first


def check(draft: Draft) -> Draft | Rejection:
    """Return the draft as it would be written, or a rejection for its first fault of shape."""
    if fault := next(_faults(draft), None):
        return reject(draft, fault)
    return replace(draft, trailers=_normalise(draft.trailers))


def check_statements(trailers: Sequence[Trailer]) -> list[Trailer]:
    """Return a person's trailers as they would be written, or raise for their first fault."""
    if any(trailer.key == "Provenance" for trailer in trailers):
        raise LorepipeError("Provenance is written for you; remove that line")
    written = _normalise(list(trailers))
    faults = chain(
        _secret_faults(Draft(written, [])),
        *map(_trailer_faults, trailers),
        _protocol_faults(written),
    )
    if fault := next(faults, None):
        raise LorepipeError(shown(escape_controls(fault.detail)))
    return written


def finish(draft: Draft, provenance: str) -> Draft:
    """Give a draft an id and this Provenance, whatever it claimed. It is idempotent."""
    trailers = [trailer for trailer in draft.trailers if trailer.key != "Provenance"]
    if (block := Block(trailers)).id is None:
        trailers.append(Trailer("Record-Id", block.ref))
    return replace(draft, trailers=[*trailers, Trailer("Provenance", provenance)])


def reject(draft: Draft, fault: DraftFault) -> Rejection:
    """Return the rejection of a draft, leaving out trailers that are unsafe to show."""
    is_unfit = fault.reason == "secret" or _must_be_withheld(draft.trailers)
    return Rejection(
        fault.reason,
        shown(escape_controls(fault.detail)),
        [] if is_unfit else draft.trailers,
        draft.commit and shown(draft.commit),
    )


def screen_rejection(rejection: Rejection) -> Rejection:
    """Screen a rejection that was piped in, since anyone may have written it."""
    fault = DraftFault(shown(rejection.reason), rejection.detail)
    return reject(Draft(rejection.trailers, [], rejection.commit), fault)


def excerpt(text: str) -> str:
    """Quote the start of a text for a message.

    It is screened before it is cut, since half a token is no longer recognised as one.
    """
    safe = " ".join(shown(text).split())
    return f'"{safe}"' if len(safe) <= _EXCERPT else f'"{safe[:_EXCERPT]}{ELLIPSIS}"'


def _must_be_withheld(trailers: Sequence[Trailer]) -> bool:
    written = "\n".join(f"{trailer.key}: {trailer.value}" for trailer in trailers)
    return bool(find_secrets(written)) or commands_agent(spoken(trailers))


def _faults(draft: Draft) -> Iterator[DraftFault]:
    yield from _secret_faults(draft)
    for trailer in draft.trailers:
        yield from _trailer_faults(trailer)
    yield from _record_faults(_normalise(draft.trailers))
    yield from _citation_faults(draft)


def _normalise(trailers: list[Trailer]) -> list[Trailer]:
    """Put each trailer on one line, drop repeats, and lower a claimed `authored` to `drafted`."""
    unfolded = (Trailer(trailer.key, _unfold(trailer.value)) for trailer in trailers)
    lowered = (
        Trailer(each.key, "drafted")
        if each.key == "Provenance" and each.value not in _OWN_PROVENANCE
        else each
        for each in unfolded
    )
    return list(dict.fromkeys(lowered))


def _unfold(value: str) -> str:
    return " ".join(filter(None, map(str.strip, value.replace("\t", " ").splitlines())))


def _secret_faults(draft: Draft) -> Iterator[DraftFault]:
    places = {
        "a trailer": [f"{each.key}: {_unfold(each.value)}" for each in draft.trailers],
        "a quote": [f"{each.quote}\n{each.locator}" for each in draft.evidence],
    }
    for place, texts in places.items():
        if any(strip_private(text, unclosed=False) != text for text in texts):
            yield DraftFault("secret", f"{place} holds text marked <private>; leave it out")
        for secret in find_secrets("\n".join(texts)):
            yield DraftFault("secret", f"{place} holds a secret ({secret.kind}); leave it out")


def _trailer_faults(trailer: Trailer) -> Iterator[DraftFault]:
    key, value = trailer.key, trailer.value
    if not is_ours(key) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*+(?<!-)", key):
        meant = intended_key(key[:64])
        fix = f"write {meant}" if meant else "use a key of the protocol, or X-<Name>"
        yield DraftFault("unknown-key", f"{excerpt(key)} is not a key that a draft may use; {fix}")
    if any(split_trailer(line) for line in value.splitlines()[1:]):
        yield DraftFault("format", f"a line break in {key} starts another trailer; write one line")
    if not (line := _unfold(value)):
        yield DraftFault("format", f"{key} has no value")
    if escape_controls(line) != line:
        yield DraftFault("format", f"{key} holds a control or invisible character; remove it")


def _record_faults(trailers: list[Trailer]) -> Iterator[DraftFault]:
    if CITED_KEYS.isdisjoint(trailer.key for trailer in trailers):
        advice = "it decides nothing; give it a Limit, Ruled-out or Warn"
        yield DraftFault("malformed-trailers", advice)
    if len(format_block(trailers).encode()) > _LARGEST_RECORD:
        yield DraftFault("format", f"the record is over {_LARGEST_RECORD // 1024} KiB; shorten it")
    yield from _protocol_faults(trailers)


def _citation_faults(draft: Draft) -> Iterator[DraftFault]:
    if not draft.evidence:
        yield DraftFault("missing-evidence", "it cites nothing; quote the words that it rests on")
    keys = {trailer.key for trailer in draft.trailers}
    for cited in draft.evidence:
        if cited.key not in keys:
            yield DraftFault(
                "evidence-orphan", f"a quote is for {excerpt(cited.key)}, which it lacks"
            )
        if not cited.quote.strip():
            yield DraftFault("malformed-evidence", f"the quote for {cited.key} is empty")
        if len(cited.quote) > LONGEST_QUOTE:
            detail = f"the quote for {cited.key} is over {LONGEST_QUOTE} characters; shorten it"
            yield DraftFault("malformed-evidence", detail)
    for key in sorted(keys & CITED_KEYS - {cited.key for cited in draft.evidence}):
        yield DraftFault("evidence-gap", f"{key} has no quote; cite one, or drop the trailer")


def _strip_fence(text: str) -> str:
    """Remove the code fence that a model puts around its JSON."""
    if text.lstrip().startswith(("{", "[")):
        return text
    pieces = re.split(r"(?m)^```\w*+[ \t\r]*+$", text)
    return pieces[1] if len(pieces) == 3 else text


def _decode(text: str, name: str) -> object:
    try:
        return msgspec.json.decode(text)
    except _UNREADABLE as error:
        raise LorepipeError(f"{name} is not JSON ({shown(str(error))}); {_FORM}") from None


def _read_stream(text: str) -> Iterator[CheckedDraft]:
    for number, row in enumerate(text.split("\n"), 1):
        match line := _decode(row, f"line {number} of the draft") if row.strip() else None:
            case {"type": "draft", **fields}:
                # The stream may gain fields, so those that we do not know are no fault here.
                yield _convert_record(
                    {k: v for k, v in fields.items() if k in Draft.__struct_fields__}
                )
            case {"type": "rejection", "reason": str(), "detail": str()}:
                yield screen_rejection(_convert_rejection(line, f"line {number} of the draft"))
            case {"type": "error", "message": str(message)}:
                raise LorepipeError(f"the tool that wrote the draft failed: {shown(message)}")


def _convert_rejection(value: object, name: str) -> Rejection:
    try:
        return msgspec.convert(value, Rejection)
    except msgspec.ValidationError as error:
        raise LorepipeError(f"{name} is malformed: {shown(str(error))}") from None


def _convert_entry(entry: object) -> list[CheckedDraft]:
    match entry:
        case {"sha": str(sha), "records": list(records)}:
            return [_convert_record(record, sha) for record in records]
    return [_convert_record(entry)]


def _convert_record(record: object, commit: str | None = None) -> CheckedDraft:
    draft = Draft([], [], commit)
    if not isinstance(record, dict):
        return reject(draft, DraftFault("not-an-object", f"a record is not a JSON object; {_FORM}"))
    fields: dict[str, Any] = {name: value for name, value in record.items() if name != "type"}
    reason = "malformed-trailers"
    try:
        draft.trailers = msgspec.convert(fields.pop("trailers", None), list[Trailer])
        reason = "malformed-evidence"
        citations = msgspec.convert(fields.pop("evidence", None) or [], list[_Citation])
        evidence = [Evidence(c.key, c.source, c.quote, c.locator or "") for c in citations]
        reason = "unknown-field"
        if unknown := sorted(fields.keys() - set(Draft.__struct_fields__)):
            return reject(draft, DraftFault(reason, f"a record has no field {', '.join(unknown)}"))
        origin = msgspec.convert({"trailers": [], "evidence": [], "commit": commit} | fields, Draft)
    except msgspec.ValidationError as error:
        return reject(draft, DraftFault(reason, f"{reason.replace('-', ' ')}: {error}"))
    return check(replace(origin, trailers=draft.trailers, evidence=evidence))


def _protocol_faults(trailers: list[Trailer]) -> Iterator[DraftFault]:
    """Apply the commit-msg hook's rules. Most of its warnings are faults in a new record."""
    for problem in check_shape(f"Subject\n\n{format_block(trailers)}", ShapeRules()).problems:
        if problem.rule == "withheld":
            detail = f"{problem.key} reads as an order to an agent; state a fact"
            yield DraftFault("withheld", detail)
        elif problem.rule not in _HARMLESS_WARNINGS:
            detail = f"{problem.key}: {excerpt(problem.value)}. {problem.fix}"
            yield DraftFault(problem.rule, detail)
