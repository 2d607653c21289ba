"""Describe the agent hosts, each as one row of `HOSTS`, and the one form that their events take."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

if TYPE_CHECKING:
    from lorepipe.shell import Command

Kind = Literal["before-tool", "after-tool", "compaction", "session-start", "prompt", "stop"]
MOST_FILES = 1000
"""How many of the files that a glob matches are looked up."""
_Fields = dict[str, object]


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
    host: str = ""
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
    script: str = ""
    """The shell command that the tool runs."""
    commands: list["Command"] = []
    """The same, parsed."""
    plan: str = ""
    """The plan that the tool puts up for approval."""
    words: str = ""
    """The person's prompt, or at a stop the agent's last message."""

    @property
    def changed_paths(self) -> list[str]:
        """The files that the tool call writes, moves or deletes."""
        changes = (touch for touch in self.files if touch.writes or touch.alters)
        return [path for touch in changes for path in (touch.path, touch.moved_from) if path]


class Reply(Struct, kw_only=True):
    """A hook's answer. It never allows a tool: that would skip the user's own prompt."""

    context: str = ""
    """For the model."""
    denial: str = ""
    """Why the tool may not run."""
    problem: str = ""
    """For the user."""

    def followed_by(self, other: "Reply") -> "Reply":
        """Join two answers to one event. A denied call may drop context, so that goes with it."""
        context = "\n".join(filter(None, [self.context, other.context]))
        if other.denial:
            return Reply(denial="\n".join(filter(None, [other.denial, context])))
        return Reply(context=context, problem=self.problem or other.problem)


class Subscription(Struct, frozen=True):
    """An event under the host's name for it. A `matcher` of None stands for every tool."""

    event: str
    matcher: str | None = None


class Settings(Struct, kw_only=True, frozen=True):
    """Where a host keeps its settings, and their shape. Paths start at the work tree's root."""

    programs: tuple[str, ...]
    folder: str
    user_folder: str | None = None
    """Its folder in the user's home, if that is not `folder`."""
    home_variable: str | None = None
    """The environment variable that moves that folder."""
    signs: tuple[str, ...] = ()
    """Other files that show that a project uses it."""
    hooks_file: str
    local_hooks_file: str | None = None
    """Settings that are by convention never committed."""
    user_hooks_file: str | None = None
    """Hooks for every project, from the folder in the user's home."""
    hook_layout: Literal["grouped", "flat", "bash", "plugin"] = "grouped"
    """Handlers in groups by matcher, in a flat list, with a `bash` key, or a whole file."""
    plugin: str | None = None
    """That whole file, which lies beside this module."""
    timeout: int = 10
    """In the host's own unit."""
    allows_comments: bool = False
    server_file: str
    server_key: str = "mcpServers"
    server_entry: Mapping[str, object] = msgspec.field(
        default_factory=lambda: {"command": "cl-mcp"}
    )
    next_step: str
    """What the user still has to do after `init`."""

    @property
    def hook_files(self) -> list[str]:
        return list(filter(None, [self.hooks_file, self.local_hooks_file]))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*self.hook_files, self.server_file]))

    @property
    def user_path(self) -> str:
        """The full path of the host's folder in the user's home."""
        chosen = os.environ.get(self.home_variable) if self.home_variable else None
        return chosen or os.path.join(os.path.expanduser("~"), self.user_folder or self.folder)


class Host(Struct, kw_only=True):
    """How one host calls its hooks, and when its model hears their answer."""

    name: str
    events: Mapping[Subscription, Kind]
    settings: Settings
    encode: Callable[[str, Reply], _Fields]
    """Turns the event's name and a reply into the host's JSON."""
    listens: Kind
    """The tool event at which context reaches the model."""
    listens_at_prompt: bool = True
    starts_after_compaction: bool = True
    """Whether a compaction, at which no host takes context, is followed by a session's start."""
    compaction_mark: bytes = b""
    """For a host that announces compactions which it then skips: a real one's trace in its log."""
    subagent_log: str = ""
    """Where a subagent's transcript lies, from the folder of the one that the event names."""
    disables_git_hooks: bool = False
    """Whether git runs no hooks in the agent's shell."""
    answers_always: tuple[str, ...] = ()
    """The events at which empty output may count as a refusal."""
    most_tokens: int = 2400
    """Claude Code cuts at 10,000 characters and Codex near 2,500 tokens."""

    def hears(self, event: Event) -> bool:
        """Whether records that are given at this event reach the model."""
        is_prompt = event.kind == "prompt" and self.listens_at_prompt
        return is_prompt or event.kind == self.listens

    def list_transcripts(self, event: Event) -> list[str]:
        """List the files in which the host logs the conversation, and the subagent if it is one."""
        if not event.transcript:
            return []
        paths = [os.path.join(event.cwd, event.transcript)]
        if event.subagent and self.subagent_log:
            name = self.subagent_log.format(
                conversation=event.conversation, subagent=event.subagent
            )
            paths.append(os.path.normpath(os.path.join(os.path.dirname(paths[0]), name)))
        return paths

    def name_of(self, kind: Kind) -> str:
        """Return the host's name for a kind of event."""
        return next(each.event for each in self.events if self.events[each] == kind)

    def sample_read(self, conversation: str, cwd: str, path: str) -> _Fields:
        """Build the payload of an event that gets the records of a file."""
        call = {"tool_name": "Read", "tool_input": {"file_path": path}}
        event = {"hook_event_name": self.name_of(self.listens), "session_id": conversation}
        return {**event, "cwd": cwd, **call}


