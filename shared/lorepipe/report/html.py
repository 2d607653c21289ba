"""Findings as one offline page for browsing decisions.

The file holds the assets and the data. It may load nothing, and runs only its own script. The
script and its data are written together, so the data is no stable format.
"""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from itertools import takewhile
from string import Template

from msgspec import Struct, json

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.protocol.fold import in_force, only_retires
from lorepipe.protocol.keys import KEYS, split_ruling
from lorepipe.protocol.values import format_instant, parse_moment
from lorepipe.report.findings import Findings
from lorepipe.report.remarks import ALL_CLEAR, Remark, count_findings, make_remarks
from lorepipe.text import counted, escape_controls

_KEY_ORDER = {key: place for place, key in enumerate(KEYS)}
# Joined into one module, so each may use what an earlier one declares.
_SCRIPTS = ("dom", "records", "address", "timeline", "folders", "chains", "cards", "summary", "app")
_GROUP_OF_RULE = {
    "forbidden": "Guard matches",
    "ruled-out": "Guard matches",
    "retired-by-claim": "Directives retired by a claim",
    "approval": "Approvals needed",
    "waived": "Waived matches",
}
_NAMED_BY_GROUP = ("retired-by-claim", "approval", "waived")
_GROUPS = (
    "Guard matches",
    "Violations",
    "Directives retired by a claim",
    "Approvals needed",
    "Waived matches",
    "Warnings",
)


class Decision(Struct):
    """A record, as the page's script takes it."""

    ref: str
    sha: str
    source: str
    author: str
    day: str
    """In UTC. Empty where the record has no date."""
    subject: str
    lines: list[tuple[str, ...]]
    """A key and its value, or for a ruling, the key, the alternative and the reason."""
    paths: list[int]
    """Places in `Content.paths`, since records share most of theirs."""
    status: str
    """`in force`, or why it is not: `reverted`, `superseded`, `expired`, or a mere `retirement`."""
    trust: str
    flags: list[str]
    successor: str
    retired_by_claim: bool
    origin: str
    document: str
    decided_by: str
    earlier: list[tuple[str, str, str]]
    """The author, day and commit of each other declaration."""
    change: str
    """Whether the range `recorded` or `retired` it, if either."""


class PageFinding(Struct):
    level: str
    title: str
    rows: list[str]
    advice: list[tuple[str, str]]
    place: str
    ref: str


class FindingGroup(Struct):
    title: str
    findings: list[PageFinding]
    is_whole: bool
    """Whether all of them show without a click."""


class Content(Struct):
    """All that the page's script is given."""

    extent: str
    """The range that was checked, if any."""
    verdict: str
    records: list[Decision]
    """Newest first."""
    paths: list[str]
    absent: list[tuple[str, str]]
    """The ref and subject of records that a chain names and the findings do not hold."""
    groups: list[FindingGroup]
    gaps: list[str]
    notices: list[str]


