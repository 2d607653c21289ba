"""What can be said of a draft alone, before its evidence is looked for."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from lorepipe.capture.rejections import Fault, excerpt, reject
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.printable import one_line
from lorepipe.protocol.canonical import format_block
from lorepipe.protocol.grammar import split_trailer
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.spelling import intended_key
from lorepipe.protocol.validation import Rules, check_shape
from lorepipe.protocol.vocabulary import KEYS, is_ours
from lorepipe.wire import Draft, Rejection, Trailer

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
