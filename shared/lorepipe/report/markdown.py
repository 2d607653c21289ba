"""Findings as a comment on a pull request: what needs action first, and never too long to post."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from lorepipe import wire
from lorepipe.printable import counted
from lorepipe.report import markdown_items as items
from lorepipe.report.escaping import code, text
from lorepipe.report.findings import Findings
from lorepipe.report.selection import Places, shelve

Item = TypeVar("Item")

LIMIT = 60_000
"""Bytes. A comment holds 65,536 characters, and whoever posts it may add a few."""

_FRAME = 200  # Room for one section's heading, its fold and its count of what was left out.
_UNFOLDED = 10
_NOTICES = 5


class Section(NamedTuple):
    title: str
    size: int
    entries: Iterable[str]
    """Lazy, since a large repository has far more than will fit."""
    unfolded: int | None = None
    """How many entries show without a click. None is all."""


def render(findings: Findings, limit: int = LIMIT) -> str:
    sections = [section for section in _sections(findings) if section.size]
    head, foot = ["## Decision records", _summary(findings, sections)], _footer(findings)
    room = limit - _size([*head, *foot]) - _FRAME * len(sections)
    wanted = [_fitting(section.entries, room) for section in sections]
    body = []
    for position, section in enumerate(sections):
        # A flood of one kind must leave room for the kinds after it.
        reserved = min(room // 2, sum(map(_size, wanted[position + 1 :])))
        entries = _fitting(wanted[position], room - reserved)
        room -= _size(entries)
        body += _blocks(section, entries)
    return "\n\n".join([*head, *body, *foot]) + "\n"


def _sections(findings: Findings) -> list[Section]:
    standing, declared, retired = shelve(findings)
    record = partial(items.record, places=Places(findings.paths))
    is_range = findings.range is not None
    in_force = "In force on the changed files" if is_range else "In force"
    unseen: list[wire.Error | wire.Gap] = [*findings.errors, *findings.gaps]
    return [
        _section("Not checked", unseen, items.unseen),
        _section("Violations", findings.violations, items.problem),
        _section("Guard matches", findings.matches, items.match),
        _section("Approvals needed", findings.approvals, items.approval, _UNFOLDED),
        _section("Warnings", findings.warnings, items.problem, _UNFOLDED),
        _section("Retired by this change", retired if is_range else [], record, _UNFOLDED),
        _section(in_force, standing, record, _UNFOLDED),
        _section("Recorded in this change", declared, partial(record, whole=True), _UNFOLDED),
        _section("Retired", [] if is_range else retired, record, _UNFOLDED),
    ]


def _section(
    title: str, found: Sequence[Item], write: Callable[[Item], str], unfolded: int | None = None
) -> Section:
    return Section(title, len(found), map(write, found), unfolded)


def _summary(findings: Findings, sections: Sequence[Section]) -> str:
    matches = len(findings.matches)
    tallies = [
        counted(len(findings.violations), "violation"),
        f"{matches:,} guard {'match' if matches == 1 else 'matches'}",
        f"{counted(len(findings.approvals), 'approval')} needed",
    ]
    sentences = []
    if found := [tally for tally in tallies if not tally.startswith("0")]:
        sentences.append(f"**{', '.join(found)}.**")
    if findings.errors or findings.gaps:
        sentences.append("**This report is incomplete.**")
    if sentences or not sections:
        return " ".join(sentences) or "Nothing to report."
    # Only a range is checked here. A stream may hold records and nothing else.
    if findings.range is not None:
        return "No violations, guard matches or approvals needed."
    records, warnings = len(findings.records), len(findings.warnings)
    return f"{counted(records, 'record') if records else counted(warnings, 'warning')}."


def _footer(findings: Findings) -> list[str]:
    said = [text(notice.detail, 200) for notice in findings.notices[:_NOTICES]]
    if findings.range is not None:
        commits = counted(len(findings.commits), "commit")
        files = counted(len(findings.paths), "changed file")
        said.insert(0, f"Checked {code(findings.range)}: {commits}, {files}")
    return ["---", " · ".join(said)] if said else []


def _fitting(entries: Iterable[str], room: int) -> list[str]:
    fitted = []
    for entry in entries:
        room -= _size([entry])
        if room < 0:
            break
        fitted.append(entry)
    return fitted


def _blocks(section: Section, entries: list[str]) -> list[str]:
    shown = entries[: section.unfolded]
    blocks = [f"### {section.title} ({section.size:,})", "\n".join(shown)]
    if folded := entries[len(shown) :]:
        summary = f"<details><summary>{len(folded):,} more</summary>"
        blocks += [summary, "\n".join(folded), "</details>"]
    if left_out := section.size - len(entries):
        blocks.append(f"{left_out:,} more left out for length; `cl-report --json` prints them all.")
    return list(filter(None, blocks))


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
