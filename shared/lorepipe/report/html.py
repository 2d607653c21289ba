"""Findings as one offline page for browsing decisions.

The file holds the assets and the data. It may load nothing, and runs only its own script. The
script and its data are written together, so the data is no stable format.
"""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from html import escape
from importlib.resources import files
from itertools import takewhile
from string import Template

from msgspec import Struct, json

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.protocol.keys import KEYS, split_ruling
from lorepipe.protocol.values import format_instant, parse_moment
from lorepipe.report.findings import Findings
from lorepipe.report.remarks import make_remarks
from lorepipe.text import counted, escape_controls

_KEY_ORDER = {key: place for place, key in enumerate(KEYS)}


# Joined into one module, so each may use what an earlier one declares.
_SCRIPTS = ("dom", "records", "address", "timeline", "folders", "chains", "cards", "app")


class Decision(Struct):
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
    """Places in `Content.paths`, since records share most of tsuccessors."""
    lifecycle: str
    trust: str
    flags: list[str]
    successor: str


class PageFinding(Struct):
    level: str
    title: str
    rows: list[str]
    place: str
    ref: str


class Content(Struct):
    extent: str
    records: list[Decision]
    """Newest first."""
    paths: list[str]
    absent: list[tuple[str, str]]
    """The ref and subject of records that a chain names and the findings do not hold."""
    findings: list[PageFinding]
    gaps: list[str]
    notices: list[str]


def render(findings: Findings, project: str = "") -> str:
    """Return the page. The same findings always give the same bytes."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # Without `<`, no text can close its element or open a comment in it.
    data = json.encode(_gather_content(findings)).decode().replace("<", "\\u003c")
    title = escape(escape_controls(f"Decisions in {project}" if project else "Decisions"))
    page = Template(_asset("page.html"))
    return page.substitute(policy=policy, title=title, style=style, script=script, data=data)


def _gather_content(findings: Findings) -> Content:
    paths = sorted({path for record in findings.records for path in record.paths})
    places = {path: place for place, path in enumerate(paths)}
    dated = [(_instant(record), record) for record in findings.records]
    dated.sort(key=lambda pair: pair[0], reverse=True)
    refs = {record.ref for record in findings.records}
    named = {link.ref: link.subject for record in findings.records for link in record.chain}
    unseen = [error.message for error in findings.errors] + [gap.detail for gap in findings.gaps]
    return Content(
        extent=_extent(findings),
        records=[_decision(record, instant[:10], places) for instant, record in dated],
        paths=[escape_controls(path).rstrip("/") for path in paths],
        absent=[
            (escape_controls(ref), escape_controls(said))
            for ref, said in named.items()
            if ref not in refs
        ],
        findings=list(_findings(findings, refs)),
        gaps=list(map(escape_controls, unseen)),
        notices=[escape_controls(notice.detail) for notice in findings.notices],
    )


def _extent(findings: Findings) -> str:
    if findings.range is None:
        return ""
    commits, files = counted(len(findings.commits), "commit"), counted(len(findings.paths), "file")
    return f"{escape_controls(findings.range)}: {commits}, {files}"


def _instant(record: wire.Record) -> str:
    """Return the record's time in UTC. A piped one may be in any zone, or be no date at all."""
    try:
        return format_instant(parse_moment(record.committed_at or ""))
    except LorepipeError:
        return ""


def _decision(record: wire.Record, day: str, places: dict[str, int]) -> Decision:
    trailers = sorted(record.trailers, key=lambda t: _KEY_ORDER.get(t.key, len(KEYS)))
    return Decision(
        ref=escape_controls(record.ref),
        sha=escape_controls(record.sha or ""),
        source=record.source,
        author=escape_controls(record.author or ""),
        day=day,
        subject=escape_controls(record.subject),
        lines=[_line(trailer) for trailer in trailers],
        paths=[places[path] for path in record.paths],
        lifecycle=record.lifecycle,
        trust=record.trust,
        flags=list(map(escape_controls, record.flags)),
        successor=escape_controls(record.superseded_by or ""),
    )


def _line(trailer: wire.Trailer) -> tuple[str, ...]:
    key, value = escape_controls(trailer.key), escape_controls(trailer.value)
    return (key, *split_ruling(value)) if key == "Ruled-out" else (key, value)


def _findings(findings: Findings, refs: set[str]) -> Iterator[PageFinding]:
    """Yield the remarks up to the first notice, since notices only repeat the records."""
    for remark in takewhile(lambda remark: remark.level != "notice", make_remarks(findings)):
        place = remark.path or ""
        yield PageFinding(
            level=remark.level,
            title=escape_controls(remark.title),
            rows=[
                escape_controls(row.removeprefix(f"{remark.title}: ")) for row in remark.rows if row
            ],
            place=escape_controls(f"{place}:{remark.line}" if place and remark.line else place),
            ref=escape_controls(next((ref for ref in remark.about if ref in refs), "")),
        )


def _asset(name: str) -> str:
    return (files("lorepipe.report") / "assets" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
