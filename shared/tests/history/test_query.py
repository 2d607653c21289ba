"""Which records a path gets: scope, renames, and the ways to spell a path."""

import os

import pytest

from testing.repo import Repo

BODY = "".join(f"line {number} of a file that git can recognise\n" for number in range(20))


def refs(repo, *arguments):
    result = repo.run("cl-context", *arguments)
    assert result.status == 0, result.stdout
    return sorted(result.refs)


def notices(result):
    return [notice["reason"] for notice in result.of("notice")]


def test_a_record_carries_its_commits_facts(repo):
    sha = repo.record("r-aaaaaa", "a.py", "b.py", date="2026-03-01T14:00:00+02:00")
    [record] = repo.run("cl-context", "a.py").of("record")
    expected = {
        "id": "r-aaaaaa",
        "sha": sha,
        "author": "Ada <ada@example.com>",
        "committed_at": "2026-03-01T12:00:00Z",
        "subject": "Decide r-aaaaaa",
        "source": "commit",
        "paths": ["a.py", "b.py"],
        "lifecycle": "active",
        "flags": [],
        "trust": "claim",
    }
    assert {key: record[key] for key in expected} == expected


def test_a_file_renamed_twice_keeps_its_records(repo):
    repo.record("r-first1", files={"a.py": BODY})
    repo.move("a.py", "b.py")
    repo.record("r-second", "b.py")
    repo.git("mv", "b.py", "c.py")
    repo.commit("Rename and edit", "c.py")
    repo.record("r-other1", "other.py")
    assert refs(repo, "c.py") == ["r-first1", "r-second"]
    assert refs(repo, "c.py", "other.py") == ["r-first1", "r-other1", "r-second"]
    assert {tuple(r["paths"]) for r in repo.run("cl-context", "c.py").of("record")} == {("c.py",)}


def test_an_old_name_leads_to_the_file_and_says_so(repo):
    repo.record("r-first1", "a.py")
    repo.move("a.py", "b.py")
    result = repo.run("cl-context", "a.py")
    assert (result.refs, notices(result)) == (["r-first1"], ["renamed-path"])


def test_a_reused_name_is_another_file(repo):
    repo.record("r-oldold", "a.py")
    repo.move("a.py", "b.py")
    repo.record("r-newnew", "a.py")
    assert refs(repo, "a.py") == ["r-newnew"]
    assert refs(repo, "b.py") == ["r-oldold"]


def test_a_file_renamed_there_and_back(repo):
    repo.record("r-first1", "a.py")
    repo.move("a.py", "b.py")
    repo.record("r-second", "b.py")
    repo.move("b.py", "a.py")
    assert refs(repo, "a.py") == ["r-first1", "r-second"]


def test_a_record_follows_a_rename_made_on_a_parallel_branch(repo):
    repo.commit("Start", files={"a.py": BODY})
    repo.git("branch", "topic")
    repo.move("a.py", "b.py")
    repo.git("switch", "topic")
    repo.record("r-topic1", "a.py")
    repo.git("switch", "main")
    repo.git("merge", "topic")
    assert refs(repo, "b.py") == ["r-topic1"]


def test_a_rename_that_a_merge_discarded_hides_nothing(repo):
    repo.record("r-first1", "a.py")
    repo.git("switch", "-c", "topic")
    repo.move("a.py", "b.py")
    repo.git("switch", "main")
    repo.git("merge", "--strategy=ours", "topic")
    assert refs(repo, "a.py") == ["r-first1"]


def test_a_rename_made_inside_a_merge(repo):
    repo.record("r-first1", "a.py")
    repo.git("switch", "-c", "topic")
    repo.commit("Side", "side.py")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "--no-commit", "topic")
    repo.move("a.py", "b.py")
    assert refs(repo, "b.py") == ["r-first1"]


def test_a_renamed_folder_keeps_file_and_folder_records(repo):
    repo.record("r-files1", "old/deep/a.py", "old/b.py")
    repo.record("r-gone01", "old/gone.py")
    repo.git("rm", "old/gone.py")
    repo.record("r-folder", "x", says="Warn: careful\nX-Scope: old/")
    repo.move("old", "lib/new")
    repo.commit("Add a file", "lib/new/later.py")
    assert refs(repo, "lib/new/deep/a.py") == ["r-files1", "r-folder"]
    assert refs(repo, "lib/new/later.py") == ["r-folder"]
    assert refs(repo, "lib") == ["r-files1", "r-folder", "r-gone01"]
    assert refs(repo, "x") == []


def test_paths_are_literal(repo):
    names = ["src/auth/x", "src/authz/x", "a_b", "axb", "[id].py", "i.py", "é x.py", "%", ":(top)"]
    for number, name in enumerate(names):
        repo.record(f"r-name0{number}", name)
    for number, name in enumerate(names):
        assert refs(repo, name.removesuffix("/x")) == [f"r-name0{number}"]


def test_every_spelling_of_a_path_finds_its_repository(repo, tmp_path):
    repo.record("r-aaaaaa", "src/a.py")
    (tmp_path / "link").symlink_to(repo.path)
    (repo.path / "alias.py").symlink_to("src/a.py")
    outside, below = Repo(tmp_path), Repo(repo.path / "src")
    assert refs(outside, repo.path / "src/a.py") == ["r-aaaaaa"]
    assert refs(outside, "link/src/a.py") == ["r-aaaaaa"]
    assert refs(outside, "-C", "repo", "-C", "src", "a.py") == ["r-aaaaaa"]
    assert refs(below, "a.py") == refs(below, "../src/./") == refs(below, "..") == ["r-aaaaaa"]
    assert refs(repo, "alias.py") == ["r-aaaaaa"]


