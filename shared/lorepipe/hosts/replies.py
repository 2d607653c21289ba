"""A reply in each host's form. None allows a tool: that would skip the user's own prompt."""

from collections.abc import Callable

import msgspec

from lorepipe.hosts.events import Reply

_Fields = dict[str, object]


def encode_reply(host: str, event_name: str, reply: Reply) -> bytes:
    """Empty if there is nothing to say."""
    fields = {name: value for name, value in _FORMS[host](event_name, reply).items() if value}
    return msgspec.json.encode(fields) + b"\n" if fields else b""


def _claude_code(event_name: str, reply: Reply) -> _Fields:
    said: _Fields = {"additionalContext": reply.context} if reply.context else {}
    if reply.denial:
        said |= {"permissionDecision": "deny", "permissionDecisionReason": reply.denial}
    return {
        "hookSpecificOutput": said and {"hookEventName": event_name, **said},
        "systemMessage": reply.problem,
    }


def _gemini(event_name: str, reply: Reply) -> _Fields:
    if reply.denial:
        return {"decision": "deny", "reason": reply.denial}
    return _claude_code(event_name, reply)


def _cursor(event_name: str, reply: Reply) -> _Fields:
    if reply.denial:
        return {"permission": "deny", "agent_message": reply.denial, "user_message": reply.denial}
    return {"additional_context": reply.context}


_FORMS: dict[str, Callable[[str, Reply], _Fields]] = {
    "claude-code": _claude_code,
    "codex": _claude_code,
    "gemini": _gemini,
    "cursor": _cursor,
}
