"""Reading drafts in each form that they are written in, and finishing one as a record."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from lorepipe.capture import shape
from lorepipe.capture.rejections import Fault, reject
from lorepipe.errors import LorepipeError
from lorepipe.protocol.block import Block
from lorepipe.protocol.screening import shown
from lorepipe.wire import Draft, Evidence, Rejection, Trailer

Outcome = Draft | Rejection

_FORM = 'write {"records": [{"trailers": [...], "evidence": [...]}]}'
_UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)


class _Citation(msgspec.Struct):
    key: str
    source: Literal["transcript", "diff"]
    quote: str
    locator: str | None = None


def read_drafts(text: str) -> list[Outcome]:
    """CommitLore's JSON, backfill's, a bare array or our stream, each record checked for shape."""
    text = _unfenced(text.removeprefix("\ufeff"))
    if is_stream(text):
        return list(_of_stream(text))
    return drafts_of(_decode(text, "the draft")) if text.strip() else []


def drafts_of(document: object) -> list[Outcome]:
    """`read_drafts`, for JSON that is already decoded."""
    match document:
        case list(entries) | {"records": list(entries)} | {"commits": list(entries)}:
            return [outcome for entry in entries for outcome in _of_entry(entry)]
        case {"trailers": _}:
            return [_of_record(document)]
    raise LorepipeError(f"the draft holds no list of records; {_FORM}")


def commits_named(text: str) -> list[str]:
    """The commits that backfill's form answers for, those with no records among them."""
    try:
        document = msgspec.json.decode(_unfenced(text))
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


def rescreened(rejection: Rejection) -> Rejection:
    """A rejection that was piped in is anyone's text."""
    fault = Fault(shown(rejection.reason), rejection.detail)
    return reject(Draft(rejection.trailers, [], rejection.commit), fault)


def finish(draft: Draft, provenance: str) -> Draft:
    """With an id, and with this Provenance whatever it claimed. Doing it twice changes nothing."""
    trailers = [trailer for trailer in draft.trailers if trailer.key != "Provenance"]
    if (block := Block(trailers)).id is None:
        trailers.append(Trailer("Record-Id", block.ref))
    return replace(draft, trailers=[*trailers, Trailer("Provenance", provenance)])


def _unfenced(text: str) -> str:
    """A model's answer, saved as it came, has its JSON in a code fence."""
    if text.lstrip().startswith(("{", "[")):
        return text
    pieces = re.split(r"(?m)^```\w*+[ \t\r]*+$", text)
    return pieces[1] if len(pieces) == 3 else text


def _decode(text: str, name: str) -> object:
    try:
        return msgspec.json.decode(text)
    except _UNREADABLE as error:
        raise LorepipeError(f"{name} is not JSON ({shown(str(error))}); {_FORM}") from None


def _of_stream(text: str) -> Iterator[Outcome]:
    for number, row in enumerate(text.split("\n"), 1):
        match line := _decode(row, f"line {number} of the draft") if row.strip() else None:
            case {"type": "draft", **fields}:
                # The stream may gain fields, so those that we do not know are no fault here.
                yield _of_record({k: v for k, v in fields.items() if k in Draft.__struct_fields__})
            case {"type": "rejection", "reason": str(), "detail": str()}:
                yield rescreened(_rejection(line, f"line {number} of the draft"))
            case {"type": "error", "message": str(message)}:
                raise LorepipeError(f"the tool that wrote the draft failed: {shown(message)}")


def _rejection(value: object, name: str) -> Rejection:
    try:
        return msgspec.convert(value, Rejection)
    except msgspec.ValidationError as error:
        raise LorepipeError(f"{name} is malformed: {shown(str(error))}") from None


def _of_entry(entry: object) -> list[Outcome]:
    match entry:
        case {"sha": str(sha), "records": list(records)}:
            return [_of_record(record, sha) for record in records]
    return [_of_record(entry)]


def _of_record(record: object, commit: str | None = None) -> Outcome:
    draft = Draft([], [], commit)
    if not isinstance(record, dict):
        return reject(draft, Fault("not-an-object", f"a record is not a JSON object; {_FORM}"))
    fields: dict[str, Any] = {name: value for name, value in record.items() if name != "type"}
    reason = "malformed-trailers"
    try:
        draft.trailers = msgspec.convert(fields.pop("trailers", None), list[Trailer])
        reason = "malformed-evidence"
        citations = msgspec.convert(fields.pop("evidence", None) or [], list[_Citation])
        evidence = [Evidence(c.key, c.source, c.quote, c.locator or "") for c in citations]
        reason = "unknown-field"
        if unknown := sorted(fields.keys() - set(Draft.__struct_fields__)):
            return reject(draft, Fault(reason, f"a record has no field {', '.join(unknown)}"))
        origin = msgspec.convert({"trailers": [], "evidence": [], "commit": commit} | fields, Draft)
    except msgspec.ValidationError as error:
        return reject(draft, Fault(reason, f"{reason.replace('-', ' ')}: {error}"))
    return shape.check(replace(origin, trailers=draft.trailers, evidence=evidence))
