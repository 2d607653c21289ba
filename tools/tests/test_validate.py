import json
import os

import pytest

from testing.shell import run

FIELDS = ("key", "value", "rule", "got", "want")


def rules(result, kind="violation"):
    return [line["rule"] for line in result.of(kind)]


def validate(repo, body, *flags):
    return repo.run("cl-validate", *flags, stdin=f"Subject\n\n{body}\n")


def test_the_invalid_cases_of_the_protocol_suite(repo, data):
    cases = sorted((data / "protocol-suite/invalid").glob("*.txt"))
    assert cases
    for case in cases:
        result = repo.run("cl-validate", "--strict", stdin=case.read_bytes())
        found = [{name: line[name] for name in FIELDS} for line in result.of("violation")]
        assert found == json.loads(case.with_suffix(".expected.json").read_bytes())["violations"]
        assert result.status == 1
        assert all(line["fix"] for line in result.of("violation"))


def test_the_valid_and_boundary_cases_of_the_protocol_suite(data):
    cases = list((data / "protocol-suite").glob("[vb]*/*.txt"))
    assert cases
    for case in cases:
        result = run("cl-validate", "--strict", stdin=case.read_bytes())
        assert result.status == (3 if "follows" in case.name else 0), case.name


@pytest.mark.parametrize("flags", [(), ("--strict",)])
def test_examples_and_attributions_are_accepted(repo, flags):
    body = "```\nBlast: wide\nRecord-Id: x\n```\n\nsigned-off-by: A\nClaude-Session: 1"
    result = validate(repo, body, *flags)
    assert result.lines[1:] == [{"type": "end", "status": 0, "records": 0}]


@pytest.mark.parametrize(
    ("body", "violations", "warnings"),
    [
        ("Limit: a\nFixes: #1\nVerified-by: A\nFollow-up: b", [], []),
        ("Limit: a\nRuledout: b | c\nWran: d\nConfidence: high", ["unknown-key"] * 3, []),
        ("Tested: on my phone", [], ["unknown-key"]),
        ("Limit:\nRuled-out: a |\nRecord-Id: 1\nCommitLore-Version: 2", ["format"] * 4, []),
        (r"Limit: a\nWarn: b", [], ["typed-newline"]),
        pytest.param("Ruled-out: a | b | c", [], ["ambiguous-split"], id="p6"),
        pytest.param("Expires: 2027-2-30", ["format"], [], id="l3-unpadded"),
        pytest.param("Expires: 2027-02-30", ["format"], [], id="l3-no-such-day"),
        pytest.param("Limit: a\nwrapped\nSigned-off-by: A", [], ["prose"], id="p3"),
    ],
)
def test_shape(repo, body, violations, warnings):
    result = validate(repo, body)
    assert (rules(result), rules(result, "warning")) == (violations, warnings)
    assert result.status == bool(violations)


def test_a_named_dialect_is_allowed_unless_strict(repo):
    repo.git("config", "commitlore.dialect", "lore")
    assert validate(repo, "Limit: a\nConfidence: high").status == 0
    assert rules(validate(repo, "Confidence: high\nFixes: #1", "--strict")) == ["unknown-key"] * 2


def test_a_real_verbose_commit_is_checked_as_stored(repo):
    repo.git("config", "core.commentChar", ";")
    repo.write(".git/hooks/commit-msg", '#!/bin/sh\ncl-validate --message-file "$1" >.git/seen\n')
    (repo.path / ".git/hooks/commit-msg").chmod(0o755)
    repo.write("big", "\nBlast: wide\nRecord-Id: x\n\n" * 50_000)
    repo.git("add", "big")
    commit = ("git", "commit", "--verbose", "--edit", "-m")
    assert repo.run(*commit, "Subject\n\nUndo: never").status == 1
    assert repo.run(*commit, "Subject\n\nUndo: easy").status == 0


def test_lines_are_those_of_the_file(repo):
    repo.write("message", "# a\n\nSubject\n\n\n# b\nLimit: a\nUndo: never\n")
    [violation] = repo.run("cl-validate", "--message-file", "message").of("violation")
    assert violation["line"] == 8


def test_the_mended_block_passes(repo):
    [warning] = validate(repo, "Limit: a\nwrapped\nWarn: b\n\nCo-authored-by: A").of("warning")
    mended = warning["fix"].partition("\n")[2]
    assert mended == "Limit: a wrapped\nWarn: b"
    assert validate(repo, mended).of("warning") == []


def test_every_input_finds_the_same_fault_under_any_config(repo):
    message = "Subject\n\n---\n\nUndo: never\n"
    repo.commit("Start")
    repo.commit(message, files={"message": message})
    for setting in ("log.showSignature true", "color.ui always", "trailer.separators ="):
        repo.git("config", *setting.split())
    for flags in ([], ["--message-file=message"], ["--commit=HEAD"], ["--range=HEAD~..HEAD"]):
        [violation] = repo.run("cl-validate", *flags, stdin=message).of("violation")
        assert (violation["rule"], violation["line"]) == ("enum", 5)


