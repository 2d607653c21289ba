"""Marked sections in other people's files. Taking one out leaves the bytes that were there."""

import os

from lorepipe.setup.git_hooks.draft import Draft

_CREATED = b"# This file was created by lorepipe.\n"
_BEGIN, _END = b"# lorepipe begin", b"# lorepipe end"
_LIST = "edited-v1"


class Sections:
    """Lists the files that this clone edited, so that a section a colleague committed stays."""

    def __init__(self, draft: Draft, private: str) -> None:
        self._draft = draft
        self._private = private
        self._list = os.path.join(private, _LIST)

    def add(
        self, path: str, text: str, detail: str, *, at: int = 0, mode: int | None = None
    ) -> None:
        """Insert at an offset. `mode` is for a new file, and makes it a shell script."""
        if self._draft.exists(path):
            content, mode = self._draft.read(path), None
        else:
            content = (b"#!/bin/sh\n" if mode else b"") + _CREATED
            at = len(content)
        names = dict.fromkeys([*self._names(), os.fsencode(os.path.relpath(path, self._private))])
        self._draft.write(self._list, b"\n".join([*names, b""]), "note what uninstalling must undo")
        section = b"\n".join([_BEGIN, text.encode(), _END, b""])
        self._draft.write(path, content[:at] + section + content[at:], detail, mode)

    def remove_all(self) -> None:
        for name in self._names():
            path = os.path.normpath(os.path.join(self._private, os.fsdecode(name)))
            content = self._draft.read(path)
            rest = _without_sections(content)
            if rest.replace(b"\r\n", b"\n").removeprefix(b"#!/bin/sh\n") == _CREATED:
                self._draft.delete(path, "it held only our lines")
            elif rest != content:
                self._draft.write(path, rest, "take our lines out")

    def _names(self) -> list[bytes]:
        return self._draft.read(self._list).splitlines()


def _without_sections(content: bytes) -> bytes:
    while (begin := content.find(_BEGIN)) >= 0 and (end := content.find(_END, begin)) >= 0:
        content = content[:begin] + content[end:].partition(b"\n")[2]
    return content