def encode_reply(host: Host, event_name: str, reply: Reply) -> bytes:
    """Encode a reply in the host's form, or as nothing if there is nothing to say."""
    fields = {name: value for name, value in host.encode(event_name, reply).items() if value}
    is_due = fields or event_name in host.answers_always
    return msgspec.json.encode(fields) + b"\n" if is_due else b""


def _reply_to_copilot(event_name: str, reply: Reply) -> _Fields:
    if reply.denial:
        return {"permissionDecision": "deny", "permissionDecisionReason": reply.denial}
    return {"additionalContext": reply.context} if reply.context else {}


def _reply_to_claude_code(event_name: str, reply: Reply) -> _Fields:
    said = _reply_to_copilot(event_name, reply)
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


_CLAUDE_CODE_EVENTS: dict[Subscription, Kind] = {
    Subscription("UserPromptSubmit"): "prompt",
    Subscription("Stop"): "stop",
    Subscription("PreCompact"): "compaction",
    Subscription("SessionStart"): "session-start",
}
_CLAUDE_CODE_WRITERS = "Edit|MultiEdit|Write|NotebookEdit|Bash"
_GEMINI_TOOLS = "write_file|replace|run_shell_command|exit_plan_mode"
_QWEN_TOOLS = "write_file|edit|notebook_edit|run_shell_command|exit_plan_mode"