def test_one_id_with_two_texts_is_reported_once(repo):
    blocks = [f"Limit: {text}\nRecord-Id: r-twice1" for text in "abc"]
    assert rules(validate(repo, "\n\n".join(blocks))) == ["duplicate-id"]
    repo.commit(f"Subject\n\n{blocks[0]}\n")
    repo.note(f"{blocks[0]}\nProvenance: inherited abcd")
    assert repo.run("cl-validate", "--commit=HEAD").status == 0
    repo.note(blocks[1])
    assert rules(repo.run("cl-validate", "--commit=HEAD")) == ["duplicate-id"]


def test_ids_resolve_against_earlier_history_only(repo):
    repo.record("r-first1")
    early = repo.record("r-second", says="Follows: r-first1\nFollows: r-third1")
    repo.record("r-third1", says="Supersedes: r-second")
    [violation] = repo.run("cl-validate", "--range=HEAD~2..").of("violation")
    assert (violation["sha"], violation["value"]) == (early, "r-third1")
    assert rules(validate(repo, "Limit: b\nRecord-Id: r-first1"), "warning") == ["redeclared-id"]
    assert rules(validate(repo, "Supersedes: r-myself\nRecord-Id: r-myself")) == ["dangling-ref"]
    assert validate(repo, "Limit: a\nRecord-Id: r-fourth\n\nFollows: r-fourth").status == 0


def test_a_derived_ref_resolves(repo):
    repo.commit("Subject\n\nConstraint: a\n", "a")
    [ref] = repo.sh("git log | cl-parse").refs
    assert validate(repo, f"Supersedes: {ref}").status == 0


def test_a_merge_may_name_the_records_it_brings_in(repo):
    repo.commit("Start")
    repo.git("switch", "--create", "topic")
    repo.record("r-topic1", "a")
    repo.git("switch", "main")
    assert validate(repo, "Follows: r-topic1").status == 1
    repo.git("merge", "--no-ff", "--no-commit", "topic")
    assert validate(repo, "Follows: r-topic1").status == 0


def test_what_could_not_be_checked_is_a_gap(repo, tmp_path):
    repo.record("r-first1")
    repo.record("r-second", says="Follows: r-first1")
    shallow = repo.clone(tmp_path / "shallow", "--depth=1")
    result = shallow.run("cl-validate", "--commit=HEAD")
    assert result.status == 3
    assert "shallow-clone" in result.gaps
    assert validate(shallow, "Follows: r-second").status == 0
    result = repo.run("cl-validate", f"--range={'0' * 40}..HEAD")
    assert (result.status, result.gaps) == (3, ["unknown-range-start"])
    assert run("cl-validate", stdin="Subject\n\nFollows: r-first1").gaps == ["no-repository"]


@pytest.mark.parametrize(
    ("value", "encoding"), [("日本語", "utf-8-sig"), ("日本語", "utf-16"), ("café", "latin-1")]
)
def test_any_encoding_in_and_utf8_out(repo, value, encoding):
    message = f"Subject\r\n\r\nUndo: {value}\r\n".encode(encoding)
    env = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "cp1252"}
    [violation] = repo.run("cl-validate", stdin=message, env=env).of("violation")
    assert violation["got"] == value


def test_a_message_over_the_limit_is_refused_or_in_history_a_gap(repo):
    message = "Subject\n\n" + "x" * 2**20
    repo.commit(message, files={"message": message})
    for flags in ([], ["--message-file=message"]):
        result = repo.run("cl-validate", *flags, stdin=message)
        assert result.status == 2
        assert "1 MiB" in result.stderr
    assert repo.run("cl-validate", "--commit=HEAD").gaps == ["oversized"]


FETCH_NOTES = ("fetch", "origin", "+refs/notes/commitlore:refs/notes/remotes/origin/commitlore")


def test_fetched_notes_are_checked_as_they_stand(repo, tmp_path):
    repo.commit("Start", "a")
    repo.note("Blast: huge")
    clone = repo.clone(tmp_path / "clone")

    def faults():
        clone.git(*FETCH_NOTES)
        return [v["value"] for v in clone.run("cl-validate", "--commit", "HEAD").of("violation")]

    assert faults() == ["huge"]
    clone.git("update-ref", "refs/notes/commitlore", "refs/notes/remotes/origin/commitlore")
    repo.note("Blast: vast")
    assert faults() == ["vast"]
    clone.note("Undo: never")
    assert faults() == ["never", "vast"]


@pytest.mark.parametrize("source", ["git log", "git log --format=raw", "git log | cl-parse"])
def test_a_log_on_stdin_is_refused_rather_than_passed(repo, source):
    repo.record("r-first1", says="Blast: huge")
    result = repo.sh(f"{source} | cl-validate")
    assert result.status == 2
    assert "--range" in result.stderr


@pytest.mark.parametrize("tool", ["cl-validate", "cl-gate"])
def test_a_range_that_cannot_be_read_names_the_cause(repo, tmp_path, tool):
    repo.grow(3)
    clone = repo.clone(tmp_path / "clone", "--depth=1")
    for text, cause in (("", "an empty value"), ("HEAD~2..HEAD", "git fetch --unshallow")):
        result = clone.run(tool, "--range", text)
        assert result.status == 2
        assert cause in result.stderr
