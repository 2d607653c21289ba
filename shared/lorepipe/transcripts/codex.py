"""Read Codex's rollouts."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from lorepipe.transcripts.source import Row, Rows, parse
from lorepipe.transcripts.turns import (
    Recent,
    Turn,
    as_dict,
    iter_texts,
    make_action,
    make_result,
    split_prompt,
    text_of,
)

_ROW_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_SHELLS = ("exec_command", "shell", "shell_command", "container.exec")
_UNSPOKEN = (
    *("session_meta", "turn_context", "world_state", "token_usage_record", "compacted"),
    *("message", "additional_tools", "web_search_call", "tool_search_call", "compaction"),
)
# Items whose words are in other rows too.
_REPEATED_ITEMS = (
    *("UserMessage", "AgentMessage", "Reasoning", "HookPrompt", "McpToolCall", "DynamicToolCall"),
    *("CollabAgentToolCall", "WebSearch", "ImageGeneration", "ContextCompaction"),
)
_STRING = r"""(?:"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|`(?:[^`\\$]++|\\.|\$(?!\{))*+`)"""
_SCRIPT_CALL = r"\btools\.(?:exec_command|shell_command|shell|apply_patch)\b"
_SCRIPT_COMMAND = rf"""(?s)\b(?:cmd|command)["']?\s*+:\s*+({_STRING})\s*+[,}}]"""
_SCRIPT_PATCH = rf"(?s)(?=.\s{{0,4}}\*\*\* Begin Patch){_STRING}"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_HOST_OPENINGS = ("# AGENTS.md instructions", "<image", "</image>", "Warning: apply_patch was")
_REQUEST = "## My request for Codex:"
_EXITED = re.compile(r"(?m)^(?:Process exited with code|Exit code:) (-?\d+)$")
_RUNNING = re.compile(r"(?m)^Process running with session ID (\d+)$")


def recognises(row: Row) -> bool:
    """Whether a row is in this format. The earliest rollouts have bare items, with no `payload`."""
    is_bare = "record_type" in row or (row.get("type") == "message" and "role" in row)
    return is_bare or row.get("type") in _ROW_TYPES


def read(rows: Rows) -> Iterator[Turn]:
    """Yield a rollout's turns."""
    rollout = _Rollout(rows)
    for line, row in rows:
        yield from rollout.turns(line, row)


class _Rollout:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._commands: Recent[str | None] = Recent()
        self._called: Recent[bool] = Recent()
        self._running: Recent[str | None] = Recent()
        self._last_said: tuple[bool, str] | None = None
        self._is_subagent = False
        self._scripts: Recent[str] = Recent()
        """The JavaScript of each `exec` call that has no output yet."""
        self._has_items = False
        """Whether the rollout itself lists the commands and edits of a script."""

    def turns(self, line: int, row: Row) -> Iterator[Turn]:
        item = as_dict(row.get("payload", row))
        is_event = row.get("type") == "event_msg"
        for turn in self._event(line, item) if is_event else self._item(line, row, item):
            if turn.kind == "speech" and turn.text:
                # What is said is usually written twice: as an item, and as an event.
                is_repeat = self._last_said == (not is_event, turn.text.strip())
                self._last_said = None if is_repeat else (is_event, turn.text.strip())
                if is_repeat:
                    continue
            yield turn

    def _event(self, line: int, event: Row) -> Iterator[Turn]:
        match event:
            case {"type": "user_message", "message": str(text)}:
                yield from self._prompt(line, text)
            case {"type": "agent_message", "message": str(text)}:
                yield Turn(speaker="agent", text=text, line=line)
            case {"type": "item_completed", "item": dict(item)}:
                yield from self._completed(line, item)
            case {"type": "exec_command_end", "exit_code": int(code), "process_id": process}:
                if command := self._running.get(process):
                    yield make_result(
                        line, text_of(event.get("aggregated_output")), command, code == 0
                    )

    def _completed(self, line: int, item: Row) -> Iterator[Turn]:
        """Read what a script did. A call that the model made itself has rows of its own."""
        if self._called.get(item.get("id")):
            return
        match item:
            case {"type": "CommandExecution", "command": words}:
                self._has_items, code = True, item.get("exit_code")
                command = _command_line(words)
                yield (turn := make_action(line, command, command=command))
                output = text_of(item.get("aggregated_output"))
                yield make_result(line, output, turn.command, None if code is None else code == 0)
            case {"type": "FileChange", "changes": dict(changes)}:
                self._has_items = True
                moved = [as_dict(change).get("move_path") for change in changes.values()]
                paths = [path for path in [*changes, *moved] if isinstance(path, str)]
                is_applied = item.get("status", "completed") == "completed"
                yield replace(make_action(line, changes), edited=paths if is_applied else [])
            case {"type": "Plan", "text": str(text)}:
                yield Turn(speaker="agent", text=text, line=line)
            case _ if item.get("type") not in _REPEATED_ITEMS:
                self._rows.skip(line, item)

    def _script(self, line: int, script: str, output: object) -> Iterator[Turn]:
        """Read a script's commands and patches from its source, in a rollout that lists none."""
        commands = list(map(_unquote, re.findall(_SCRIPT_COMMAND, script)))
        patches = list(map(_unquote, re.findall(_SCRIPT_PATCH, script)))
        if len(commands) + len(patches) < len(re.findall(_SCRIPT_CALL, script)):
            self._rows.lose("unknown-row", line)
        yield from (make_action(line, patch) for patch in patches)
        printed = [as_dict(_unwrap(text)) for text in iter_texts(output)]
        exits = [each for each in printed if isinstance(each.get("exit_code"), int)]
        # Unless each command printed its own result, there is no telling whose one is.
        outcomes = exits if len(exits) == len(commands) else [{}] * len(commands)
        for command, outcome in zip(commands, outcomes, strict=True):
            yield (turn := make_action(line, command, command=command))
            succeeded = outcome["exit_code"] == 0 if outcome else None
            yield make_result(line, text_of(outcome.get("output")), turn.command, succeeded)

    def _item(self, line: int, row: Row, item: Row) -> Iterator[Turn]:
        match item:
            case {"type": "message", "role": "user", "content": content}:
                for text in iter_texts(content):
                    yield from self._prompt(line, text)
            case {"type": "message", "role": "assistant", "content": content}:
                yield Turn(speaker="agent", text=text_of(content), line=line)
            case {"type": "reasoning"}:
                text = "\n".join(
                    [*iter_texts(item.get("summary")), *iter_texts(item.get("content"))]
                )
                yield Turn(speaker="agent", kind="thinking", text=text, line=line)
            case {"type": "custom_tool_call", "name": "exec", "input": str(script)}:
                self._scripts.put(item.get("call_id"), script)
                yield Turn(speaker="agent", kind="action", text=script, line=line)
            case {"type": "agent_message"}:
                yield make_action(line, text_of(item.get("content")))  # From one agent to another.
            case {"type": "function_call" | "custom_tool_call" | "local_shell_call"}:
                yield self._call(line, item)
            case {"type": str(kind), "output": output} if kind.endswith("_output"):
                if (source := self._scripts.take(item.get("call_id"))) and not self._has_items:
                    yield from self._script(line, source, output)
                yield self._result(line, output, self._commands.take(item.get("call_id")))
            case _:
                yield from self._bookkeeping(line, row, item)

    def _bookkeeping(self, line: int, row: Row, item: Row) -> Iterator[Turn]:
        match item:
            case {"message": str(text)} if row.get("type") == "compacted":
                yield Turn(speaker="agent", kind="summary", text=text, line=line)
            case {"source": {"subagent": _}} if row.get("type") == "session_meta":
                self._is_subagent = True
            case _ if item.get("type", row.get("type")) not in _UNSPOKEN:
                self._rows.skip(line, item)

    def _prompt(self, line: int, text: str) -> Iterator[Turn]:
        if self._is_subagent:
            yield make_action(line, text)
            return
        if _REQUEST in text and text.lstrip().startswith("#"):
            context, _, text = text.rpartition(_REQUEST)
            yield make_result(line, context)
        yield from split_prompt(line, text, _HOST_OPENINGS)

    def _call(self, line: int, item: Row) -> Turn:
        given = _unwrap(item.get("arguments") or item.get("input") or item.get("action"))
        fields, command = as_dict(given), None
        if item.get("name") in _SHELLS or item["type"] == "local_shell_call":
            command = _command_line(fields.get("cmd") or fields.get("command"))
        turn = make_action(line, given, command=command)
        # A slow command is polled by later calls, and one of those gets its exit code.
        polled = self._running.get(fields.get("session_id"))
        self._called.put(item.get("call_id"), True)
        self._commands.put(item.get("call_id"), turn.command or polled)
        return turn

    def _result(self, line: int, output: object, command: str | None) -> Turn:
        match _unwrap(output):
            case {"output": str(text), "metadata": {"exit_code": int(code)}}:
                return make_result(line, text, command, code == 0)
            case {"content": str(text)}:
                pass
            case _:
                text = text_of(output)
        header = text[:512].partition("Output:")[0]
        if running := _RUNNING.search(header):
            self._running.put(running[1], command)
        exited = _EXITED.search(header)
        return make_result(line, text, command, exited[1] == "0" if exited else None)


def _unwrap(value: object) -> object:
    """Decode arguments or output that are JSON within a string."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            return parse(value.encode())
    return value


def _unquote(literal: str) -> str:
    """Return the value of a JavaScript string."""
    with suppress(ValueError):
        return str(parse(literal.encode(errors="replace")))
    return re.sub(r"(?s)\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), literal[1:-1])


def _command_line(command: object) -> object:
    match command:
        case [_, "-c" | "-lc" | "-Command", script]:
            return script
        case list(words):
            return shlex.join(map(str, words))
    return command