def test_a_submodule_answers_for_its_own_files(repo, tmp_path):
    library = Repo.init(tmp_path / "library")
    library.record("r-inner1", "a.py")
    repo.git("submodule", "add", str(library.path), "vendor")
    repo.record("r-outer1", "a.py")
    assert repo.run("cl-context", "vendor/a.py").refs == ["r-inner1"]


def test_an_unknown_path_differs_from_a_path_without_records(repo):
    repo.record("r-others", "other.py")
    repo.commit("Start", "plain.py")
    assert notices(repo.run("cl-context", "plain.py")) == []
    assert notices(repo.run("cl-context", "typo.py")) == ["unknown-path"]


def test_a_path_outside_any_repository_is_an_error(repo):
    result = repo.run("cl-context", "../elsewhere")
    assert result.status == 2
    assert "../elsewhere is not in a git repository" in result.stderr


@pytest.mark.parametrize(("conflict", "paths"), [(True, ["both"]), (False, ["both", "side"])])
def test_a_merge_covers_what_it_resolved_or_else_brought_in(repo, conflict, paths):
    repo.commit("Start", "both")
    repo.git("switch", "-c", "topic")
    repo.commit("Side", "side", "both")
    repo.git("switch", "main")
    repo.commit("Main", "both" if conflict else "main")
    repo.git("merge", "--no-commit", "topic", check=False)
    repo.record("r-merge1")
    assert repo.run("cl-context").of("record")[0]["paths"] == paths


def test_x_scope_is_percent_decoded(repo):
    repo.commit("Start", "a#1%.py")
    repo.record("r-scoped", says="Limit: small\nX-Scope: a%231%25.py")
    assert refs(repo, "a#1%.py") == ["r-scoped"]


def test_any_bytes_in_names_and_messages(repo):
    odd = [os.fsdecode(b"caf\xe9.py"), os.fsdecode(b"caf\xe8.py"), 'new\nline\t"\x1b[31m.py']
    for number, name in enumerate(odd):
        repo.record(f"r-bytes{number}", name)
    repo.git("config", "i18n.commitEncoding", "ISO-8859-1")
    repo.commit(b"Latin\n\nLimit: d\xe9j\xe0 vu\n", "latin.py")
    repo.git("config", "--unset", "i18n.commitEncoding")
    repo.commit("\ufeffWindows\r\n\r\nLimit: 日本語\r\nBlast: local\r\n", "cjk.py")
    for number, name in enumerate(odd):
        assert refs(repo, name) == [f"r-bytes{number}"]
    legacy = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    text = repo.run("cl-context", "--text", env=legacy).stdout
    assert "Limit: déjà vu\n" in text
    assert "Limit: 日本語\n" in text
    assert "\x1b" not in text


def test_case_is_ignored_where_git_ignores_it(repo):
    repo.record("r-aaaaaa", "Src/Éclair.py")
    assert refs(repo, "src/éclair.py") == []
    repo.git("config", "core.ignoreCase", "true")
    assert refs(repo, "src/éclair.py") == refs(repo, "SRC") == ["r-aaaaaa"]


def test_key_selects_records_and_text_shows_that_key_alone(repo):
    repo.record("r-tested", says="Limit: small\nUnverified: on Windows")
    repo.record("r-plain1")
    assert refs(repo, "--key", "unverified") == ["r-tested"]
    text = repo.run("cl-context", "--key", "Unverified", "--text").stdout
    assert "on Windows" in text
    assert "small" not in text
    assert notices(repo.run("cl-context", "--key", "Limits")) == ["unknown-key"]


def test_a_follows_chain_comes_with_its_record(repo):
    repo.record("r-first1", "a", says="Limit: the root\nFollows: r-absent\nFollows: r-third1")
    repo.record("r-second", "b", says="Follows: r-first1")
    repo.record("r-third1", "c", says="Follows: r-second\nSupersedes: r-first1")
    [record] = repo.run("cl-context", "c").of("record")
    assert [(link["ref"], link["lifecycle"]) for link in record["chain"]] == [
        ("r-second", "active"),
        ("r-first1", "superseded"),
        ("r-absent", None),
    ]


def test_a_link_or_submodule_keeps_the_records_about_itself(repo, tmp_path):
    library = Repo.init(tmp_path / "library")
    library.record("r-inner1", "a.py")
    repo.git("submodule", "add", str(library.path), "vendor")
    repo.record("r-pinned")
    (repo.path / "settings").symlink_to(tmp_path / "elsewhere")
    repo.record("r-linked")
    assert repo.run("cl-context", "vendor").refs == ["r-inner1", "r-pinned"]
    assert refs(repo, "settings") == ["r-linked"]


def test_an_empty_path_is_not_the_whole_repository(repo):
    repo.record("r-first1", "a.py")
    result = repo.run("cl-context", "")
    assert (result.status, result.refs) == (2, [])


def test_a_shallow_clone_does_not_say_never(repo, tmp_path):
    repo.commit("Start", "old.py")
    repo.move("old.py", "new.py")
    clone = repo.clone(tmp_path / "clone", "--depth=1")
    (notice,) = clone.run("cl-context", "old.py").of("notice")
    assert "this clone can see" in notice["detail"]
