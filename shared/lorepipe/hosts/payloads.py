"""A host's JSON to a neutral event."""

import os
from typing import Any

import msgspec
from msgspec import Struct

from lorepipe.decoding import decode_document
from lorepipe.errors import LorepipeError
from lorepipe.hosts.events import HOSTS, Event, Kind
from lorepipe.hosts.tool_calls import files_of

_KEEPS_CONTEXT = ("resume", "fork")


class _Payload(Struct):
    """The fields of all hosts, which differ in a few names only."""

    hook_event_name: str | None = None
    session_id: str | None = None
    conversation_id: str | None = None
    agent_id: str | None = None
    subagent_id: str | None = None
    transcript_path: str | None = None
    cwd: str | None = None
    workspace_roots: list[str] | None = None
    source: Any = None
    trigger: Any = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_use_id: str | None = None
    prompt: Any = None
    last_assistant_message: Any = None
    prompt_response: Any = None
    text: Any = None


def read_event(host: str, raw: bytes) -> Event | None:
    """None for an event that we do not subscribe to."""
    try:
        payload = _decode(decode_document(raw))
        return _event(host, payload)
    except (msgspec.DecodeError, RecursionError) as error:
        raise LorepipeError(f"stdin is not the JSON of a {host} hook event: {error}") from None


def _decode(text: str) -> _Payload:
    try:
        return msgspec.json.decode(text, type=_Payload)
    except msgspec.DecodeError as error:
        # JavaScript writes half of a surrogate pair wherever it cuts an emoji in two.
        import json

        try:
            mended = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        except ValueError:
            raise error from None
        return msgspec.json.decode(mended, type=_Payload)


def _event(host: str, payload: _Payload) -> Event | None:
    kinds = {subscription.event: kind for subscription, kind in HOSTS[host].events.items()}
    name = payload.hook_event_name
    if name is None and payload.tool_name:
        name = next(event for event, kind in kinds.items() if kind == HOSTS[host].listens)
    if name is None:
        raise msgspec.DecodeError("it has no hook_event_name")
    if name not in kinds:
        return None
    cwd = os.path.abspath(payload.cwd or next(iter(payload.workspace_roots or ()), os.curdir))
    return Event(
        kind=kinds[name],
        name=name,
        cwd=cwd,
        conversation=payload.conversation_id or payload.session_id or payload.transcript_path,
        subagent=payload.agent_id or payload.subagent_id,
        transcript=payload.transcript_path,
        call=payload.tool_use_id,
        cause=str(payload.source or payload.trigger or ""),
        is_resumed=payload.source in _KEEPS_CONTEXT,
        files=files_of(payload.tool_name or "", payload.tool_input, cwd),
        words=_words(kinds[name], payload),
    )


def _words(kind: Kind, payload: _Payload) -> str:
    answer = payload.last_assistant_message or payload.prompt_response or payload.text
    words = {"prompt": payload.prompt, "stop": answer}.get(kind)
    return words.strip() if isinstance(words, str) else ""
