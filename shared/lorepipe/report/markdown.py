"""Findings as a comment on a pull request: what needs action first, and never too long to post.

Text from history is escaped so that it shows and does nothing else. A forge finds mentions,
references and addresses after it has parsed the Markdown, when a backslash is long gone. It
leaves code spans alone, so such words go into one.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from lorepipe import wire
from lorepipe.guard.advice import advise_person
from lorepipe.protocol.keys import split_ruling
from lorepipe.render.text import ORIGINS
from lorepipe.report.findings import Findings
from lorepipe.report.remarks import (
    ALL_CLEAR,
    Places,
    count_findings,
    describe_status,
    group_records,
    list_overridden,
    select_statements,
    shorten,
)
from lorepipe.text import counted

Item = TypeVar("Item")

LIMIT = 60_000
"""Bytes. A comment holds 65,536 characters, and whoever posts it may add a few."""

_FRAME = 200  # Room for one section's heading, its fold and its count of what was left out.
_UNFOLDED = 10
_NOTICES = 5
_PATHS = 3
_STATEMENTS = 12

# No bracket, backtick, pipe or backslash, so a span of these cannot be closed or misread.
_WORD = re.compile(r"[\w@#$%&!~^+=?:./-]+")
_ACTIVE = re.compile(
    r"""
      [@$] | :/ | www\.          # a mention, mail or web address, or mathematics
    | [#!%&^]\w | ~[^\W\d]       # an issue, merge request, milestone, epic or label
    | [#!%&~]$(?<!\w[!%])        # the same with a quoted name, but not 50% or an exclamation
    | ~\d | gh-\d | (?-i:[A-Z]-\d)  # a label's number, an issue, or a tracker's ticket
    | :[\w+-]+: | ::             # an emoji, or a command to a CI runner
    | [0-9a-f]{7}                # a commit
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SENTENCE_ENDS = ".:?"
_ESCAPES = str.maketrans(
    {"<": "&lt;", ">": "&gt;", "&": "&amp;"} | {char: f"\\{char}" for char in "\\`*_[]{}|~#!"}
)
_BLOCK_START = re.compile(r"^(\d*)([-+=.)/:])")


class _CommentSection(NamedTuple):
    title: str
    size: int
    entries: Iterable[str]
    """Lazy, since a large repository has far more than will fit."""
    unfolded: int | None = None
    """How many entries show without a click. None is all."""


def render(findings: Findings, limit: int = LIMIT) -> str:
    """Return the comment, in at most `limit` bytes."""
    sections = [section for section in _sections(findings) if section.size]
    head, foot = ["## Decision records", _summary(findings, sections)], _footer(findings)
    room = limit - _size([*head, *foot]) - _FRAME * len(sections)
    wanted = [_fit(section.entries, room) for section in sections]
    body = []
    for position, section in enumerate(sections):
        # A flood of one kind must leave room for the kinds after it.
        reserved = min(room // 2, sum(map(_size, wanted[position + 1 :])))
        entries = _fit(wanted[position], room - reserved)
        room -= _size(entries)
        body += _blocks(section, entries)
    return "\n\n".join([*head, *body, *foot]) + "\n"


def escape_text(words: str, limit: int = 600) -> str:
    """Escape prose, so that neither Markdown nor a forge acts on it."""
    line = shorten(words, limit)
    pieces, done = [], 0
    for found in _WORD.finditer(line):
        if _ACTIVE.search(word := found.group()):
            word = word if word.endswith(":") else word.rstrip(_SENTENCE_ENDS)
            pieces += [line[done : found.start()].translate(_ESCAPES), f"`{word}`"]
            done = found.start() + len(word)
    pieces.append(line[done:].translate(_ESCAPES))
    return _BLOCK_START.sub(r"\1\\\2", "".join(pieces))


def escape_name(words: str, limit: int = 200) -> str:
    """Escape a name, such as a path or an id, in a code span if one can hold it safely."""
    line = shorten(words, limit)
    is_safe = line and not any(char in line for char in "`<>[]|\\")
    return f"`{line}`" if is_safe else escape_text(words, limit)


def _sections(findings: Findings) -> list[_CommentSection]:
    current, declared, retired = group_records(findings)
    overridden = list_overridden(findings)
    retired = [each for each in retired if not (overridden and each.retired_by_claim)]
    record = partial(_render_record, places=Places(findings.paths))
    is_range = findings.range is not None
    in_force = "In force on the changed files" if is_range else "In force"
    unseen: list[wire.Error | wire.Gap] = [*findings.errors, *findings.gaps]
    return [
        _section("Not checked", unseen, _render_gap),
        _section("Violations", findings.violations, _render_problem),
        _section("Guard matches", findings.matches, _render_match),
        _section("Approvals needed", findings.approvals, _render_approval, _UNFOLDED),
        _section("Directives retired by a claim", overridden, record),
        _section("Waived matches", findings.waivers, _render_waiver, _UNFOLDED),
        _section("Warnings", findings.warnings, _render_problem, _UNFOLDED),
        _section("Retired by this change", retired if is_range else [], record, _UNFOLDED),
        _section(in_force, current, record, _UNFOLDED),
        _section("Recorded in this change", declared, partial(record, whole=True), _UNFOLDED),
        _section("Retired", [] if is_range else retired, record, _UNFOLDED),
    ]


def _section(
    title: str, found: Sequence[Item], write: Callable[[Item], str], unfolded: int | None = None
) -> _CommentSection:
    return _CommentSection(title, len(found), map(write, found), unfolded)


def _summary(findings: Findings, sections: Sequence[_CommentSection]) -> str:
    sentences = [f"**{counts}**"] if (counts := count_findings(findings)) else []
    if findings.errors or findings.gaps:
        sentences.append("**This report is incomplete.**")
    if sentences or not sections:
        return " ".join(sentences) or "Nothing to report."
    # Only a range is checked here. A stream may hold records and nothing else.
    if findings.range is not None:
        return ALL_CLEAR
    records, warnings = len(findings.records), len(findings.warnings)
    return f"{counted(records, 'record') if records else counted(warnings, 'warning')}."


def _footer(findings: Findings) -> list[str]:
    shown = [escape_text(notice.detail, 200) for notice in findings.other_notices[:_NOTICES]]
    if more := len(findings.other_notices) - len(shown):
        shown.append(counted(more, "more notice"))
    if findings.range is not None:
        commits = counted(len(findings.commits), "commit")
        files = counted(len(findings.paths), "changed file")
        shown.insert(0, f"Checked {escape_name(findings.range)}: {commits}, {files}")
    return ["---", " · ".join(shown)] if shown else []


def _fit(entries: Iterable[str], room: int) -> list[str]:
    fitted = []
    for entry in entries:
        room -= _size([entry])
        if room < 0:
            break
        fitted.append(entry)
    return fitted


def _blocks(section: _CommentSection, entries: list[str]) -> list[str]:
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


def _render_gap(line: wire.Gap | wire.Error) -> str:
    if isinstance(line, wire.Error):
        return _item([f"Error: {escape_text(line.message)}"])
    return _item([escape_name(line.reason), escape_text(line.detail)])


def _render_problem(line: wire.Problem) -> str:
    quoted = f"{line.key}: {line.value}" if line.key else line.value
    place = [_commit(line.sha), f"line {line.line}" if line.line else ""]
    fix = " ".join(line.fix.split("\n")) or f"Want {line.want}"
    return _item(
        [escape_name(line.rule), ", ".join(filter(None, place))],
        [escape_name(quoted), escape_text(fix)],
    )


def _render_match(line: wire.Match) -> str:
    label = "Forbidden" if line.basis == "tripwire" else "Ruled out"
    place = line.path and escape_name(f"{line.path}:{line.line}" if line.line else line.path)
    mined = line.origin and f"mined from {ORIGINS[line.origin]}"
    return _item(
        [f"**{label}:** {escape_text(line.alternative)}", place, _commit(line.commit), mined],
        [
            line.reason and f"Because: {escape_text(line.reason)}",
            f"Evidence: {escape_text('; '.join(line.signals))} (score {line.score:.2f})",
            *(f"{sentence} {escape_name(paste, 800)}" for sentence, paste in advise_person(line)),
        ],
    )


def _render_waiver(line: wire.Notice) -> str:
    return _item([escape_text(line.detail)])


def _render_approval(line: wire.Approval) -> str:
    triggers = escape_name(", ".join(line.triggered_by))
    return _item(
        [escape_name(line.record_id), escape_text(line.subject), triggers, _commit(line.sha)]
    )


def _render_record(line: wire.Record, places: Places, *, whole: bool = False) -> str:
    shown = select_statements(line, whole=whole)
    rows = [_statement(trailer) for trailer in shown[:_STATEMENTS]]
    if more := len(shown) - len(rows):
        rows.append(f"and {more:,} more")
    paths = places.of(line)
    named = ", ".join(map(escape_name, paths[:_PATHS]))
    if len(paths) > _PATHS:
        named += f" and {len(paths) - _PATHS:,} more"
    status = escape_text(", ".join(describe_status(line)), 200)
    document = line.document and f"from {escape_name(line.document)}"
    head = [escape_name(line.ref), escape_text(line.subject, 200), status, document, named]
    return _item(head, rows)


def _statement(trailer: wire.Trailer) -> str:
    key = f"**{escape_text(trailer.key, 60)}:**"
    alternative, reason = split_ruling(trailer.value)
    if trailer.key == "Ruled-out" and reason:
        return f"{key} {escape_text(alternative)} — {escape_text(reason)}"
    return f"{key} {escape_text(trailer.value)}"


def _commit(sha: str | None) -> str:
    return f"commit {escape_name(sha[:8])}" if sha else ""


def _item(head: Sequence[str | None], rows: Sequence[str] = ()) -> str:
    lines = [f"- {' · '.join(filter(None, head))}", *(f"  - {row}" for row in rows if row)]
    return "\n".join(lines)
