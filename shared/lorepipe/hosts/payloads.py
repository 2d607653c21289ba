"""Decode a host's JSON as an event, with what its tool call reads, writes, runs or proposes."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from lorepipe.errors import LorepipeError
from lorepipe.files import find_work_tree, read_if_present
from lorepipe.hosts.events import HOSTS, Event, Kind, Replacement, Touch
from lorepipe.text import decode_document

# Other hosts' names for the fields of a payload, and for the arguments of a tool.
_PAYLOAD_NAMES = {
    "session_id": "sessionId",
    "agent_id": "subagent_id agentId",
    "parent_agent_id": "parentAgentId",
    "transcript_path": "transcriptPath",
    "tool_name": "toolName",
    "tool_input": "toolArgs",
    "last_assistant_message": "prompt_response text",
}
_ARGUMENT_NAMES = {
    "file_path": "path absolute_path notebook_path filePath",
    "content": "contents file_text",
    "old_string": "old_str oldString",
    "new_string": "new_str newString",
    "replace_all": "allow_multiple replaceAll",
    "command": "input patchText cmd",
    "workdir": "dir_path directory working_directory",
    "plan": "summary",
    "plan_path": "planFilePath",
}
# Copilot CLI does not name its events. Each is known by the first of these fields that it has.
_TELLTALES: dict[str, Kind] = {
    "toolResult": "after-tool",
    "toolName": "before-tool",
    "stopReason": "stop",
    "trigger": "compaction",
    "source": "session-start",
    "prompt": "prompt",
}
_SHELL_TOOLS = ("Bash", "bash", "Shell", "shell", "exec_command", "run_shell_command")
_PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode")
_KEEPS_CONTEXT = ("resume", "fork")
_LOG_TAIL = 1 << 16


class _Payload(Struct):
    """The fields of every host's events, under Claude Code's names."""

    hook_event_name: str | None = None
    session_id: str | None = None
    conversation_id: str | None = None
    agent_id: str | None = None
    parent_agent_id: str | None = None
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


class _Edit(Struct):
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool | None = None


class _Input(_Edit):
    """The arguments of every host's tools."""

    file_path: str | None = None
    paths: list[str] | None = None
    include: list[str] | None = None
    offset: Any = None
    limit: Any = None
    start_line: Any = None
    end_line: Any = None
    view_range: Any = None
    content: str | None = None
    edits: list[_Edit] | None = None
    cell_id: str | None = None
    new_source: str | None = None
    edit_mode: str | None = None
    command: str | list[str] | None = None
    workdir: str | None = None
    plan: str | None = None
    plan_path: str | None = None
    plan_filename: str | None = None

    def file(self, cwd: str) -> str:
        if not self.file_path:
            raise msgspec.ValidationError("its tool_input has no file_path")
        return _resolve(self.file_path, cwd)


class _Cell(Struct):
    id: str | None = None
    source: str | list[str] = ""


class _Notebook(Struct):
    cells: list[_Cell] = []


def read_event(host: str, raw: bytes) -> Event | None:
    """Decode an event, or return None for one that we do not subscribe to."""
    try:
        return _build_event(host, _decode(decode_document(raw)))
    except (msgspec.DecodeError, RecursionError) as error:
        raise LorepipeError(f"stdin is not the JSON of a {host} hook event: {error}") from None


