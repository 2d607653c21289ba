"""Describe the agent hosts: the events that we ask of each, one form for all, and their replies."""

from collections.abc import Callable, Mapping
from typing import Literal

import msgspec
from msgspec import Struct

Kind = Literal["before-tool", "after-tool", "compaction", "session-start", "prompt", "stop"]


class Subscription(Struct, frozen=True):
    """An event under the host's name for it. A `matcher` of None stands for every tool."""

    event: str
    matcher: str | None = None


class Host(Struct, kw_only=True):
    """How one host calls its hooks, and when its model hears their answer."""

    events: Mapping[Subscription, Kind]
    listens: Kind
    """The tool event at which context reaches the model."""
    listens_at_prompt: bool = True
    starts_after_compaction: bool = True
    """Whether a compaction, at which no host takes context, is followed by a session's start."""
    feigns_compaction: bool = False
    """Whether it announces an automatic compaction before it knows that it needs one."""
    most_tokens: int = 2400
    """Claude Code cuts at 10,000 characters and Codex near 2,500 tokens."""


HOSTS = {
    "claude-code": Host(
        events={
            Subscription(
                "PreToolUse", "Read|Edit|MultiEdit|Write|NotebookEdit|Bash"
            ): "before-tool",
            Subscription("PostToolUse", "Edit|MultiEdit|Write|NotebookEdit|Bash"): "after-tool",
            Subscription("UserPromptSubmit"): "prompt",
            Subscription("Stop"): "stop",
            Subscription("PreCompact"): "compaction",
            Subscription("SessionStart"): "session-start",
        },
        listens="before-tool",
    ),
    "codex": Host(
        events={
            Subscription("PreToolUse", "Bash|apply_patch|Edit|Write"): "before-tool",
            Subscription("PostToolUse", "Bash|apply_patch|Edit|Write"): "after-tool",
            Subscription("UserPromptSubmit"): "prompt",
            Subscription("Stop"): "stop",
            Subscription("PreCompact"): "compaction",
            Subscription("SessionStart"): "session-start",
        },
        listens="before-tool",
        most_tokens=2000,  # It counts real tokens, and code has fewer than four characters to one.
    ),
    "gemini": Host(
        events={
            Subscription("BeforeTool", "write_file|replace|run_shell_command"): "before-tool",
            Subscription(
                "AfterTool", "read_file|read_many_files|write_file|replace|run_shell_command"
            ): "after-tool",
            Subscription("BeforeAgent"): "prompt",
            Subscription("AfterAgent"): "stop",
            Subscription("PreCompress"): "compaction",
            Subscription("SessionStart"): "session-start",
        },
        listens="after-tool",
        starts_after_compaction=False,
        feigns_compaction=True,
    ),
    "cursor": Host(
        events={
            Subscription("preToolUse", "Write|Shell"): "before-tool",
            Subscription("postToolUse", "Read|Write|Delete|Shell"): "after-tool",
            Subscription("beforeSubmitPrompt"): "prompt",
            Subscription("afterAgentResponse"): "stop",
            Subscription("preCompact"): "compaction",
            Subscription("sessionStart"): "session-start",
        },
        listens="after-tool",
        listens_at_prompt=False,
        starts_after_compaction=False,
    ),
}

SUBSCRIPTIONS = {name: list(host.events) for name, host in HOSTS.items()}


class Replacement(Struct):
    """Text that an edit swaps for other text. With no `old` text, `new` is appended."""

    old: str
    new: str
    everywhere: bool = False


class Touch(Struct):
    """What a tool call does to one file. Unless it writes or alters it, it reads it."""

    path: str
    """Absolute."""
    content: str | None = None
    """All that the file will hold."""
    replacements: list[Replacement] = []
    moved_from: str | None = None
    lines: tuple[int, int | None] | None = None
    """The first and last line that are read, from 1. A last of None is the end of the file."""
    alters: bool = False
    """Whether it changes or deletes the file, even if the call does not show how."""

    @property
    def writes(self) -> bool:
        return self.content is not None or bool(self.replacements)


class Event(Struct, kw_only=True):
    """One call of a hook, in the same form for every host."""

    kind: Kind
    name: str
    """As the host spells it."""
    cwd: str
    conversation: str | None = None
    subagent: str | None = None
    transcript: str | None = None
    call: str | None = None
    """The host's id for the tool call."""
    cause: str = ""
    """The host's word for why a session starts or is compacted."""
    is_resumed: bool = False
    """Whether a session starts with its earlier context."""
    files: list[Touch] = []
    words: str = ""
    """The person's prompt, or at a stop the agent's last message."""


class Reply(Struct, kw_only=True):
    """A hook's answer. It never allows a tool: that would skip the user's own prompt."""

    context: str = ""
    """For the model."""
    denial: str = ""
    """Why the tool may not run."""
    problem: str = ""
    """For the user."""


_Fields = dict[str, object]


def encode_reply(host: str, event_name: str, reply: Reply) -> bytes:
    """Encode a reply in the host's form, or as nothing if there is nothing to say."""
    fields = {name: value for name, value in _FORMS[host](event_name, reply).items() if value}
    return msgspec.json.encode(fields) + b"\n" if fields else b""


def _reply_to_claude_code(event_name: str, reply: Reply) -> _Fields:
    said: _Fields = {"additionalContext": reply.context} if reply.context else {}
    if reply.denial:
        said |= {"permissionDecision": "deny", "permissionDecisionReason": reply.denial}
    return {
        "hookSpecificOutput": said and {"hookEventName": event_name, **said},
        "systemMessage": reply.problem,
    }


def _reply_to_gemini(event_name: str, reply: Reply) -> _Fields:
    if reply.denial:
        return {"decision": "deny", "reason": reply.denial}
    return _reply_to_claude_code(event_name, reply)


def _reply_to_cursor(event_name: str, reply: Reply) -> _Fields:
    if reply.denial:
        return {"permission": "deny", "agent_message": reply.denial, "user_message": reply.denial}
    return {"additional_context": reply.context}


_FORMS: dict[str, Callable[[str, Reply], _Fields]] = {
    "claude-code": _reply_to_claude_code,
    "codex": _reply_to_claude_code,
    "gemini": _reply_to_gemini,
    "cursor": _reply_to_cursor,
}