def render(findings: Findings, project: str = "") -> str:
    """Return the page. The same findings always give the same bytes."""
    style = _read_asset("page.css")
    script = "\n".join(_read_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_hash_source(script)}; style-src {_hash_source(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # Without `<`, no text can close its element or open a comment in it.
    data = json.encode(_gather_content(findings)).decode().replace("<", "\\u003c")
    title = escape(escape_controls(f"Decisions in {project}" if project else "Decisions"))
    page = Template(_read_asset("page.html"))
    return page.substitute(policy=policy, title=title, style=style, script=script, data=data)


def _gather_content(findings: Findings) -> Content:
    paths = sorted({path for record in findings.records for path in record.paths})
    places = {path: place for place, path in enumerate(paths)}
    dated = [(_read_time(record), record) for record in findings.records]
    dated.sort(key=lambda pair: pair[0], reverse=True)
    refs = {record.ref for record in findings.records}
    named = {link.ref: link.subject for record in findings.records for link in record.chain}
    unseen = [error.message for error in findings.errors] + [gap.detail for gap in findings.gaps]
    return Content(
        extent=_describe_range(findings),
        verdict=_sum_up(findings),
        records=[
            _make_decision(record, instant[:10], places, findings) for instant, record in dated
        ],
        paths=[escape_controls(path).rstrip("/") for path in paths],
        absent=[
            (escape_controls(ref), escape_controls(said))
            for ref, said in named.items()
            if ref not in refs
        ],
        groups=_group_findings(findings, refs),
        gaps=list(map(escape_controls, unseen)),
        notices=[escape_controls(notice.detail) for notice in findings.other_notices],
    )


def _describe_range(findings: Findings) -> str:
    if findings.range is None:
        return ""
    commits, files = counted(len(findings.commits), "commit"), counted(len(findings.paths), "file")
    return f"{escape_controls(findings.range)}: {commits}, {files}"


def _sum_up(findings: Findings) -> str:
    """Return the sentence above the findings. Only a range was checked, so only it can be clear."""
    if counts := count_findings(findings):
        return counts
    if findings.range is None:
        return f"{counted(len(findings.warnings), 'warning')}." if findings.warnings else ""
    if findings.gaps or findings.errors:
        return "Nothing was found in the part that could be checked."
    return ALL_CLEAR


def _read_time(record: wire.Record) -> str:
    """Return the record's time in UTC. A piped one may be in any zone, or be no date at all."""
    try:
        return format_instant(parse_moment(record.committed_at or ""))
    except LorepipeError:
        return ""


def _make_decision(
    record: wire.Record, day: str, places: dict[str, int], findings: Findings
) -> Decision:
    trailers = sorted(record.trailers, key=lambda t: _KEY_ORDER.get(t.key, len(KEYS)))
    return Decision(
        ref=escape_controls(record.ref),
        sha=escape_controls(record.sha or ""),
        source=record.source,
        author=escape_controls(record.author or ""),
        day=day,
        subject=escape_controls(record.subject),
        lines=[_split_trailer(trailer) for trailer in trailers],
        paths=[places[path] for path in record.paths],
        status=_name_status(record),
        trust=record.trust,
        flags=list(map(escape_controls, record.flags)),
        successor=escape_controls(record.superseded_by or ""),
        retired_by_claim=record.retired_by_claim,
        origin=record.origin or "",
        document=escape_controls(record.document or ""),
        decided_by=escape_controls(record.decided_by or ""),
        earlier=[
            (escape_controls(author), format_instant(time)[:10], sha)
            for author, time, sha in findings.earlier.get(record.ref, ())
        ],
        change=_name_change(record, findings),
    )


def _name_status(record: wire.Record) -> str:
    if only_retires(record.trailers):
        return "retirement"
    if in_force(record):
        return "in force"
    return "reverted" if record.lifecycle == "active" else record.lifecycle


def _name_change(record: wire.Record, findings: Findings) -> str:
    if record.ref in findings.declared:
        return "recorded"
    # Of the records that no longer hold, a range's findings have only those that it retired.
    return "retired" if findings.range is not None and not in_force(record) else ""


def _split_trailer(trailer: wire.Trailer) -> tuple[str, ...]:
    key, value = escape_controls(trailer.key), escape_controls(trailer.value)
    return (key, *split_ruling(value)) if key == "Ruled-out" else (key, value)


def _group_findings(findings: Findings, refs: set[str]) -> list[FindingGroup]:
    """Group the remarks by kind, leaving out those that only repeat a record."""
    groups = {title: FindingGroup(title, [], title == "Guard matches") for title in _GROUPS}
    for remark in takewhile(lambda remark: not remark.is_record, make_remarks(findings)):
        problems = "Violations" if remark.level == "error" else "Warnings"
        groups[_GROUP_OF_RULE.get(remark.rule, problems)].findings.append(_show(remark, refs))
    return [group for group in groups.values() if group.findings]


def _show(remark: Remark, refs: set[str]) -> PageFinding:
    place = f"{remark.path}:{remark.line}" if remark.path and remark.line else remark.path or ""
    rows = (row.removeprefix(f"{remark.title}: ") for row in remark.rows if row)
    return PageFinding(
        level=remark.level,
        title=escape_controls(remark.title) if remark.rule not in _NAMED_BY_GROUP else "",
        rows=list(map(escape_controls, rows)),
        advice=[(sentence, escape_controls(paste)) for sentence, paste in remark.advice],
        place=escape_controls(place),
        ref=escape_controls(next((ref for ref in remark.about if ref in refs), "")),
    )


def _read_asset(name: str) -> str:
    return (files("lorepipe.report") / "assets" / name).read_text(encoding="utf-8")


def _hash_source(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
