"""Read Copilot CLI's logs of events."""

from collections.abc import Iterator

from lorepipe.transcripts.source import Row, Rows
from lorepipe.transcripts.turns import (
    Recent,
    Turn,
    as_dict,
    make_action,
    make_result,
    split_prompt,
    strings_in,
    text_of,
)

_WRITERS = ("create", "edit", "str_replace", "str_replace_editor")
_BOOKKEEPING = ("session.", "hook.", "system.", "subagent.", "skill.", "permission.", "model.")


def recognises(row: Row) -> bool:
    """Whether a row is in this format."""
    kind = row.get("type")
    return isinstance(kind, str) and "." in kind and isinstance(row.get("data"), dict)


def read(rows: Rows) -> Iterator[Turn]:
    """Yield a session's turns."""
    commands: Recent[str | None] = Recent()
    for line, row in rows:
        data = as_dict(row.get("data"))
        match str(row.get("type")):
            case "user.message":
                yield from _read_prompt(line, data, is_brief="agentId" in row)
            case "assistant.message":
                thinking = text_of(data.get("reasoningText"))
                yield Turn(speaker="agent", kind="thinking", text=thinking, line=line)
                yield Turn(speaker="agent", text=text_of(data.get("content")), line=line)
            case "assistant.reasoning":
                thinking = text_of(data.get("content"))
                yield Turn(speaker="agent", kind="thinking", text=thinking, line=line)
            case "tool.execution_start":
                yield (turn := _read_call(line, data))
                commands.put(data.get("toolCallId"), turn.command)
            case "tool.execution_complete":
                yield _read_result(line, data, commands.take(data.get("toolCallId")))
            case "session.compaction_complete":
                summary = text_of(data.get("summaryContent"))
                yield Turn(speaker="agent", kind="summary", text=summary, line=line)
            case kind if not kind.startswith(_BOOKKEEPING):
                rows.skip(line, row)


def _read_prompt(line: int, message: Row, *, is_brief: bool) -> Iterator[Turn]:
    text = text_of(message.get("content"))
    if is_brief:
        yield make_action(line, text)
    elif message.get("source", "user") != "user":
        yield make_result(line, text)
    else:
        yield from split_prompt(line, text)


def _read_call(line: int, call: Row) -> Turn:
    tool, given = call.get("toolName"), as_dict(call.get("arguments"))
    command = given.get("command") if tool in ("bash", "powershell") else None
    path = given.get("path") if tool in _WRITERS and given.get("command") != "view" else None
    return make_action(line, call.get("arguments"), command=command, path=path)


def _read_result(line: int, outcome: Row, command: str | None) -> Turn:
    text = text_of(as_dict(outcome.get("result")).get("content")) or strings_in(
        outcome.get("error")
    )
    # `success` is the tool's: a shell that ran a failing command has it too.
    code = as_dict(outcome.get("shellExecution")).get("exitCode")
    if not outcome.get("success"):
        return make_result(line, text, command, False)
    return make_result(line, text, command, None if command and code is None else not code)
