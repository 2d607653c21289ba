"""The index is only a cache: whatever happens to it, the answers stay the same."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from testing.repo import Repo


def index_file(repo):
    [path] = (repo.path / ".git/lorepipe").glob("index-*.sqlite")
    return path


def assert_equals_a_scan(repo, expected):
    indexed = repo.run("cl-context", "--all")
    assert indexed.stdout == repo.run("cl-context", "--all", "--no-index").stdout
    assert (indexed.status, sorted(indexed.refs)) == (0, expected)


def test_the_index_follows_head_and_notes(repo, tmp_path):
    repo.record("r-first1", "a")
    repo.record("r-second", "a")
    assert repo.run("cl-index").lines[-1] == {
        "type": "end",
        "status": 0,
        "commits": 2,
        "records": 2,
    }
    repo.git("worktree", "add", "-b", "other", str(tmp_path / "other"))
    other = Repo(tmp_path / "other")
    other.record("r-other1", "a")
    repo.git("reset", "--hard", "HEAD~1")
    assert_equals_a_scan(other, ["r-first1", "r-other1", "r-second"])
    assert_equals_a_scan(repo, ["r-first1"])
    repo.note("Warn: careful\nRecord-Id: r-noted1\n")
    assert_equals_a_scan(repo, ["r-first1", "r-noted1"])
    repo.git("update-ref", "-d", "refs/notes/commitlore")
    assert_equals_a_scan(repo, ["r-first1"])


def test_an_amend_reads_one_commit(repo):
    repo.grow(50)
    Memory.open(Repository(str(repo.path)))
    repo.git("commit", "--amend", "--allow-empty", "--message=Reworded")
    read = []
    assert Memory.open(Repository(str(repo.path)), progress=read.append).commit_count == 50
    assert read == [1]


def test_tips_that_were_pruned_do_no_harm(repo):
    repo.record("r-first1")
    repo.record("r-doomed")
    repo.run("cl-index")
    repo.git("reset", "--hard", "HEAD~1")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    repo.record("r-second")
    assert_equals_a_scan(repo, ["r-first1", "r-second"])


def test_replace_refs_are_honoured_when_they_come_and_go(repo):
    repo.record("r-first1")
    repo.record("r-second")
    repo.run("cl-index")
    repo.git("replace", "--graft", "HEAD")
    assert_equals_a_scan(repo, ["r-second"])
    repo.git("replace", "--delete", repo.head)
    assert_equals_a_scan(repo, ["r-first1", "r-second"])


def test_no_index_stores_nothing(repo):
    repo.record("r-first1")
    assert repo.run("cl-context", "--no-index").refs == ["r-first1"]
    assert not (repo.path / ".git/lorepipe").exists()


@pytest.mark.parametrize("warm", [False, True])
def test_twenty_queries_during_a_rebuild_that_is_killed(repo, warm):
    repo.grow(8500, record_every=100)
    if warm:
        repo.run("cl-index")

    def start(*command):
        return subprocess.Popen(command, cwd=repo.path, stdout=subprocess.PIPE)

    with start("cl-index", "--rebuild") as rebuild:
        queries = [start("cl-context") for _ in range(20)]
        answers = {queries[0].communicate()[0]}
        rebuild.kill()
    answers |= {query.communicate()[0] for query in queries[1:]}
    assert answers == {repo.run("cl-context", "--no-index").stdout.encode()}
    assert repo.run("cl-index").status == 0


def test_a_short_budget_gives_a_partial_answer_and_resumes(repo):
    repo.grow(8500, record_every=100)
    seen = []
    for _ in range(3):
        memory = Memory.open(Repository(str(repo.path)), budget=0)
        seen.append((len(memory.records()), [gap.reason for gap in memory.gaps]))
    assert seen == [(40, ["index-unfinished"]), (80, ["index-unfinished"]), (85, [])]


def test_an_open_memory_survives_a_rebuild_from_another_branch(repo):
    repo.record("r-first1")
    repo.record("r-second")
    memory = Memory.open(Repository(str(repo.path)))
    repo.git("switch", "--orphan", "other")
    repo.record("r-other1")
    repo.run("cl-index", "--rebuild")
    assert [record.ref for record in memory.records()] == ["r-second", "r-first1"]


def overwrite(path):
    path.write_bytes(b"not a database" * 1000)


def truncate(path):
    os.truncate(path, 8192)


def zero_the_middle(path):
    content = path.read_bytes()
    path.write_bytes(content[:12288] + bytes(len(content) - 12288))


def executing(sql):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(sql)

    return damage


def block_the_folder(path):
    shutil.rmtree(path.parent)
    path.parent.write_text("a file where the folder should be")


def corrupt_everything(path):
    for file in path.parent.iterdir():
        overwrite(file)


@pytest.mark.parametrize(
    "damage",
    [
        overwrite,
        truncate,
        zero_the_middle,
        block_the_folder,
        corrupt_everything,
        executing("DROP TABLE handles"),
        executing("UPDATE declarations SET body = x'c1'"),
    ],
)
def test_a_damaged_or_unwritable_index_changes_no_answer(repo, damage):
    repo.record("r-first1", "a")
    before = repo.run("cl-context", "a")
    damage(index_file(repo))
    assert repo.run("cl-context", "a") == before
    repo.record("r-second", "a")
    assert_equals_a_scan(repo, ["r-first1", "r-second"])


@pytest.mark.parametrize(("damage", "status"), [(corrupt_everything, 0), (block_the_folder, 2)])
def test_rebuild_mends_damage_and_reports_what_it_cannot_write(repo, damage, status):
    repo.record("r-first1")
    repo.run("cl-index")
    damage(index_file(repo))
    assert repo.run("cl-index", "--rebuild").status == status


def test_an_index_from_other_code_is_neither_read_nor_damaged(repo):
    repo.record("r-first1", "a")
    repo.run("cl-index")
    executing("DELETE FROM declarations")(index_file(repo))
    older = index_file(repo).rename(index_file(repo).with_name("index-00000000.sqlite"))
    content = older.read_bytes()
    assert_equals_a_scan(repo, ["r-first1"])
    assert older.read_bytes() == content


def test_no_git_a_failing_git_and_no_commits_are_three_answers(repo, tmp_path):
    assert repo.run("cl-context").lines[-1] == {
        "type": "end",
        "status": 0,
        "commits": 0,
        "records": 0,
    }
    first = repo.record("r-first1")
    repo.record("r-second")
    missing = repo.run(shutil.which("cl-context"), env={"PATH": str(tmp_path)})
    assert missing.status == 2
    assert missing.stderr == "cl-context: git is not installed, or not on PATH\n"
    (repo.path / ".git/objects" / first[:2] / first[2:]).unlink()
    broken = repo.run("cl-context")
    assert (broken.status, broken.refs) == (2, [])
    (repo.path / ".git/refs/heads/main").write_text("garbage")
    assert repo.run("cl-context").status == 2


def test_a_reader_that_leaves_early(repo):
    repo.grow(1500, record_every=1)
    result = repo.sh("cl-context | head -1")
    assert (len(result.lines), result.stderr) == (1, "")
    assert len(repo.run("cl-context").refs) == 1500


def test_an_oversized_message_or_note_is_a_gap(repo):
    repo.record("r-toobig", says="Limit: " + "x" * 2**20)
    repo.record("r-normal")
    repo.note("Warn: " + "x" * 2**20)
    result = repo.run("cl-context")
    assert (result.status, result.refs, result.gaps) == (3, ["r-normal"], ["oversized"] * 2)


def test_git_config_changes_no_answer(repo):
    repo.record("r-first1", "é.py")
    repo.move("é.py", "b.py")
    expected = repo.run("cl-context", "b.py", "--no-index")
    settings = """log.showSignature=true color.ui=always diff.external=false trailer.separators==
        diff.renames=false diff.renameLimit=1 i18n.logOutputEncoding=UTF-16 format.pretty=oneline
        diff.orderFile=absent diff.relative=true core.abbrev=5 notes.displayRef=refs/notes/*"""
    for setting in settings.split():
        repo.git("config", *setting.split("=", 1))
    assert repo.run("cl-context", "b.py") == expected
    assert expected.refs == ["r-first1"]