def _decode(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError as error:
        # JavaScript writes half of a surrogate pair wherever it cuts an emoji in two.
        import json

        try:
            repaired = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        except ValueError:
            raise error from None
        return msgspec.json.decode(repaired, type=dict[str, Any])


def _rename(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return fields | {
        ours: fields[theirs]
        for ours, others in names.items()
        for theirs in others.split()
        if fields.get(theirs) is not None and fields.get(ours) is None
    }


def _build_event(host: str, fields: dict[str, Any]) -> Event | None:
    payload = msgspec.convert(_rename(fields, _PAYLOAD_NAMES), _Payload)
    name = payload.hook_event_name or _infer_name(host, fields)
    if not (kind := {each.event: kind for each, kind in HOSTS[host].events.items()}.get(name)):
        return None
    folder = payload.cwd or next(iter(payload.workspace_roots or ()), os.curdir)
    words = {"prompt": payload.prompt, "stop": payload.last_assistant_message}.get(kind)
    # Copilot CLI gives a subagent a session of its own.
    conversation = payload.conversation_id or payload.parent_agent_id or payload.session_id
    event = Event(
        kind=kind,
        name=name,
        cwd=os.path.abspath(_resolve(folder, "")),
        host=host,
        conversation=conversation or payload.transcript_path,
        subagent=payload.agent_id,
        transcript=payload.transcript_path,
        call=payload.tool_use_id,
        cause=str(payload.source or payload.trigger or ""),
        is_resumed=payload.source in _KEEPS_CONTEXT,
        words=words.strip() if isinstance(words, str) else "",
    )
    _read_call(event, payload.tool_name or "", payload.tool_input)
    if host == "gemini" and payload.tool_name:
        event.subagent = event.subagent or _find_gemini_subagent(event, payload.tool_input)
    is_borrowed = host == "claude-code" and "COPILOT_CLI" in os.environ and "timestamp" in fields
    if is_borrowed and _is_copilot_wired(event.cwd):
        return None
    if is_borrowed or host == "copilot":
        event.host, event.transcript = "copilot", event.transcript or _find_copilot_log(event)
    return event


def _infer_name(host: str, fields: dict[str, Any]) -> str:
    if fields.get("tool_name"):
        return HOSTS[host].name_of(HOSTS[host].listens)
    if host == "copilot" and (field := next(filter(fields.__contains__, _TELLTALES), None)):
        return HOSTS[host].name_of(_TELLTALES[field])
    raise msgspec.DecodeError("it has no hook_event_name")


def _resolve(name: str, folder: str) -> str:
    # Cursor writes a Windows path as it would be in a URL: `/c:/work`.
    if os.name == "nt" and re.match(r"/[A-Za-z]:", name):
        name = name[1:]
    return os.path.join(folder, os.path.expanduser(name))


def _is_copilot_wired(cwd: str) -> bool:
    """Whether Copilot CLI, which also runs Claude Code's hooks, has ours under its own name."""
    tree = find_work_tree(os.path.realpath(cwd))
    wiring = HOSTS["copilot"].settings.hooks_file
    return bool(tree and os.path.exists(os.path.join(tree.root, wiring)))


def _find_copilot_log(event: Event) -> str | None:
    """Find the transcript, which Copilot CLI names only when a turn ends."""
    folder = os.path.join(HOSTS["copilot"].settings.user_path, "session-state")
    path = os.path.join(folder, event.conversation or "", "events.jsonl")
    return path if os.path.isfile(path) else None


def _find_gemini_subagent(event: Event, arguments: object) -> str | None:
    """Find the subagent that made a tool call, which Gemini CLI reports as its parent's.

    A call is logged before it runs, and a parent that waits for its subagents logs nothing.
    """
    if not (event.transcript and event.conversation):
        return None
    with suppress(OSError, ValueError):
        folder = os.path.join(os.path.dirname(event.transcript), event.conversation)
        since = os.stat(event.transcript).st_mtime_ns
        logs = sorted((-log.stat().st_mtime_ns, log.path) for log in os.scandir(folder))
        busy = [path for moment, path in logs if -moment > since]
        call = msgspec.json.encode(arguments)
        caller = next((path for path in busy if call in _read_last_call(path)), "".join(busy[:1]))
        return os.path.basename(caller) or None
    return None


def _read_last_call(path: str) -> bytes:
    with open(path, "rb") as log:
        log.seek(max(os.path.getsize(path) - _LOG_TAIL, 0))
        return log.read().rpartition(b'"toolCalls"')[2]


def _read_call(event: Event, tool: str, given: Any) -> None:
    """Fill in what a tool call does."""
    if tool not in (*_READERS, *_SHELL_TOOLS, *_PLAN_TOOLS):
        return
    if isinstance(given, str):
        given = msgspec.json.decode(given) if given.startswith("{") else {"command": given}
    fields = _rename(msgspec.convert(given, dict[str, Any]), _ARGUMENT_NAMES)
    call = msgspec.convert(fields, _Input, strict=False)
    if tool in _SHELL_TOOLS:
        _read_script(event, call)
    elif tool in _PLAN_TOOLS:
        event.plan = (call.plan or _read_plan_file(event, call)).strip()
    else:
        event.files = _READERS[tool](call, event.cwd)
    event.files = [touch for touch in event.files if "\0" not in touch.path]


def _read_script(event: Event, call: _Input) -> None:
    from lorepipe.hosts.shell_files import files_of_commands
    from lorepipe.shell import commands_run_by

    script = call.command or ""
    if not isinstance(script, str):
        from shlex import join

        script = join(script)
    folder = _resolve(call.workdir, event.cwd) if call.workdir else event.cwd
    event.script, event.commands = script, list(commands_run_by(script, folder))
    event.files = files_of_commands(event.commands)


def _read_plan_file(event: Event, call: _Input) -> str:
    path = _resolve(call.plan_path or "", event.cwd)
    if call.plan_filename and event.transcript:
        # Gemini CLI keeps a session's plans beside the folder of its chats.
        project = os.path.dirname(os.path.dirname(event.transcript))
        path = os.path.join(project, event.conversation or "", "plans", call.plan_filename)
    return decode_document(read_if_present(path) or b"") if os.path.isfile(path) else ""


def _read(call: _Input, cwd: str) -> list[Touch]:
    first, last = call.start_line or call.offset or 1, call.end_line
    if isinstance(call.view_range, list) and len(call.view_range) == 2:
        first, last = call.view_range[0], None if call.view_range[1] == -1 else call.view_range[1]
    if isinstance(first, int) and isinstance(call.limit, int):
        last = first + call.limit - 1
    is_range = isinstance(first, int) and isinstance(last, int | None) and (first > 1 or last)
    return [Touch(call.file(cwd), lines=(first, last) if is_range else None)]


def _delete(call: _Input, cwd: str) -> list[Touch]:
    return [Touch(call.file(cwd), alters=True)]


def _read_many(call: _Input, cwd: str) -> list[Touch]:
    from lorepipe.hosts.shell_files import existing_files

    return list(map(Touch, existing_files([*(call.paths or ()), *(call.include or ())], cwd)))


def _edit(call: _Input, cwd: str) -> list[Touch]:
    replacements = [
        Replacement(edit.old_string or "", edit.new_string, bool(edit.replace_all))
        for edit in call.edits or [call]
        if edit.new_string is not None
    ]
    return [Touch(call.file(cwd), call.content, replacements, alters=True)]


def _edit_cell(call: _Input, cwd: str) -> list[Touch]:
    path = call.file(cwd)
    if call.edit_mode == "delete":
        return [Touch(path, alters=True)]
    old = "" if call.edit_mode == "insert" else _read_cell(path, call.cell_id)
    return [Touch(path, replacements=[Replacement(old, call.new_source or "")])]


def _patch(call: _Input, cwd: str) -> list[Touch]:
    from lorepipe.hosts.shell_files import patched_files

    text = call.command or ""
    return patched_files(text if isinstance(text, str) else text[-1], cwd)


def _read_or_edit(call: _Input, cwd: str) -> list[Touch]:
    return _read(call, cwd) if call.command == "view" else _edit(call, cwd)


def _read_cell(path: str, cell_id: str | None) -> str:
    """Return a notebook cell's source, or nothing. Cells without an id go by `cell-N`."""
    if os.path.isfile(path):
        with suppress(OSError, msgspec.DecodeError, RecursionError):
            text = decode_document(read_if_present(path) or b"")
            for number, cell in enumerate(msgspec.json.decode(text, type=_Notebook).cells):
                if cell_id == (cell.id or f"cell-{number}"):
                    return "".join(cell.source)
    return ""


_READERS: dict[str, Callable[[_Input, str], list[Touch]]] = {
    **dict.fromkeys(("Read", "read", "read_file", "view"), _read),
    **dict.fromkeys(("Edit", "edit", "MultiEdit", "StrReplace", "replace", "str_replace"), _edit),
    **dict.fromkeys(("Write", "write", "write_file", "create"), _edit),
    **dict.fromkeys(("NotebookEdit", "notebook_edit"), _edit_cell),
    "Delete": _delete,
    "read_many_files": _read_many,
    "apply_patch": _patch,
    "str_replace_editor": _read_or_edit,
}
