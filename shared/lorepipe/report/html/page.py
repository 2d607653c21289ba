"""The assets and the content as one file, which may load nothing and run only its own script."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from msgspec import json

from lorepipe.printable import one_line
from lorepipe.report.findings import Findings
from lorepipe.report.html.content import content_of

# Joined into one module, so each may use what an earlier one declares.
_SCRIPTS = ("dom", "records", "address", "timeline", "folders", "chains", "cards", "app")


def render(findings: Findings, project: str = "") -> str:
    """The same findings always give the same bytes."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # Without `<`, no text can close its element or open a comment in it.
    data = json.encode(content_of(findings)).decode().replace("<", "\\u003c")
    title = escape(one_line(f"Decisions in {project}" if project else "Decisions"))
    page = Template(_asset("page.html"))
    return page.substitute(policy=policy, title=title, style=style, script=script, data=data)


def _asset(name: str) -> str:
    return (files("lorepipe.report.html") / "assets" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
