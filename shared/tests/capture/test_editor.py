"""The editor and the question of authorship, on a terminal."""

import codecs
import json
import os
import subprocess

import pytest

from testing.shell import Result
from testing.writers import do

TYPED = "Limit: Café menus stay small,\n  as the printer is slow\nWarn:\nPath: a.py\n"


@pytest.fixture
def repo(repo):
    repo.record("r-first1", "a.py")
    repo.commit("Tidy", "README")
    return repo


def on_terminal(repo, *words, editor="false", keys=b"\n"):
    keyboard, terminal = os.openpty()
    os.write(keyboard, keys)
    done = subprocess.run(
        ["commitlore", *words, "--json"],
        cwd=repo.path,
        env=os.environ | {"GIT_EDITOR": editor},
        stdin=terminal,
        stderr=terminal,
        stdout=subprocess.PIPE,
        timeout=60,
    )
    os.close(keyboard)
    os.close(terminal)
    return Result(done.returncode, done.stdout.decode(), "")


def saving(repo, content):
    repo.write("../saved text", content)
    return "cp '../saved text'"


def trailers(result):
    [record] = result.of("record")
    return {each["key"]: each["value"] for each in record["trailers"]}


def kept(repo):
    return [path.read_text() for path in (repo.path / ".git/lorepipe/edits").glob("*")]


@pytest.mark.parametrize(("keys", "provenance"), [(b"yes\n", "authored"), (b"\n", "drafted")])
def test_only_a_typed_yes_makes_it_authored(repo, keys, provenance):
    result = on_terminal(repo, "record", "--limit", "Small", keys=keys)
    assert trailers(result)["Provenance"] == provenance


@pytest.mark.parametrize(
    "content",
    [
        TYPED.encode(),
        codecs.BOM_UTF8 + TYPED.replace("\n", "\r\n").encode(),
        TYPED.encode("utf-16"),
        TYPED.replace("\n  ", "\n").replace("Limit", "limit").encode("cp1252"),
    ],
    ids=["plain", "windows", "wide", "careless"],
)
def test_the_text_is_read_however_it_was_saved(repo, content):
    written = trailers(on_terminal(repo, "record", editor=saving(repo, content)))
    assert written["Limit"] == "Café menus stay small, as the printer is slow"
    assert (written["X-Scope"], "Warn" in written, kept(repo)) == ("a.py", False, [])


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("Ruled-out: redis\n", ""),
        ("We chose files\n\nLimit: small\n", ""),
        ("Limit: small\nReason: speed\n", ""),
        ("Limit: small\n", "; false"),
        ("Limit: small\n", "; kill -9 $PPID"),
    ],
)
def test_typed_text_outlives_any_failure_and_is_opened_again(repo, text, ending):
    editor = f'save() {{ {saving(repo, text)} "$1"{ending}; }}; save'
    assert on_terminal(repo, "record", editor=editor).status != 0
    assert kept(repo) == [text]
    on_terminal(repo, "record", editor="cat >../seen")
    assert (repo.path / "../seen").read_text() == text


def test_end_of_input_at_the_question_cancels(repo):
    result = on_terminal(repo, "record", editor=saving(repo, "Limit: small\n"), keys=b"\x04")
    assert (result.status, kept(repo)) == (2, ["Limit: small\n"])


def test_an_untouched_template_writes_and_keeps_nothing(repo):
    result = on_terminal(repo, "record", editor="true")
    assert (result.status, kept(repo), repo.git("for-each-ref", "refs/notes")) == (2, [], "")


def test_amending_opens_the_records_own_lines(repo):
    result = on_terminal(repo, "amend", "r-first1", editor="sed -i s/small/tiny/")
    assert trailers(result)["Limit"] == "stays tiny"
    assert "stays small" not in json.dumps(do(repo, "context", "--json", "a.py").lines)
