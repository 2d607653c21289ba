import gzip
import json
import os

import pygit2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.patch import commit_changes, read_patch, staged_changes, uncommitted_changes
from lorepipe.git.repository import Repository
from testing.repo import Repo


def summary(diff):
    raw = diff.encode() if isinstance(diff, str) else diff
    return [(file.path, file.added, file.removed) for file in read_patch(raw)]


def by_libgit2(patch):
    lines = [line for hunk in patch.hunks for line in hunk.lines]
    added = [(x.new_lineno, x.content.rstrip("\r\n")) for x in lines if x.origin == "+"]
    removed = [(x.old_lineno, x.content.rstrip("\r\n")) for x in lines if x.origin == "-"]
    return patch.delta.new_file.path, added, removed


def test_reads_the_whole_corpus_and_agrees_with_libgit2_where_that_can(data):
    compared = 0
    with gzip.open(data / "guard/diffs.jsonl.gz", "rt") as file:
        for diff in (json.loads(line)["diff"] for line in file):
            ours = summary(diff)
            assert len(ours) == ("\n" + diff).count("\ndiff --git ")
            try:
                theirs = [by_libgit2(patch) for patch in pygit2.Diff.parse_diff(diff)]
            except pygit2.GitError:
                continue
            assert ours == theirs
            compared += 1
    assert compared > 190


TRICKY = ["a", "", "-- x", "++ y", "- ", "--", "@@ -1 +1 @@", "diff --git a/x b/x", "\\ no", "\f"]
texts = st.lists(st.sampled_from(TRICKY), max_size=10).map("\n".join).map(str.encode)


@given(texts, texts, st.integers(0, 3))
def test_lines_that_look_like_diff_syntax_are_content(old, new, context):
    patch = pygit2.Patch.create_from(old, new, "f", "f", context_lines=context)
    assert summary(patch.data) == ([by_libgit2(patch)] if old != new else [])


@pytest.mark.parametrize("name", ["a/b.py", "with space.py", 'é "q"\t.py'])
@pytest.mark.parametrize(
    "command",
    [
        "diff HEAD^",
        "diff --no-prefix HEAD^",
        "diff --src-prefix=old/ --dst-prefix=new/ HEAD^",
        "-c diff.mnemonicPrefix=true diff HEAD^",
        "-c diff.suppressBlankEmpty=true diff HEAD^",
        "diff --color=always HEAD^",
        "log -1 -p --stat",
        "log -1 -p --graph --color=always",
        "format-patch -1 --stdout",
    ],
)
def test_every_shape_that_git_writes(repo, name, command):
    repo.commit("One", files={name: "a\n\nb\n"})
    repo.commit("Two\n\n- a list\n+ of things", files={name: "a\n\nc", f"{name}.new": "n\n"})
    diff = repo.git(*command.split())
    expected = [(name, [(3, "c")], [(3, "b")]), (f"{name}.new", [(1, "n")], [])]
    assert summary(diff) == summary(diff.replace("\n", "\r\n")) == expected


def test_renames_binaries_and_deletions(repo):
    repo.commit("One", files={"old name": "same\n" * 9, "gone": "x\n"})
    repo.git("mv", "old name", "new name")
    repo.git("rm", "gone")
    repo.commit("Two", files={"an image": b"\0\1"})
    files = list(read_patch(repo.git("show", "--binary").encode()))
    assert [(file.path, file.old_path, file.added, file.removed) for file in files] == [
        ("an image", None, [], []),
        ("gone", None, [], [(1, "x")]),
        ("new name", "old name", [], []),
    ]
    assert {file.commit for file in files} == {repo.head}


def test_a_merge_adds_only_what_no_parent_had(repo):
    repo.commit("Base", files={"f": "base\n"})
    repo.git("switch", "-c", "side")
    repo.commit("Side", files={"f": "side\n"})
    repo.git("switch", "main")
    repo.commit("Main", files={"f": "main\n"})
    repo.git("merge", "side", check=False)
    repo.commit("Merge", files={"f": "main\nside\nown\n"})
    assert summary(repo.git("show")) == [("f", [(3, "own")], [])]
    log = repo.git("log", "-p", "--cc", "--graph", "--date-order")
    added = [file.added for file in read_patch(log.encode())]
    assert added == [[(3, "own")], [(1, "main")], [(1, "side")], [(1, "base")]]


def test_diff_u(repo):
    repo.write("old/s/f.c", "a\n")
    repo.write("new/s/f.c", "a\nb\n")
    assert summary(repo.run("diff", "-ru", "old", "new").stdout) == [("s/f.c", [(2, "b")], [])]


@pytest.mark.parametrize("counts", ["-1,1 +1,1", "-1,90 +1,90"])
def test_miscounted_hunks(counts):
    diff = "".join(f"--- a/{name}\n+++ b/{name}\n@@ {counts} @@\n x\n+y\n+z\n" for name in "fg")
    assert summary(diff) == [(name, [(2, "y"), (3, "z")], []) for name in "fg"]


def test_a_name_that_is_not_utf8(repo):
    repo.commit("One", files={os.fsdecode(b"caf\xe9"): "x\n"})
    assert summary(repo.git("show"))[0][0] == "caf\\xe9"


def test_text_without_added_and_removed_lines_is_refused(repo):
    with pytest.raises(LorepipeError, match="not a unified diff"):
        summary("Dear all,\n--- \n+ one\n")
    repo.commit("One", files={"f": "x\n"})
    with pytest.raises(LorepipeError, match="word diff"):
        summary(repo.git("show", "--word-diff"))