_ROWS = (
    Host(
        name="claude-code",
        subagent_log="{conversation}/subagents/agent-{subagent}.jsonl",
        events={
            Subscription("PreToolUse", f"Read|{_CLAUDE_CODE_WRITERS}|ExitPlanMode"): "before-tool",
            Subscription("PostToolUse", _CLAUDE_CODE_WRITERS): "after-tool",
            Subscription("PostToolUseFailure", "Bash"): "after-tool",
            **_CLAUDE_CODE_EVENTS,
        },
        encode=_reply_to_claude_code,
        listens="before-tool",
        settings=Settings(
            programs=("claude",),
            folder=".claude",
            home_variable="CLAUDE_CONFIG_DIR",
            signs=("CLAUDE.md",),
            hooks_file=".claude/settings.json",
            user_hooks_file="settings.json",
            local_hooks_file=".claude/settings.local.json",
            server_file=".mcp.json",
            next_step="start a new Claude Code session, and approve the commitlore MCP server",
        ),
    ),
    Host(
        name="codex",
        events={
            Subscription("PreToolUse", "Bash|apply_patch|Edit|Write"): "before-tool",
            Subscription("PostToolUse", "Bash|apply_patch|Edit|Write"): "after-tool",
            **_CLAUDE_CODE_EVENTS,
        },
        encode=_reply_to_claude_code,
        listens="before-tool",
        most_tokens=2000,  # It counts real tokens, and code has fewer than four characters to one.
        settings=Settings(
            programs=("codex",),
            folder=".codex",
            home_variable="CODEX_HOME",
            hooks_file=".codex/hooks.json",
            user_hooks_file="hooks.json",
            server_file=".codex/config.toml",
            server_key="mcp_servers",
            next_step="in Codex, trust this project, then the hook in /hooks, or it is skipped",
        ),
    ),
    Host(
        name="gemini",
        events={
            Subscription("BeforeTool", _GEMINI_TOOLS): "before-tool",
            Subscription("AfterTool", f"read_file|read_many_files|{_GEMINI_TOOLS}"): "after-tool",
            Subscription("BeforeAgent"): "prompt",
            Subscription("AfterAgent"): "stop",
            Subscription("PreCompress"): "compaction",
            Subscription("SessionStart"): "session-start",
        },
        encode=_reply_to_gemini,
        listens="after-tool",
        starts_after_compaction=False,
        compaction_mark=b'{"text":"Got it. Thanks for the additional context!"}',
        subagent_log="{conversation}/{subagent}",
        disables_git_hooks=True,
        settings=Settings(
            programs=("gemini",),
            folder=".gemini",
            signs=("GEMINI.md",),
            hooks_file=".gemini/settings.json",
            user_hooks_file="settings.json",
            timeout=10_000,
            allows_comments=True,
            server_file=".gemini/settings.json",
            next_step="start a new Gemini CLI session, and trust this folder if it asks",
        ),
    ),
    Host(
        name="cursor",
        events={
            Subscription("preToolUse", "Write|Shell"): "before-tool",
            Subscription("postToolUse", "Read|Write|Delete|Shell"): "after-tool",
            Subscription("beforeSubmitPrompt"): "prompt",
            Subscription("afterAgentResponse"): "stop",
            Subscription("preCompact"): "compaction",
            Subscription("sessionStart"): "session-start",
        },
        encode=_reply_to_cursor,
        listens="after-tool",
        listens_at_prompt=False,
        starts_after_compaction=False,
        answers_always=("preToolUse",),
        settings=Settings(
            programs=("cursor", "cursor-agent"),
            folder=".cursor",
            signs=(".cursorrules",),
            hooks_file=".cursor/hooks.json",
            user_hooks_file="hooks.json",
            hook_layout="flat",
            allows_comments=True,
            server_file=".cursor/mcp.json",
            # Cursor need not start a server in the project.
            server_entry={
                "command": "cl-mcp",
                "type": "stdio",
                "args": ["-C", "${workspaceFolder}"],
            },
            next_step="in Cursor's settings, turn on the commitlore MCP server",
        ),
    ),
    Host(
        name="opencode",
        events={
            Subscription("tool.execute.before"): "before-tool",
            Subscription("tool.execute.after"): "after-tool",
            Subscription("chat.message"): "prompt",
            Subscription("session.idle"): "stop",
            Subscription("session.compacted"): "compaction",
            Subscription("session.created"): "session-start",
        },
        encode=_reply_to_claude_code,
        listens="after-tool",
        starts_after_compaction=False,
        settings=Settings(
            programs=("opencode",),
            folder=".opencode",
            user_folder=".config/opencode",
            signs=("opencode.json", "opencode.jsonc"),
            hooks_file=".opencode/plugins/lorepipe.js",
            user_hooks_file="plugins/lorepipe.js",
            hook_layout="plugin",
            plugin="opencode.js",
            allows_comments=True,
            server_file="opencode.json",
            server_key="mcp",
            server_entry={"type": "local", "command": ["cl-mcp"]},
            next_step="start a new OpenCode session",
        ),
    ),
    Host(
        name="copilot",
        events={
            Subscription("preToolUse"): "before-tool",
            Subscription("postToolUse"): "after-tool",
            Subscription("userPromptSubmitted"): "prompt",
            Subscription("agentStop"): "stop",
            Subscription("preCompact"): "compaction",
            Subscription("sessionStart"): "session-start",
        },
        encode=_reply_to_copilot,
        listens="before-tool",
        starts_after_compaction=False,
        settings=Settings(
            programs=("copilot",),
            folder=".copilot",
            home_variable="COPILOT_HOME",
            signs=(".github/copilot-instructions.md",),
            hooks_file=".github/hooks/lorepipe.json",
            user_hooks_file="hooks/lorepipe.json",
            hook_layout="bash",
            server_file=".mcp.json",
            next_step="start a new Copilot CLI session, and trust this folder if it asks",
        ),
    ),
    Host(
        name="qwen",
        subagent_log="../subagents/{conversation}/agent-{subagent}.jsonl",
        events={
            Subscription("PreToolUse", _QWEN_TOOLS): "before-tool",
            Subscription("PostToolUse", f"read_file|read_many_files|{_QWEN_TOOLS}"): "after-tool",
            Subscription("PostToolUseFailure", "run_shell_command"): "after-tool",
            **_CLAUDE_CODE_EVENTS,
        },
        encode=_reply_to_claude_code,
        listens="after-tool",
        starts_after_compaction=False,
        settings=Settings(
            programs=("qwen",),
            folder=".qwen",
            signs=("QWEN.md",),
            hooks_file=".qwen/settings.json",
            user_hooks_file="settings.json",
            timeout=10_000,
            allows_comments=True,
            server_file=".qwen/settings.json",
            next_step="start a new Qwen Code session, and trust this folder if it asks",
        ),
    ),
)
HOSTS = {host.name: host for host in _ROWS}
