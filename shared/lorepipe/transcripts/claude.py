"""Read Claude Code's sessions, and other logs of messages with a role and content blocks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from lorepipe.transcripts.source import Row, Rows
from lorepipe.transcripts.turns import (
    Recent,
    Turn,
    as_dict,
    as_list,
    make_action,
    make_result,
    split_prompt,
    strings_in,
    text_of,
)

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "last-prompt", "progress")
_UNSPOKEN = (*_BOOKKEEPING, "system", "attachment", "result", "session", "call-started")
_HOST_OPENINGS = (
    "[Request interrupted by user",
    "Operation stopped by hook",
    "Stop hook feedback:",
    "Caveat: The messages below were generated",
)
_SUMMARY = "This session is being continued from a previous conversation"
_PLAN = "Implement the following plan:"
_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_ANSWER = r'(?s)"="(.*?)(?:"(?:, "|\. |\.?\Z)|\Z)'
_WRITERS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


class _Call(NamedTuple):
    tool: str = ""
    command: str | None = None
    in_background: bool = False


def recognises(row: Row) -> bool:
    """Whether a row is in this format."""
    match row:
        case {"message": {"content": _}} | {"role": str(), "content": _} | {"parentUuid": _}:
            return True
        case {"type": "user" | "assistant", "message": str()}:
            return True
    return row.get("type") in _BOOKKEEPING


def read(rows: Rows) -> Iterator[Turn]:
    """Yield a session's turns."""
    session = Session(rows)
    for line, row in rows:
        yield from session.turns(line, row)


class Session:
    """Turns rows into turns, and remembers each tool call until its result comes."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._calls: Recent[_Call] = Recent()
        self._queued: Recent[bool] = Recent()

    def turns(self, line: int, row: Row) -> Iterator[Turn]:
        match row:
            case {"type": "queue-operation", "operation": "enqueue", "content": content}:
                # Input sent mid-turn may come again as a message, or survive only here.
                text = text_of(content)
                if not text.lstrip().startswith(("{", "<")):
                    self._queued.put(hash(text), True)
                    yield from split_prompt(line, text, _HOST_OPENINGS)
            case {
                "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": text}
            }:
                yield from self._prompt(line, text_of(text), row)
            case {"attachment": {"type": "queued_command" | "hook_additional_context"} as added}:
                yield make_result(line, text_of(added.get("prompt") or added.get("content")))
            case {"type": "progress", "data": {"message": {"message": dict()} as nested}}:
                yield from self._message(line, nested | {"isSidechain": True})
            case {"type": str(kind)} if kind in _UNSPOKEN or kind.startswith("api-request"):
                pass  # An `api-request-blob` repeats a message, even a subagent's, as the user's.
            case {"type": str(kind)} if kind not in ("user", "assistant", "message"):
                self._rows.skip(line, row)
            case _:
                yield from self._message(line, row)

    def _message(self, line: int, row: Row) -> Iterator[Turn]:
        message = as_dict(row.get("message")) or row
        role = row.get("type") if row.get("type") in ("user", "assistant") else None
        role = role or message.get("role") or row.get("role")
        if role not in ("user", "assistant", "tool"):
            self._rows.skip(line, None if role in ("system", "developer") else row)
            return
        self._rows.skip(line, {"tool_calls": message.get("tool_calls")})
        for block in as_list(message.get("content", row.get("message"))):
            match block:
                case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use"}:
                    yield self._call(line, block)
                case {"type": "tool_result"}:
                    yield from self._result(line, block, as_dict(row.get("toolUseResult")))
                case {"type": str(kind), "content": content} if kind.endswith("_tool_result"):
                    yield make_result(line, strings_in(content))
                case {"thinking": str(text)}:
                    yield Turn(speaker="agent", kind="thinking", text=text, line=line)
                case str(text) | {"text": str(text)}:
                    yield from self._text(line, text, role, row)
                case _:
                    self._rows.skip(line, block)

    def _text(self, line: int, text: str, role: str, row: Row) -> Iterator[Turn]:
        if role == "user":
            yield from self._prompt(line, text, row)
        elif role == "tool" or as_dict(row.get("message")).get("model") == "<synthetic>":
            yield make_result(line, text)
        else:
            yield Turn(speaker="agent", text=text, line=line)

    def _prompt(self, line: int, text: str, row: Row) -> Iterator[Turn]:
        if row.get("isCompactSummary") or text.startswith(_SUMMARY):
            yield Turn(speaker="agent", kind="summary", text=text, line=line)
        elif row.get("isMeta") or as_dict(row.get("origin")).get("kind", "human") != "human":
            yield make_result(line, text)
        elif row.get("isSidechain"):
            yield make_action(line, text)  # The agent's brief to a subagent.
        elif row.get("planContent") or text.startswith(_PLAN):
            yield Turn(speaker="agent", text=text, line=line)
        elif not self._queued.take(hash(text)):
            yield from split_prompt(line, text, _HOST_OPENINGS)

    def _call(self, line: int, block: Row) -> Turn:
        tool, given = str(block.get("name")), as_dict(block.get("input"))
        command = given.get("command") if tool in ("Bash", "PowerShell") else None
        path = (given.get("file_path") or given.get("notebook_path")) if tool in _WRITERS else None
        turn = make_action(line, given, command=command, path=path)
        in_background = bool(given.get("run_in_background"))
        self._calls.put(block.get("id"), _Call(tool, turn.command, in_background))
        return replace(turn, kind="speech") if tool == "ExitPlanMode" else turn

    def _result(self, line: int, block: Row, details: Row) -> Iterator[Turn]:
        call = self._calls.take(block.get("tool_use_id")) or _Call()
        text = text_of(block.get("content"))
        has_failed = bool(block.get("is_error") or details.get("interrupted"))
        words = ""
        # A file or a page may hold the same phrase, so only the host's own refusal counts.
        if has_failed and text.startswith(_REFUSALS) and not call.tool.startswith("mcp__"):
            text, _, words = text.partition("the user said:\n")
        elif call.tool == "AskUserQuestion":
            words = strings_in(details.get("answers") or re.findall(_ANSWER, text))
        is_unknown = (
            call.in_background
            or details.get("backgroundTaskId")
            or details.get("returnCodeInterpretation")
            or text.startswith("Command running in background")
        )
        yield make_result(
            line, text, call.command, False if has_failed else None if is_unknown else True
        )
        yield from split_prompt(line, words)