def added(changes):
    return {file.path: file.added for file in changes.files}


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_before_the_first_commit(tmp_path, hashing):
    repo = Repo.init(tmp_path / "new", f"--object-format={hashing}")
    repo.write(".gitignore", "ignored\n")
    repo.git("add", ".")
    for name, content in {"loose": "a\r\nb", "ignored": "c", "image": b"\0"}.items():
        repo.write(name, content)
    (repo.path / "link").symlink_to("loose")
    staged = {".gitignore": [(1, "ignored")]}
    untracked = {"loose": [(1, "a"), (2, "b")], "image": [], "link": []}
    assert added(staged_changes(Repository(repo.path))) == staged
    assert added(uncommitted_changes(Repository(repo.path))) == staged | untracked


def test_diff_settings_change_nothing(repo):
    first = repo.commit("One", files={"b/f": "one\n", "sub/g": ""})
    repo.write(".git/info/attributes", "* diff=loud\n")
    repo.write("b/f", "one\ntwo\n")
    settings = "diff.external=false diff.loud.textconv=false diff.noprefix=true diff.relative=true"
    for setting in f"{settings} color.diff=always log.showRoot=false diff.orderFile=no".split():
        repo.git("config", *setting.split("="))
    opened = Repository(repo.path / "sub")
    assert added(uncommitted_changes(opened)) == {"b/f": [(2, "two")]}
    assert added(commit_changes(opened, [first])) == {"b/f": [(1, "one")], "sub/g": []}


def test_a_touched_file_is_no_change_and_the_index_is_left_alone(repo):
    repo.commit("One", "f")
    os.utime(repo.path / "f", (1, 1))
    before = (repo.path / ".git/index").read_bytes()
    assert not uncommitted_changes(Repository(repo.path))
    assert (repo.path / ".git/index").read_bytes() == before


def test_missing_blobs_are_a_gap_and_hide_no_other_commit(repo, tmp_path):
    shas = [repo.commit("One", "f"), repo.commit("Two", "f"), repo.commit("Three", "g")]
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", "--filter=blob:none")
    changes = commit_changes(Repository(clone.path), shas)
    assert [gap.reason for gap in changes.gaps] == ["partial-clone"]
    assert [file.path for file in changes.files if file.added] == ["g"]


def test_the_edge_of_a_shallow_clone_did_not_add_everything(repo, tmp_path):
    repo.commit("One", "f")
    head = repo.commit("Two", "g")
    changes = commit_changes(Repository(repo.clone(tmp_path / "clone", "--depth=1").path), [head])
    assert (changes.files, [gap.reason for gap in changes.gaps]) == ([], ["shallow-clone"])


def test_an_oversized_untracked_file_is_refused_by_name(repo):
    repo.write("huge.sql", "x" * 9000)
    os.truncate(repo.path / "huge.sql", DIFF_LIMIT.size + 1)
    with pytest.raises(LorepipeError, match=r"huge\.sql.* 256 MiB"):
        uncommitted_changes(Repository(repo.path))


@pytest.mark.parametrize(
    ("attributes", "encode"),
    [
        ("f -diff", str.encode),
        ("f binary", lambda text: text.replace("\n", "\r\n").encode()),
        ("", lambda text: text.encode("utf-16")),
        ("", lambda text: text.encode("utf-16-le")),
        ("", lambda text: text.replace("one", "one\0").encode()),
    ],
)
def test_text_that_git_will_not_diff_is_read(repo, attributes, encode):
    old = "select one from the table;\n"
    repo.commit("One", files={".gitattributes": attributes, "f": encode(old), "a.png": b"\0\1"})
    repo.write("f", encode(f"{old}drop it;\n"))
    repo.write("a.png", b"\x89PNG\0\2")
    expected = {"f": [(2, "drop it;")], "a.png": []}
    assert added(uncommitted_changes(Repository(repo.path))) == expected
    repo.git("add", ".")
    assert added(staged_changes(Repository(repo.path))) == expected
    changes = commit_changes(Repository(repo.path), [repo.commit("Two")])
    assert (added(changes), [file.unread for file in changes.files]) == (expected, ["binary", None])
    repo.write("new", encode(f"{old}drop it;"))
    assert list(added(uncommitted_changes(Repository(repo.path)))["new"])[1] == (2, "drop it;")


def test_a_lost_blob_is_a_gap_and_hides_no_other_file(repo):
    shas = [repo.commit("One", "a"), repo.commit("Two", "b", "c", "d"), repo.commit("Three", "e")]
    blob = repo.git("rev-parse", "HEAD:c")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    changes = commit_changes(Repository(repo.path), shas)
    assert list(added(changes)) == ["a", "b", "d", "e"]
    assert [(gap.reason, gap.detail.split()[0]) for gap in changes.gaps] == [
        ("missing-object", "c")
    ]
    repo.write("c", "changed")
    repo.write("d", "changed")
    changes = uncommitted_changes(Repository(repo.path))
    assert (list(added(changes)), len(changes.gaps)) == (["d"], 1)


@given(texts, texts, st.integers(1, 40))
def test_split_hunks_keep_every_line_and_its_number(old, new, size):
    for file in read_patch(pygit2.Patch.create_from(old, new, "f", "f").data):
        again = file.with_hunks(b"".join(file.split_hunks(size)))
        for side in ("added", "removed"):
            joined = {}
            for number, text in getattr(again, side):
                joined[number] = joined.get(number, "") + text
            assert joined == dict(getattr(file, side))
