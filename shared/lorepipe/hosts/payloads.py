"""Decode a host's JSON as an event, with the files that its tool call reads or writes."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from lorepipe.errors import LorepipeError
from lorepipe.files import read_if_present
from lorepipe.hosts.events import HOSTS, Event, Kind, Replacement, Touch
from lorepipe.text import decode_document

_KEEPS_CONTEXT = ("resume", "fork")


class _Edit(Struct):
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool | None = None
    allow_multiple: bool | None = None


class _Input(_Edit):
    """The arguments of every host's tools."""

    file_path: str | None = None
    notebook_path: str | None = None
    absolute_path: str | None = None
    path: str | None = None
    paths: list[str] | None = None
    include: list[str] | None = None
    offset: Any = None
    limit: Any = None
    start_line: Any = None
    end_line: Any = None
    content: str | None = None
    contents: str | None = None
    edits: list[_Edit] | None = None
    cell_id: str | None = None
    new_source: str | None = None
    edit_mode: str | None = None
    command: str | list[str] | None = None
    cmd: str | None = None
    input: str | None = None
    workdir: str | None = None
    dir_path: str | None = None
    working_directory: str | None = None

    def file(self, cwd: str) -> str:
        name = self.file_path or self.notebook_path or self.absolute_path or self.path
        if not name:
            raise msgspec.ValidationError("its tool_input has no file_path")
        return os.path.join(cwd, os.path.expanduser(name))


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


class _Cell(Struct):
    id: str | None = None
    source: str | list[str] = ""


class _Notebook(Struct):
    cells: list[_Cell] = []


def read_event(host: str, raw: bytes) -> Event | None:
    """Decode an event, or return None for one that we do not subscribe to."""
    try:
        payload = _decode(decode_document(raw))
        return _event(host, payload)
    except (msgspec.DecodeError, RecursionError) as error:
        raise LorepipeError(f"stdin is not the JSON of a {host} hook event: {error}") from None


def _files_of(tool: str, given: object, cwd: str) -> list[Touch]:
    if not (reader := _READERS.get(tool)):
        return []
    if isinstance(given, str):
        given = msgspec.json.decode(given) if given.startswith("{") else {"command": given}
    touches = reader(msgspec.convert(given, _Input, strict=False), cwd)
    return [touch for touch in touches if "\0" not in touch.path]


def _read(call: _Input, cwd: str) -> list[Touch]:
    first, last = call.start_line or call.offset or 1, call.end_line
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
        Replacement(
            edit.old_string or "", edit.new_string, bool(edit.replace_all or edit.allow_multiple)
        )
        for edit in call.edits or [call]
        if edit.new_string is not None
    ]
    content = call.contents if call.content is None else call.content
    return [Touch(call.file(cwd), content, replacements, alters=True)]


def _edit_cell(call: _Input, cwd: str) -> list[Touch]:
    path = call.file(cwd)
    if call.edit_mode == "delete":
        return [Touch(path, alters=True)]
    old = "" if call.edit_mode == "insert" else _read_cell(path, call.cell_id)
    return [Touch(path, replacements=[Replacement(old, call.new_source or "")])]


def _patch(call: _Input, cwd: str) -> list[Touch]:
    from lorepipe.hosts.shell_files import patched_files

    text = call.command or call.input or ""
    return patched_files(text if isinstance(text, str) else text[-1], cwd)


def _shell(call: _Input, cwd: str) -> list[Touch]:
    from lorepipe.hosts.shell_files import files_of_script

    script = call.command or call.cmd or ""
    if not isinstance(script, str):
        from shlex import join

        script = join(script)
    folder = call.workdir or call.dir_path or call.working_directory
    return files_of_script(script, os.path.join(cwd, folder) if folder else cwd)


def _decode(text: str) -> _Payload:
    try:
        return msgspec.json.decode(text, type=_Payload)
    except msgspec.DecodeError as error:
        # JavaScript writes half of a surrogate pair wherever it cuts an emoji in two.
        import json

        try:
            repaired = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        except ValueError:
            raise error from None
        return msgspec.json.decode(repaired, type=_Payload)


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
        files=_files_of(payload.tool_name or "", payload.tool_input, cwd),
        words=_words(kinds[name], payload),
    )


def _words(kind: Kind, payload: _Payload) -> str:
    answer = payload.last_assistant_message or payload.prompt_response or payload.text
    words = {"prompt": payload.prompt, "stop": answer}.get(kind)
    return words.strip() if isinstance(words, str) else ""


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
    **dict.fromkeys(("Read", "read_file"), _read),
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "StrReplace", "replace", "write_file"), _edit),
    **dict.fromkeys(("Bash", "Shell", "shell", "exec_command", "run_shell_command"), _shell),
    "Delete": _delete,
    "read_many_files": _read_many,
    "NotebookEdit": _edit_cell,
    "apply_patch": _patch,
}
