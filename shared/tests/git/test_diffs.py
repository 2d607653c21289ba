import os

import pytest

from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.diffs import commit_changes, staged_changes, uncommitted_changes
from lorepipe.git.repository import Repository
from testing.repo import Repo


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
