import gzip
import json
import os

import pygit2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorepipe.errors import LorepipeError
from lorepipe.git.patch import read_patch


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


@given(texts, texts, st.integers(1, 40))
def test_split_hunks_keep_every_line_and_its_number(old, new, size):
    for file in read_patch(pygit2.Patch.create_from(old, new, "f", "f").data):
        again = file.with_hunks(b"".join(file.split_hunks(size)))
        for side in ("added", "removed"):
            joined = {}
            for number, text in getattr(again, side):
                joined[number] = joined.get(number, "") + text
            assert joined == dict(getattr(file, side))
