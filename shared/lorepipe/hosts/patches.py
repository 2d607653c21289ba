"""Codex's `apply_patch` format."""

import os
from collections.abc import Iterator

from lorepipe.hosts.events import Replacement, Touch

_ADD, _UPDATE, _DELETE = "*** Add File:", "*** Update File:", "*** Delete File:"
_MOVE = "*** Move to:"


def patched_files(patch: str, cwd: str) -> list[Touch]:
    sections: list[tuple[str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        # Within an update, a line that starts with a space is context, whatever it says.
        in_update = bool(sections) and sections[-1][0].startswith(_UPDATE)
        marker = line if in_update else line.strip()
        if marker.startswith((_ADD, _UPDATE, _DELETE)):
            sections.append((marker, []))
        elif marker.startswith("*** End Patch"):
            break
        elif sections:
            sections[-1][1].append(line)
    return [_touch(header, body, cwd) for header, body in sections]


def _touch(header: str, body: list[str], cwd: str) -> Touch:
    path = _path(header, cwd)
    if header.startswith(_ADD):
        return Touch(path, "".join(f"{line[1:]}\n" for line in body if line.startswith("+")))
    replacements = list(_hunks(body))
    if body and body[0].startswith(_MOVE):
        return Touch(_path(body[0], cwd), replacements=replacements, moved_from=path, alters=True)
    return Touch(path, replacements=replacements, alters=True)


def _path(header: str, cwd: str) -> str:
    return os.path.join(cwd, header.partition(":")[2].strip())


def _hunks(body: list[str]) -> Iterator[Replacement]:
    old: list[str] = []
    new: list[str] = []
    for line in [*body, "@@"]:
        if line.startswith("@@"):
            if old != new:
                yield Replacement("".join(old), "".join(new))
            old, new = [], []
        if line[:1] in ("", " ", "-"):
            old.append(f"{line[1:]}\n")
        if line[:1] in ("", " ", "+"):
            new.append(f"{line[1:]}\n")
