"""Each kind of file, as editors, Windows and PowerShell save it, gives the clean file's result."""

import codecs
import importlib
import json
import os

import pytest

from testing import samples
from testing.repo import Repo


def crlf(text):
    return text.replace("\n", "\r\n")


FORMS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: crlf(text).encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + crlf(text).encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "unmarked-le": lambda text: text.encode("utf-16-le"),
    "unmarked-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "cp1252": lambda text: text.replace("→", "->").encode("cp1252"),
    "blank-lines": lambda text: f"\n \n{text}\n\t\n\n".encode(),
    "no-last-newline": lambda text: text.rstrip("\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}
LIMIT, REDIS = samples.LIMIT, "shared Redis cache"
DISTILLED = "A shared Redis cache | it is one more service to operate"
HARVEST = "harvest --transcript given", "draft", DISTILLED
VERIFY = "harvest_verify --transcript talk --draft given", "draft", LIMIT
# The text, the command that reads it as `given` or on stdin, a type of line and words in it.
KINDS = {
    "message": (samples.MESSAGE, "parse given", "record", f'"{LIMIT}"}}, {{"key": "Ruled-out"'),
    "checked message": (samples.MESSAGE + "Undo: café\n", "validate", "violation", '"café"'),
    "message file": (
        samples.MESSAGE + "Undo: café\n",
        "validate --message-file given",
        "violation",
        '"café"',
    ),
    "log": (samples.LOG, "parse --no-repo given", "record", f'"{LIMIT}"'),
    "graph": (samples.GRAPH_LOG, "parse --no-repo given", "record", f'"{LIMIT}"'),
    "mail": (samples.MAIL, "parse --no-repo given", "record", f'"{LIMIT}"'),
    "diff": (samples.DIFF, "guard --no-stdin --diff given", "match", '"sessions.py", "line": 2'),
    "proposal": (samples.PROPOSAL, "guard --no-stdin --proposal @given", "match", REDIS),
    "stream": (samples.STREAM, "inject --stdin", "context", f"Limit: {LIMIT}"),
    "draft": (samples.DRAFT, *VERIFY),
    "draft stream": (samples.DRAFT_STREAM, *VERIFY),
    "policy": (samples.POLICY, "auto", "setting", '"max_records_per_commit", "value": 3'),
    "plain transcript": (samples.PLAIN, *HARVEST),
    "claude": (samples.CLAUDE, *HARVEST),
    "codex": (samples.CODEX, *HARVEST),
    "gemini": (samples.GEMINI, *HARVEST),
    "journal": (samples.JOURNAL, "journal --db given list", "entry", '"Open the café"'),
    "lore": (samples.LORE, "backfill --from-lore --dry-run", "draft", f'"{LIMIT}"'),
    "instructions": (samples.INSTRUCTIONS, "constraints", "constraint", f'"{LIMIT}"'),
}
# Git itself would store these as one line, so the right result is a warning.
ONE_LINE_TO_GIT = ("checked message", "message file")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = Repo.init(tmp_path_factory.mktemp("project"))
    repo.commit("Add sessions", "sessions.py")
    repo.commit(samples.MESSAGE, "sessions.py")
    repo.write("talk", samples.PLAIN)
    return repo, repo.git("rev-parse", "HEAD^")


@pytest.fixture
def read(project, capfd, monkeypatch):
    """Runs a tool in this process: some hundreds of new ones would prove nothing more."""
    repo, first = project
    places = {
        "auto": ".commitlore-policy.json",
        "backfill": f".lore/decisions/{first}.yaml",
        "constraints": "AGENTS.md",
    }
    monkeypatch.chdir(repo.path)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(command, content):
        name, *arguments = command.split()
        path = repo.path / places.get(name, "given")
        repo.write(path, content)
        stdin = os.dup(0)
        try:
            with path.open("rb") as file:
                os.dup2(file.fileno(), 0)
            importlib.import_module(f"lorepipe_tools.{name}").tool(["--json", *arguments])
        finally:
            os.dup2(stdin, 0)
            os.close(stdin)
            path.unlink()
        return [json.loads(line) for line in capfd.readouterr().out.splitlines()]

    return run


def said(lines, kind):
    return " ".join(json.dumps(x, ensure_ascii=False) for x in lines if x["type"] == kind)


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_of_a_file_gives_its_values(read, kind):
    text, command, answer, words = KINDS[kind]
    for form, save in FORMS.items():
        lines = read(command, save(text))
        if form == "cp1252" and kind == "stream":  # Its contract is UTF-8.
            assert "line 2 of stdin is malformed: Invalid UTF-8" in said(lines, "error")
            continue
        if form == "cr" and kind in ONE_LINE_TO_GIT:
            assert '"line-ending"' in said(lines, "warning")
        else:
            assert words in said(lines, answer), (form, lines)
        assert not said(lines, "gap") + said(lines, "error") + said(lines, "rejection"), form


@pytest.mark.parametrize(
    ("kind", "old", "new", "answer", "words"),
    [
        ("message", "Limit:", "LIMIT:", "record", f'"key": "Limit", "value": "{LIMIT}"'),
        ("checked message", "Limit:", "limit:", "violation", "Limit"),
        ("checked message", "module", "Module", "violation", "module"),
        ("log", "Ruled-out:", "Ruled-Out:", "record", '"key": "Ruled-out"'),
        ("diff", "+++ b/sessions.py", "+++ b/sessions.py ", "match", '"sessions.py"'),
        ("proposal", "shared Redis cache", "SHARED REDIS CACHE", "match", REDIS),
        ("stream", '{"type": "record"', '\ufeff{"type": "record"', "context", LIMIT),
        ("stream", '"record"', '"Record"', "error", "'Record'"),
        ("stream", '"type"', '"Type"', "error", "missing required field `type`"),
        ("draft", '"Limit"', '"limit"', "rejection", "write Limit"),
        ("draft", '"transcript"', '"Transcript"', "rejection", "'Transcript'"),
        ("draft", '"records"', '"Records"', "error", "no list of records"),
        ("policy", "suggest", "Suggest", "error", r"not \"Suggest\""),
        ("policy", "mode", "Mode", "error", r"\"Mode\" is none of the keys"),
        ("plain transcript", "Assistant:", "ASSISTANT:", "draft", DISTILLED),
        ("plain transcript", "Assistant:", "\x1b[1mAssistant:\x1b[0m", "draft", DISTILLED),
        ("journal", '"checkpoint"', '"Checkpoint"', "entry", '"kind": "checkpoint"'),
        ("journal", '"goal"', '"Goal"', "entry", '"goal": "Open the café"'),
        ("lore", "constraints:", "Constraints:", "draft", LIMIT),
        ("instructions", "Key Architectural", "KEY ARCHITECTURAL", "constraint", LIMIT),
        ("checked message", "Keep", "Keep\0", "error", "NUL"),
        ("proposal", "Sessions", "Sessions\0", "error", "NUL"),
    ],
)
def test_another_spelling_is_understood_or_named(read, kind, old, new, answer, words):
    text, command, *_ = KINDS[kind]
    assert old in text
    lines = read(command, text.replace(old, new).encode())
    assert words in said(lines, answer), lines


@pytest.mark.parametrize("form", ["unmarked-le", "unmarked-be", "utf-32", "cr"])
def test_a_journal_stays_readable_after_an_append(repo, form):
    repo.write(".cortexlog.jsonl", FORMS[form](samples.JOURNAL))
    assert repo.run("cl-journal", "trace", "--claim", "Déjà vu", "--outcome", "pending").status == 0
    listed = repo.run("cl-journal", "list", "--json")
    assert (listed.status, len(listed.of("entry"))) == (0, 5)
    assert [e["trace_id"] for e in listed.of("entry") if e["claim"] == "Déjà vu"] == ["t3"]
