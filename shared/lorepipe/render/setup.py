"""The lines of `cl-init` and `cl-doctor`, as text."""

import os
from collections.abc import Iterator

from lorepipe.render.terminal import Brush, Style, plain
from lorepipe.wire import Change, Check

_STATUS_STYLES: dict[str, Style] = {"pass": "green", "warn": "yellow", "fail": "red", "skip": "dim"}
_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red"}


def change(line: Change, brush: Brush) -> Iterator[str]:
    verb = f"{line.action}d" if line.applied else f"would {line.action}"
    path = line.path.removeprefix(os.getcwd() + os.sep)
    yield f"{brush(verb, 'green')} {brush(path, 'bold')}: {plain(line.detail)}"
    if not line.applied:
        for row in line.diff.splitlines():
            yield "    " + brush(row, _DIFF_STYLES.get(row[:1], "dim"))


def check(line: Check, brush: Brush) -> Iterator[str]:
    status = brush(line.status, _STATUS_STYLES[line.status])
    yield f"{status}  {brush(line.name, 'bold')}: {plain(line.detail)}"
    if line.fix:
        yield "      " + brush(line.fix, "green")
