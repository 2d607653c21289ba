import pytest

from lorepipe.git import revisions
from lorepipe.git.repository import GitError, Repository


@pytest.fixture
def merged(repo):
    base = repo.commit("Base", "a")
    repo.git("switch", "-c", "side")
    side = repo.commit("Side", "b")
    repo.git("switch", "-")
    main = repo.commit("Main", "c")
    repo.git("merge", "--no-edit", "side")
    return Repository(str(repo.path)), base, side, main, repo.head


def test_commits_are_listed_by_ancestry(merged):
    git, base, side, main, merge = merged
    assert revisions.list_commits(git, [merge], first_parent=True) == [merge, main, base]
    assert revisions.list_commits(git, [merge], [main], oldest_first=True) == [side, merge]
    assert revisions.list_commits(git, [merge], merges=True) == [merge]
    assert revisions.list_commits(git, [], [base]) == []
    assert revisions.find_unreached(git, [base, side], [main]) == {side}
    assert revisions.merge_base(git, main, side) == base
    assert revisions.is_ancestor(git, side, merge)
    assert not revisions.is_ancestor(git, side, main)


def test_a_ref_moves_only_from_where_it_is_expected(merged):
    git, base, side, *_ = merged
    revisions.update_ref(git, "refs/x/y", base, old="")
    with pytest.raises(GitError):
        revisions.update_ref(git, "refs/x/y", side, old="")
    assert revisions.list_refs(git, "refs/x") == {"refs/x/y": base}
    assert revisions.read_reflog(git, "refs/stash", limit=1) == []
