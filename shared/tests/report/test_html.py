"""The HTML report as a file. test_browser.py tries it in a browser."""

import json
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser

from hypothesis import example, given
from hypothesis import strategies as st

from lorepipe.report.findings import Findings
from lorepipe.report.html import render
from lorepipe.text import escape_controls
from lorepipe.wire import Error, Gap, Record, Trailer


class Page(HTMLParser):
    def __init__(self, findings, project=""):
        super().__init__()
        self.elements, self.texts = [], {}
        self.feed(render(findings, project))
        self.content = json.loads(self.texts["data"])

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.elements:
            tag, attributes = self.elements[-1]
            self.texts.setdefault(attributes.get("id", tag), text)


def test_the_page_loads_nothing_and_its_policy_allows_only_its_own_code():
    page = Page(Findings())
    assert [a.get("src") or a["href"] for _, a in page.elements if {"src", "href"} & set(a)] == [
        "data:,"
    ]
    (policy,) = (a["content"] for _, a in page.elements if "http-equiv" in a)
    assert policy.startswith("default-src 'none';")
    for kind in ("script", "style"):
        digest = b64encode(sha256(page.texts[kind].encode()).digest()).decode()
        assert f"{kind}-src 'sha256-{digest}';" in policy


@given(st.text(st.characters(exclude_categories=())))
@example("</script></title><!--<script>$data")
@example("\ud800\x00\u2028\u202e")
def test_no_text_changes_the_elements(text):
    said = [Trailer(text, text)]
    record = Record(ref=text, sha=text, committed_at=text, subject=text, trailers=said)
    page = Page(Findings(records=[record], gaps=[Gap("shallow", text)], range=text), text)
    assert page.elements == Page(Findings()).elements
    assert page.content["records"][0]["subject"] == escape_controls(text)


def test_what_could_not_be_seen_is_said():
    findings = Findings(errors=[Error("cut short")], gaps=[Gap("shallow", "fetch the rest")])
    assert Page(findings).content["gaps"] == ["cut short", "fetch the rest"]
