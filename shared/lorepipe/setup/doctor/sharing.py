"""Whether this clone's notes reach the team. The remote is judged as it was last fetched."""

from collections.abc import Iterator
from shlex import quote

from lorepipe.git.notes import NOTES_REF, tracking_ref
from lorepipe.git.repository import Repository
from lorepipe.printable import counted
from lorepipe.setup.doctor.finding import Finding, passed, skipped, warned
from lorepipe.survival.sync import privacy, sync_remote
from lorepipe.survival.sync.merging import Merge

_NAME = "notes-sync"


def notes_sync(repo: Repository) -> Iterator[Finding]:
    remote, remotes = sync_remote(repo), repo.config.subsections("remote", "url")
    if not remotes:
        yield skipped(_NAME, "there is no remote to share notes with")
    elif remote not in remotes:
        mend = f"git config commitlore.syncRemote {quote(remotes[0])}"
        yield warned(_NAME, f"no push shares the notes, since no remote is named {remote}", mend)
    elif waiting := _unpublished(repo, remote):
        detail = f"{remote} lacks your changes to {counted(waiting, 'note')} on its commits"
        yield warned(_NAME, detail, f"commitlore sync {quote(remote)}")
    else:
        yield passed(_NAME, f"no note is waiting to be sent to {remote}")


def _unpublished(repo: Repository, remote: str) -> int:
    if NOTES_REF not in repo.refs:
        return 0
    outgoing = Merge(repo, repo.refs[NOTES_REF], repo.refs.get(tracking_ref(remote))).outgoing
    tips = privacy.tracked_branches(repo, remote).values()
    return len(privacy.reached(repo, outgoing, tips))
