import json
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from testing.shell import run

SCHEMAS = Path(__file__).parents[1] / "schemas"


def validator(name):
    return Draft202012Validator(json.loads((SCHEMAS / f"{name}.schema.json").read_text()))


def read_all(folder):
    return {file.name: json.loads(file.read_text()) for file in folder.glob("*.schema.json")}


def test_schemas_have_not_drifted_from_the_structs(tmp_path):
    assert run(sys.executable, SCHEMAS / "generate.py", tmp_path).status == 0
    assert read_all(SCHEMAS) == read_all(tmp_path), "run `nox -s schemas`"


def test_schemas_are_valid_json_schema():
    for schema in read_all(SCHEMAS).values():
        Draft202012Validator.check_schema(schema)


def test_real_output_validates(repo):
    repo.record("r-first1", "a.py")
    says = "Ruled-out: Redis for sessions | no one runs it\nBlast: system\nFollows: r-first1"
    repo.record("r-second1", "a.py", says=says)
    result = repo.sh(r"""
        cl-index
        cl-context a.py
        cl-gate --range HEAD~..HEAD
        git log | cl-parse | cl-guard --proposal 'Use Redis for sessions'
        printf 'Subject\n\nBlast: huge\nRuled-out: a | b | c\n' | cl-validate
        printf 'Subject\n\nLimit: not yet a commit\n' | cl-parse
        printf '' | cl-parse
        cl-stale --no-such-flag
    """)
    for line in result.lines:
        validator(line["type"]).validate(line)
        validator("line").validate(line)
    expected = {"begin", "record", "approval", "match", "violation", "warning", "gap", "error"}
    assert {line["type"] for line in result.lines} >= expected


@pytest.mark.parametrize(
    ("line", "valid"),
    [
        ({"type": "weather"}, True),
        ({"type": "error", "message": "no", "extra": 1}, True),
        ({"type": "error"}, False),
        ({"type": "end", "status": "0"}, False),
        ({"type": "record", "ref": "r", "sha": None, "trailers": [{"key": "Limit"}]}, False),
        ({"message": "untagged"}, False),
    ],
)
def test_any_line_is_open_to_additions_and_strict_about_the_rest(line, valid):
    assert validator("line").is_valid(line) == valid
