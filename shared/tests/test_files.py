from lorepipe.files import WorkTree, find_work_tree, list_git_dirs


def test_work_trees_are_found_as_git_finds_them(repo, tmp_path):
    repo.commit("Start", "src/a.py")
    root, linked = str(repo.path.resolve()), str(tmp_path.resolve() / "linked")
    repo.git("worktree", "add", "--detach", linked)
    common, own = f"{root}/.git", f"{root}/.git/worktrees/linked"
    assert find_work_tree(f"{root}/src/a.py") == WorkTree(root, common, common)
    assert find_work_tree(f"{linked}/src") == WorkTree(linked, own, common)
    assert list_git_dirs(common) == [common, own]


def test_the_search_for_a_work_tree_stops_at_a_ceiling(repo, monkeypatch):
    root = str(repo.path.resolve())
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", root)
    assert find_work_tree(f"{root}/src") is None
    assert find_work_tree(root).root == root
