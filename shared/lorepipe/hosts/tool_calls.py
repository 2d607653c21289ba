"""The files that a tool call reads or writes, whichever host's tool it is."""

import os
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from lorepipe.hosts.events import Replacement, Touch


class _Edit(Struct):
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool | None = None
    allow_multiple: bool | None = None


class _Input(_Edit):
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


def files_of(tool: str, given: object, cwd: str) -> list[Touch]:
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
    from lorepipe.hosts.shell import existing_files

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
    from lorepipe.hosts.notebooks import cell_source

    path = call.file(cwd)
    if call.edit_mode == "delete":
        return [Touch(path, alters=True)]
    old = "" if call.edit_mode == "insert" else cell_source(path, call.cell_id)
    return [Touch(path, replacements=[Replacement(old, call.new_source or "")])]


def _patch(call: _Input, cwd: str) -> list[Touch]:
    from lorepipe.hosts.patches import patched_files

    text = call.command or call.input or ""
    return patched_files(text if isinstance(text, str) else text[-1], cwd)


def _shell(call: _Input, cwd: str) -> list[Touch]:
    from lorepipe.hosts.shell import files_of_script

    script = call.command or call.cmd or ""
    if not isinstance(script, str):
        from shlex import join

        script = join(script)
    folder = call.workdir or call.dir_path or call.working_directory
    return files_of_script(script, os.path.join(cwd, folder) if folder else cwd)


_READERS: dict[str, Callable[[_Input, str], list[Touch]]] = {
    **dict.fromkeys(("Read", "read_file"), _read),
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "StrReplace", "replace", "write_file"), _edit),
    **dict.fromkeys(("Bash", "Shell", "shell", "exec_command", "run_shell_command"), _shell),
    "Delete": _delete,
    "read_many_files": _read_many,
    "NotebookEdit": _edit_cell,
    "apply_patch": _patch,
}
