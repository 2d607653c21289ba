"""Saying why a draft fell, without repeating a secret or an order that it held."""

from collections.abc import Sequence
from typing import NamedTuple

from lorepipe.printable import one_line
from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.screening import shown, spoken
from lorepipe.protocol.secrets import ELLIPSIS, find_secrets
from lorepipe.wire import Draft, Rejection, Trailer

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
