import pytest

from lorepipe.git.patch import FilePatch, Line
from lorepipe.guard.passages import code_passages, prose_passages


def kinds(path, text):
    file = FilePatch(path, [Line(*line) for line in enumerate(text.split("\n"), 1)])
    return [passage.kind for passage in code_passages([file]) if "redis" in passage.text]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "x = 1  # redis"),
        ("a.py", '"""One.\n\nimport redis\n"""'),
        ("a.py", 'raise Error("we cannot reach redis")'),
        ("a.ts", "f(); // redis"),
        ("a.ts", "/* one\nredis */"),
        ("a.ts", " * redis"),
        ("README.md", "import redis"),
        ("tests/a.py", "import redis"),
        ("package-lock.json", '"redis": "4"'),
        ("uv.lock", 'name = "redis"'),
    ],
)
def test_talk_about_code_is_no_evidence(path, text):
    assert kinds(path, text) == []


@pytest.mark.parametrize(
    ("path", "text", "kind"),
    [
        ("a.py", '"""One."""\nimport redis', "dependency"),
        ("a.c", "#include <redis.h>", "dependency"),
        ("a.js", "const r = require('redis')", "dependency"),
        ("requirements-dev.txt", "redis==5", "dependency"),
        ("a.ts", 'import { redis } from "./local"', "code"),
        ("a.py", "from app.stores import redis", "code"),
        ("package.json", '"name": "redis",', "code"),
        ("package.json", '"redis": "^4",', "dependency"),
        ("a.ts", 'glob("src/*"); /* one */ open("redis://host")', "code"),
    ],
)
def test_code_is(path, text, kind):
    assert kinds(path, text)[0] == kind


def test_a_plan_is_read_by_the_sentence():
    passages = prose_passages("One\nwraps. Two\n\n- three\n- a.b", "plan.md")
    assert [(passage.line, passage.text.strip()) for passage in passages] == [
        (1, "One\nwraps."),
        (2, "Two"),
        (4, "- three"),
        (5, "- a.b"),
    ]
