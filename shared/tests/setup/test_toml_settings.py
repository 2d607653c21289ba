import tomllib

import pytest

from lorepipe.setup.toml_settings import TomlText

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
