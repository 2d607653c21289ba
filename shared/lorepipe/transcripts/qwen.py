"""Read Qwen Code's chats: rows like Claude Code's, which hold parts like Gemini's."""

from collections.abc import Iterator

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
)


def recognises(row: Row) -> bool:
    """Whether a row is in this format."""
    return "parts" in as_dict(row.get("message")) or "systemPayload" in row


def read(rows: Rows) -> Iterator[Turn]:
    """Yield a chat's turns."""
    commands: Recent[str | None] = Recent()
    for line, row in rows:
        if row.get("type") not in ("user", "assistant", "tool_result", "system"):
            rows.skip(line, row)
            continue
        for part in as_list(as_dict(row.get("message")).get("parts")):
            match part:
                case {"functionCall": dict(call)}:
                    yield (turn := _read_call(line, call))
                    commands.put(call.get("id"), turn.command)
                case {"functionResponse": dict(response)}:
                    yield _read_result(line, row, response, commands.take(response.get("id")))
                case {"text": str(text), "thought": True}:
                    yield Turn(speaker="agent", kind="thinking", text=text, line=line)
                case {"text": str(text)}:
                    yield from _read_text(line, row, text)
                case _:
                    rows.skip(line, part)


def _read_text(line: int, row: Row, text: str) -> Iterator[Turn]:
    if row["type"] == "assistant":
        yield Turn(speaker="agent", text=text, line=line)
    elif row.get("isSidechain"):
        yield make_action(line, text)  # The agent's brief to a subagent.
    elif row["type"] == "user" and row.get("provenance", "real_user") == "real_user":
        yield from split_prompt(line, text)
    else:
        yield make_result(line, text)


def _read_call(line: int, call: Row) -> Turn:
    tool, given = call.get("name"), as_dict(call.get("args"))
    command = given.get("command") if tool == "run_shell_command" else None
    path = given.get("file_path") if tool in ("write_file", "edit") else None
    return make_action(line, given, command=command, path=path)


def _read_result(line: int, row: Row, response: Row, command: str | None) -> Turn:
    given = as_dict(response.get("response"))
    code = as_dict(as_dict(row.get("toolCallResult")).get("resultDisplay")).get("exitCode")
    succeeded = False if "error" in given else None if command and code is None else not code
    return make_result(line, strings_in(given), command, succeeded)
