"""Findings as the workflow commands that GitHub Actions turns into annotations."""

from collections.abc import Iterator

from lorepipe.report.findings import Findings
from lorepipe.report.remarks import Level, Remark, make_remarks, shorten
from lorepipe.text import escape_controls

PER_LEVEL = 10
"""GitHub shows this many of each level for a step, and silently drops the rest."""

_LEVELS: tuple[Level, ...] = ("error", "warning", "notice")
_TITLE_LENGTH, _MESSAGE_LENGTH = 200, 4000
_IN_DATA = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_DATA, _PROPERTY = str.maketrans(_IN_DATA), str.maketrans(_IN_DATA | {":": "%3A", ",": "%2C"})


def render(findings: Findings) -> str:
    """Return a command for each remark, up to the number that GitHub shows."""
    found = [*_remark_on_gaps(findings), *make_remarks(findings)]
    kept = (_cap([remark for remark in found if remark.level == level]) for level in _LEVELS)
    return "".join(_format_command(remark) for some in kept for remark in some)


def _remark_on_gaps(findings: Findings) -> Iterator[Remark]:
    for error in findings.errors:
        yield Remark("error", "error", "A check could not run", [error.message], ())
    for gap in findings.gaps:
        yield Remark("warning", "gap", f"Not checked ({gap.reason})", [gap.detail], ())


def _cap(found: list[Remark]) -> list[Remark]:
    if len(found) <= PER_LEVEL:
        return found
    kept, level = found[: PER_LEVEL - 1], found[0].level
    row = (
        f"{len(found) - len(kept):,} more {level}s were left out, since GitHub shows {PER_LEVEL} a"
        " step; cl-report --format markdown lists more."
    )
    return [*kept, Remark(level, "left-out", f"More {level}s", [row], ())]


def _format_command(remark: Remark) -> str:
    properties = {
        "file": remark.path and escape_controls(remark.path),
        "line": remark.path and remark.line and str(remark.line),
        "title": shorten(remark.title, _TITLE_LENGTH),
    }
    listed = ",".join(f"{k}={v.translate(_PROPERTY)}" for k, v in properties.items() if v)
    message = remark.message
    if len(message) > _MESSAGE_LENGTH:
        message = f"{message[: _MESSAGE_LENGTH - 1]}…"
    # The runner also knows an older syntax, and looks for it anywhere in a line.
    return f"::{remark.level} {listed}::{message.translate(_DATA)}\n".replace("##[", "## [")
