"""cl-parse, as a user runs it."""

import json
import subprocess

import pytest

from testing.repo import Repo
from testing.shell import run

MESSAGE = "Keep it small\n\nLimit: café only\nRecord-Id: r-small1\n"
BOTH_ROUTES = pytest.mark.parametrize("flag", ["", "--no-repo"])


def field(result, name):
    return {record["ref"]: record[name] for record in result.of("record")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_a_bare_message_in_any_encoding(repo, encoding):
    repo.write("message", MESSAGE.replace("\n", "\r\n").encode(encoding))
    (record,) = repo.run("cl-parse", "message").of("record")
    assert (record["sha"], record["subject"]) == (None, "Keep it small")
    assert record["trailers"][0] == {"key": "Limit", "value": "café only"}
    assert not (repo.path / ".git/lorepipe").exists()


def test_empty_input_is_a_gap():
    result = run("cl-parse", stdin="")
    assert (result.status, result.gaps) == (3, ["empty-input"])


def test_its_own_stream_is_refused():
    result = run("cl-parse", stdin=run("cl-parse", stdin=MESSAGE).stdout)
    assert result.status == 2
    assert "already JSON" in result.stderr


@pytest.mark.parametrize("options", ["", "--oneline", "--format=short", "--abbrev-commit --graph"])
def test_the_repository_supplies_what_the_log_lacks(repo, options):
    sha = repo.record("r-first1", "a.py")
    repo.note("Warn: noted\nRecord-Id: r-noted1")
    repo.move("a.py", "b.py")
    repo.record("r-second", "c.py", says="Supersedes: r-first1")
    result = repo.sh(f"git log {options} HEAD~ | cl-parse")
    assert field(result, "lifecycle") == {"r-first1": "superseded", "r-noted1": "active"}
    assert field(result, "paths")["r-first1"] == ["b.py"]
    assert field(result, "sha")["r-first1"] == sha
    assert result.lines[-1] == {"type": "end", "status": 0, "commits": 2, "records": 2}


def test_forged_text_is_ignored_for_a_commit_that_is_here(repo):
    repo.record("r-first1")
    assert repo.sh("git log | sed s/first1/forged/ | cl-parse").refs == ["r-first1"]


def test_a_foreign_abbreviation_that_fits_a_commit_here_is_read_as_text(repo):
    repo.record("r-first1")
    log = f"commit {repo.head[:7]}\nAuthor: B <b@x>\nDate: -\n\n    Other\n\n    Warn: theirs\n"
    assert list(field(repo.run("cl-parse", stdin=log), "subject").values()) == ["Other"]


@pytest.mark.parametrize("revisions", ["other", "--branches"])
def test_commits_that_head_does_not_reach(repo, revisions):
    repo.record("r-first1", "a")
    repo.git("switch", "--quiet", "--create", "other")
    repo.record("r-second", "b", says="Supersedes: r-first1")
    repo.git("switch", "--quiet", "main")
    result = repo.sh(f"git log {revisions} | cl-parse")
    assert field(result, "lifecycle") == {"r-second": "active", "r-first1": "superseded"}
    assert field(result, "paths")["r-second"] == ["b"]


def test_a_foreign_log_builds_no_index(repo, tmp_path):
    repo.record("r-ours01")
    other = Repo.init(tmp_path / "other", "--object-format=sha256")
    other.record("r-theirs")
    assert repo.run("cl-parse", stdin=other.git("log")).refs == ["r-theirs"]
    assert not (repo.path / ".git/lorepipe").exists()
    mixed = f"{other.git('log')}\n\n{repo.git('log')}"
    assert repo.run("cl-parse", stdin=mixed).refs == ["r-ours01", "r-theirs"]


@pytest.mark.parametrize("pretty", ["oneline", "short", "reference", "%H", "%h"])
def test_a_log_without_bodies_needs_its_repository(repo, pretty):
    repo.record("r-first1")
    repo.record("r-second")
    log = repo.git("log", f"--format={pretty}")
    for result in (run("cl-parse", stdin=log), repo.run("cl-parse", "--no-repo", stdin=log)):
        assert result.status == 2
        assert "no message bodies" in result.stderr


def test_a_listed_commit_that_is_not_here_is_a_gap(repo):
    result = repo.run("cl-parse", stdin=f"{repo.record('r-first1')}\n{'1' * 40}\n")
    assert (result.refs, result.gaps) == (["r-first1"], ["no-bodies"])


@BOTH_ROUTES
def test_an_id_joins_commits_and_equal_words_do_not(repo, flag):
    for name in "ab":
        repo.record("r-first1", name)
        repo.commit("Again\n\nLimit: the same\n", name)
    records = repo.sh(f"git log --name-only | cl-parse {flag}").of("record")
    assert sorted(sorted(record["paths"]) for record in records) == [["a"], ["a", "b"], ["b"]]


@BOTH_ROUTES
def test_strict_keeps_only_what_git_reads(repo, flag):
    repo.commit("Dialect\n\nConstraint: lost\n\nCo-authored-by: B <b@example.com>\n", "a")
    repo.commit("Spaced\n\nLimit: lost\n\nWarn: kept\n", "b")
    repo.record("r-sound1", "c")
    records = repo.sh(f"git log --name-only | cl-parse --strict {flag}").of("record")
    assert [(r["trailers"][0]["value"], r["paths"], r["flags"]) for r in records] == [
        ("stays small", ["c"], []),
        ("kept", ["b"], []),
    ]


@pytest.mark.parametrize("order", ["", "--reverse"])
def test_text_follows_renames_and_reads_our_notes_only(repo, order):
    repo.record("r-first1", "a")
    repo.note("Warn: noted\nRecord-Id: r-noted1")
    repo.git("notes", "add", "--message=Warn: other\nRecord-Id: r-other1")
    repo.move("a", "b")
    repo.move("b", "c")
    result = repo.sh(f"git log {order} --raw --notes --notes=commitlore | cl-parse --no-repo")
    assert field(result, "paths") == {"r-first1": ["c"], "r-noted1": ["c"]}
    assert field(result, "source") == {"r-first1": "commit", "r-noted1": "note"}


@pytest.mark.parametrize("options", ["", "--format=full", "--parents --reverse"])
def test_text_orders_declarations_of_one_second(repo, options):
    for blast in ("local", "system", "module"):
        repo.record("r-first1", says=f"Blast: {blast}", date="1767225600 +0000")
    (record,) = repo.sh(f"git log {options} | cl-parse --no-repo").of("record")
    assert {"key": "Blast", "value": "module"} in record["trailers"]
    assert record["flags"] == []


@pytest.mark.parametrize("options", ["", "--abbrev-commit"])
def test_text_sees_reverts_and_reapplies(repo, options):
    repo.record("r-first1", "a")
    for flags in (["reverted"], []):
        repo.git("revert", "--no-edit", "HEAD")
        result = repo.sh(f"git log {options} | cl-parse --no-repo")
        assert field(result, "flags") == {"r-first1": flags}


def test_text_sees_what_a_reverted_merge_brought_in(repo):
    repo.record("r-first1", "a")
    repo.git("switch", "--quiet", "--create", "other")
    repo.record("r-second", "b")
    repo.git("switch", "--quiet", "main")
    repo.git("merge", "--no-ff", "other")
    repo.git("revert", "--mainline=1", "HEAD")
    result = repo.sh("git log --parents | cl-parse --no-repo")
    assert field(result, "flags") == {"r-first1": [], "r-second": ["reverted"]}


def test_a_series_with_a_cover_letter_and_no_ids(repo):
    repo.commit("Start\n", "a")
    repo.record("r-first1", "b")
    repo.record("r-second", "c")
    result = repo.sh("git format-patch --stdout --cover-letter --zero-commit -2 | cl-parse")
    assert field(result, "paths") == {"r-first1": ["b"], "r-second": ["c"]}
    assert set(field(result, "sha").values()) == {None}


@BOTH_ROUTES
def test_an_oversized_message_is_skipped_with_a_gap(repo, flag):
    repo.record("r-first1")
    repo.record("r-toobig", says="Limit: " + "x" * 2**20)
    result = repo.sh(f"git log | cl-parse {flag}")
    assert (result.status, result.refs, result.gaps) == (3, ["r-first1"], ["oversized"])


def test_records_come_before_the_log_ends(repo):
    repo.record("r-first1")
    repo.record("r-second")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["timeout", "60", "cl-parse"], cwd=repo.path, **pipes) as process:
        process.stdin.write(f"{repo.git('log')}\n".encode())
        process.stdin.flush()
        process.stdout.readline()
        assert json.loads(process.stdout.readline())["ref"] == "r-second"
        process.communicate()


