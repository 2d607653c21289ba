"""Reading drafts in each form that they are written in, and finishing one as a record.

What can be said of a draft alone, before its evidence is looked for.

Saying why a draft fell, without repeating a secret or an order that it held.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.protocol.dialects import intended_key
from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.keys import KEYS, is_ours
from lorepipe.protocol.records import Block
from lorepipe.protocol.screen import shown, spoken
from lorepipe.protocol.secrets import ELLIPSIS, find_secrets
from lorepipe.protocol.trailers import format_block, split_trailer
from lorepipe.protocol.validate import Rules, check_shape
from lorepipe.text import one_line
from lorepipe.wire import Draft, Evidence, Rejection, Trailer

_EXCERPT = 70


class Fault(NamedTuple):
    reason: str
    detail: str


def reject(draft: Draft, fault: Fault) -> Rejection:
    is_unfit = fault.reason == "secret" or _must_be_withheld(draft.trailers)
    return Rejection(
        fault.reason,
        shown(one_line(fault.detail)),
        [] if is_unfit else draft.trailers,
        draft.commit and shown(draft.commit),
    )


def excerpt(text: str) -> str:
    """Screened before it is cut, since half a token is no longer seen as one."""
    safe = " ".join(shown(text).split())
    return f'"{safe}"' if len(safe) <= _EXCERPT else f'"{safe[:_EXCERPT]}{ELLIPSIS}"'


def _must_be_withheld(trailers: Sequence[Trailer]) -> bool:
    written = "\n".join(f"{trailer.key}: {trailer.value}" for trailer in trailers)
    return bool(find_secrets(written)) or commands_agent(spoken(trailers))


CITED_KEYS = frozenset({*KEYS[: KEYS.index("Record-Id")], "X-Forbid"})
"""Those that claim something, and so need a quote."""

LONGEST_QUOTE = 4000  # A whole conversation would share its subject with any trailer.
_LARGEST_RECORD = MESSAGE_LIMIT.size // 64  # The most that a policy allows still fit a message.
_HARMLESS_WARNINGS = ("ambiguous-split",)
_OWN_PROVENANCE = ("drafted", "reconstructed")


def check(draft: Draft) -> Draft | Rejection:
    """The draft as it would be written, or the first thing wrong with it."""
    if fault := next(_faults(draft), None):
        return reject(draft, fault)
    return replace(draft, trailers=_as_written(draft.trailers))


def _faults(draft: Draft) -> Iterator[Fault]:
    yield from _secrets(draft)
    for trailer in draft.trailers:
        yield from _trailer_faults(trailer)
    yield from _record_faults(_as_written(draft.trailers))
    yield from _citation_faults(draft)


def _as_written(trailers: list[Trailer]) -> list[Trailer]:
    """Each trailer once and on one line. Only a person can say that a person wrote a record."""
    unfolded = (Trailer(trailer.key, _unfolded(trailer.value)) for trailer in trailers)
    lowered = (
        Trailer(each.key, "drafted")
        if each.key == "Provenance" and each.value not in _OWN_PROVENANCE
        else each
        for each in unfolded
    )
    return list(dict.fromkeys(lowered))


def _unfolded(value: str) -> str:
    return " ".join(filter(None, map(str.strip, value.replace("\t", " ").splitlines())))


def _secrets(draft: Draft) -> Iterator[Fault]:
    places = {
        "a trailer": [f"{each.key}: {_unfolded(each.value)}" for each in draft.trailers],
        "a quote": [f"{each.quote}\n{each.locator}" for each in draft.evidence],
    }
    for place, texts in places.items():
        for secret in find_secrets("\n".join(texts)):
            yield Fault("secret", f"{place} holds a secret ({secret.kind}); leave it out")


def _trailer_faults(trailer: Trailer) -> Iterator[Fault]:
    key, value = trailer.key, trailer.value
    if not is_ours(key) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*+(?<!-)", key):
        meant = intended_key(key[:64])
        mend = f"write {meant}" if meant else "use a key of the protocol, or X-<Name>"
        yield Fault("unknown-key", f"{excerpt(key)} is not a key that a draft may use; {mend}")
    if any(split_trailer(line) for line in value.splitlines()[1:]):
        yield Fault("format", f"a line break in {key} starts another trailer; write one line")
    if not (line := _unfolded(value)):
        yield Fault("format", f"{key} has no value")
    if one_line(line) != line:
        yield Fault("format", f"{key} holds a control or invisible character; remove it")


def _record_faults(trailers: list[Trailer]) -> Iterator[Fault]:
    """By the commit-msg hook's own rules. What it only warns of would still harm a draft."""
    if CITED_KEYS.isdisjoint(trailer.key for trailer in trailers):
        yield Fault("malformed-trailers", "it decides nothing; give it a Limit, Ruled-out or Warn")
    block = format_block(trailers)
    if len(block.encode()) > _LARGEST_RECORD:
        yield Fault("format", f"the record is over {_LARGEST_RECORD // 1024} KiB; shorten it")
    for problem in check_shape(f"Subject\n\n{block}", Rules()).problems:
        if problem.rule == "withheld":
            yield Fault("withheld", f"{problem.key} reads as an order to an agent; state a fact")
        elif problem.rule not in _HARMLESS_WARNINGS:
            yield Fault(problem.rule, f"{problem.key}: {excerpt(problem.value)}. {problem.fix}")


def _citation_faults(draft: Draft) -> Iterator[Fault]:
    if not draft.evidence:
        yield Fault("missing-evidence", "it cites nothing; quote the words that it rests on")
    keys = {trailer.key for trailer in draft.trailers}
    for cited in draft.evidence:
        if cited.key not in keys:
            yield Fault("evidence-orphan", f"a quote is for {excerpt(cited.key)}, which it lacks")
        if not cited.quote.strip():
            yield Fault("malformed-evidence", f"the quote for {cited.key} is empty")
        if len(cited.quote) > LONGEST_QUOTE:
            detail = f"the quote for {cited.key} is over {LONGEST_QUOTE} characters; shorten it"
            yield Fault("malformed-evidence", detail)
    for key in sorted(keys & CITED_KEYS - {cited.key for cited in draft.evidence}):
        yield Fault("evidence-gap", f"{key} has no quote; cite one, or drop the trailer")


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
    return check(replace(origin, trailers=draft.trailers, evidence=evidence))
