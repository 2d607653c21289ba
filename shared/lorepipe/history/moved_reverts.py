"""Finding what a revert undoes, when a rebase or a pick has given that commit another id."""

from lorepipe.decoding import decode_document
from lorepipe.git.commits import Commit, existing_commits
from lorepipe.git.process import Git, GitError
from lorepipe.git.trees import changes
from lorepipe.protocol.messages import subject_of
from lorepipe.protocol.reverts import reverted_subject

_SEARCHED = 250


def current_name(git: Git, revert: Commit, name: str) -> str:
    """What `revert` calls `name`, as its own history knows that commit."""
    unreached = ("rev-list", "--max-count=1", name, f"^{revert.sha}", "--")
    is_ancestor = existing_commits(git, [name]) and not git.run(*unreached)
    return name if is_ancestor else moved_target(git, revert) or name


def moved_target(git: Git, revert: Commit) -> str | None:
    """The one recent ancestor with the quoted subject, if the revert changes only its files."""
    subject = reverted_subject(subject_of(decode_document(revert.message)))
    if not subject or not revert.parents:
        return None
    listing = ("rev-list", f"--max-count={_SEARCHED}", "--no-merges", "--format=%H %s")
    rows = (row.partition(" ") for row in git.text(*listing, *revert.parents, "--").split("\n"))
    namesakes = [sha for sha, _, said in rows if said == subject and sha != "commit"]
    if len(namesakes) != 1:
        return None
    try:
        both = changes(git, [*namesakes, revert.sha])
    except GitError:
        return None  # A partial clone may lack the trees.
    done, undone = ({change.path for change in both.of(sha)} for sha in (*namesakes, revert.sha))
    return namesakes[0] if undone <= done else None
