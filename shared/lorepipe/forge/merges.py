"""Working out which pull request a commit on trunk came from, and how it was merged."""

from collections.abc import Sequence

from lorepipe.decoding import decode
from lorepipe.errors import LorepipeError
from lorepipe.forge.api import ApiError
from lorepipe.forge.checkout import DEEPEN, Checkout
from lorepipe.forge.model import Forge, Merged
from lorepipe.git.commits import Commit, read_commits, walk
from lorepipe.git.process import Git


def possible_squashes(pushed: Sequence[Commit], forge: Forge) -> list[Commit]:
    """Leaves out merge commits, and the ordinary commits deep in a branch that one merged."""
    by_sha = {commit.sha: commit for commit in pushed}
    # GitLab's squash commit is the second parent of a merge commit.
    likely = {sha for commit in pushed for sha in commit.parents[1:]}
    on_trunk = pushed[-1] if pushed else None
    while on_trunk:
        likely.add(on_trunk.sha)
        on_trunk = by_sha.get(on_trunk.parents[0]) if on_trunk.parents else None
    plain = (commit for commit in pushed if len(commit.parents) == 1)
    return [c for c in plain if c.sha in likely or forge.number_in(decode(c.message))]


def pull_of(commit: Commit, forge: Forge, checkout: Checkout) -> Merged | None:
    """The pull request whose merge made this commit."""
    number = forge.number_in(decode(commit.message))
    try:
        pulls = forge.merged_with(commit.sha)
        # Just after a merge, the forge may not yet have linked the commit to its pull request.
        pulls = pulls or _named(number, commit, forge)
    except ApiError as error:
        if found := number and _proven_by_git(number, commit, forge, checkout):
            return found
        advice = forge.read_advice if error.status in (401, 403, 404) else "run the job again"
        raise ApiError(f"{error}; {advice}", error.status) from None
    # A commit is also listed under the pull requests that only contain it.
    made_it = (pull for pull in pulls if pull.result == commit.sha)
    may_have = (pull for pull in pulls if pull.result is None)
    return next(made_it, None) or next(may_have, None)


def own_commits(pull: Merged, result: Commit, forge: Forge, checkout: Checkout) -> list[Commit]:
    """Parents first, and without those of trunk that the pull request merged into itself."""
    head = checkout.need(pull.head, forge.head_ref(pull.number))
    if checkout.is_cut_off(result.parents[0], head):
        raise LorepipeError(f"the checkout is too shallow to tell its commits; {DEEPEN}")
    return list(walk(checkout.repo, [head], [result.parents[0]]))


def replays(git: Git, tip: Commit, originals: Sequence[Commit]) -> list[str]:
    """The run of commits up to `tip` that copy one original each, as a rebase makes them."""
    unmatched = [commit.likeness for commit in originals]
    first_parents = ("rev-list", "--first-parent", f"--max-count={len(originals)}")
    copies = []
    for commit in read_commits(git, git.text(*first_parents, tip.sha, "--").split()):
        if commit.likeness not in unmatched:
            break
        unmatched.remove(commit.likeness)
        copies.append(commit.sha)
    return copies[::-1]


def _named(number: int | None, commit: Commit, forge: Forge) -> list[Merged]:
    try:
        pull = forge.merged(number) if number else None
    except ApiError as error:
        if error.status != 404:  # The number may be an issue's, or another repository's.
            raise
        return []
    return [pull] if pull and pull.result == commit.sha else []


def _proven_by_git(number: int, commit: Commit, forge: Forge, checkout: Checkout) -> Merged | None:
    """Without the API, a message's word is taken if that pull request made the same change."""
    git, parent = checkout.repo, commit.parents[0]
    head = checkout.tip_of(forge.head_ref(number))
    fork = head and git.text("merge-base", parent, head, ok=(0, 1))
    if not head or not fork:
        return None
    change = _patch_id(git, parent, commit.sha)
    is_same = change and change == _patch_id(git, fork, head)
    return Merged(number, head, commit.sha) if is_same else None


def _patch_id(git: Git, old: str, new: str) -> bytes:
    patch = git.run("diff-tree", "--patch", "--unified=0", "--full-index", old, new, "--")
    return git.run("patch-id", "--stable", stdin=patch).partition(b" ")[0]