@pytest.mark.parametrize("name", ["commitlore", "oh-my-claudecode"])
@pytest.mark.parametrize("flag", ["", "--strict"])
def test_text_and_repository_find_the_same_records(history, name, flag):
    log = "git log --format=raw --notes=commitlore"
    ours, text = (history(name).sh(f"{log} | cl-parse {flag} {n}") for n in ("", "--no-repo"))
    assert ours.refs
    assert sorted(ours.refs) == sorted(text.refs)


def test_a_log_of_commit_lines_alone_is_not_a_message(repo):
    log = "".join(f"commit {repo.record(name)}\n\n\n" for name in ("r-first1", "r-second"))
    assert repo.run("cl-parse", stdin=log).refs == ["r-first1", "r-second"]
    assert repo.run("cl-parse", "--no-repo", stdin=log).status == 2


def test_strict_reads_what_is_sound_in_a_fetched_note(repo, tmp_path):
    repo.commit("Start", "a")
    repo.note("Constraint: mapped\nWarn: kept")
    clone = repo.clone(tmp_path / "clone")
    clone.git("fetch", "origin", "refs/notes/commitlore:refs/notes/remotes/origin/commitlore")
    ours, fetched = (each.sh("git log | cl-parse --strict").of("record") for each in (repo, clone))
    assert ours
    assert fetched == ours


def test_names_that_stat_cut_short_are_a_gap_where_only_the_text_is_read(repo):
    repo.record("r-deepdeep", "folder/" * 20 + "a.py")
    assert repo.sh("git log --stat | cl-parse --no-repo").gaps == ["shortened-paths"]
    assert repo.sh("git log --stat -p | cl-parse --no-repo").gaps == []
