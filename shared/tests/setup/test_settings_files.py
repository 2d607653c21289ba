import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.setup.settings_files import JsonText, SettingsFile, TomlText

KEYS = st.sampled_from(["a", "b", "c", '//"', "é"])
VALUES = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["/* x", "], }", "\\"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)
GAPS = st.sampled_from(["", " ", "\n  ", ' // ", ]\n', " /* , } */ "])


def spelled(value, gap):
    if isinstance(value, dict):
        items = [f"{json.dumps(k)}{gap()}:{gap()}{spelled(v, gap)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [spelled(item, gap) for item in value]
    else:
        return json.dumps(value)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + (",".join(gap() + item + gap() for item in items) or gap()) + closing


@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES), st.data())
def test_any_change_to_any_layout_reads_back(old, new, data):
    text = spelled(old, lambda: data.draw(GAPS))
    document = JsonText(text, allow_comments=True)
    assert (document.value, document.dumps()) == (old, text)
    document.value = new
    assert JsonText(document.dumps(), allow_comments=True).value == new


def test_adding_and_removing_a_member_gives_the_text_back():
    text = '{\n\t"a": [1,   2.50], // Why.\n\t"b": 1e3 // And why.\n}\n'
    document = JsonText(text, allow_comments=True)
    document.value["ours"] = {"x": 1}
    assert document.dumps() == (
        '{\n\t"a": [1,   2.50], // Why.\n\t"b": 1e3, // And why.\n\t"ours": {\n\t\t"x": 1\n\t}\n}\n'
    )
    document = JsonText(document.dumps(), allow_comments=True)
    del document.value["ours"]
    assert document.dumps() == text


OURS = {"command": "cl-mcp"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ratio = nan\n[servers]\n",
        'servers = { db = { command = "d" } }\n',
        'servers.db.command = "d"\nmodel = "m"\n',
        '[servers.db]\ncommand = "d"\n\n# About z.\n[z]\nq = [\n  [1]\n]\n',
    ],
)
def test_a_section_comes_and_goes_without_moving_anything_else(text):
    document = TomlText(text)
    document.value.setdefault("servers", {})["ours"] = OURS
    added = TomlText(document.dumps())
    assert added.value == document.value
    del added.value["servers"]["ours"]
    assert added.dumps() == text


def test_replacing_a_section_takes_its_subsections_and_leaves_the_comments():
    text = (
        '[servers."ours"]\ncommand = "old"\n[servers.ours.env]\nA = "1"\n\n# About z.\n[z]\nq = 1'
    )
    document = TomlText(text)
    document.value["servers"]["ours"] = OURS
    assert "# About z.\n[z]" in document.dumps()
    assert tomllib.loads(document.dumps()) == {"servers": {"ours": OURS}, "z": {"q": 1}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{\n  "a": [1,], // One, two.\n}\n', '{\n  "a": [1,], // One, two.\n  "b": 2,\n}\n'),
        ('{"a": ",}",}', '{"a": ",}", "b": 2,}'),
    ],
)
def test_jsonc_keeps_its_last_commas(before, after):
    added = SettingsFile("a.jsonc", before.encode(), allow_comments=True, allow_commas=True)
    added.settings["b"] = 2
    assert added.content().decode() == after
    removed = SettingsFile("a.jsonc", added.content(), allow_comments=True, allow_commas=True)
    del removed.settings["b"]
    assert removed.content().decode() == before
