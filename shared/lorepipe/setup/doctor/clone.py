"""Git itself, and whether this clone holds all the records."""

import re
from collections.abc import Iterator
from shlex import quote

from lorepipe.git.repository import Repository
from lorepipe.history import gaps
from lorepipe.history.memory import Memory
from lorepipe.setup import git_settings
from lorepipe.setup.choices import Choices
from lorepipe.setup.doctor.finding import Finding, edits_among, failed, passed, skipped, warned

_OLDEST_GIT = (2, 30)  # For `git config --fixed-value`.


def git_version(repo: Repository) -> Iterator[Finding]:
    version = repo.text("version").removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_GIT:
        yield passed("git", f"version {version}")
    else:
        wanted = ".".join(map(str, _OLDEST_GIT))
        yield failed("git", f"version {version} is too old", f"install git {wanted} or later")


def history(repo: Repository) -> Iterator[Finding]:
    memory = Memory.open(repo)
    unseen = [gap for gap in memory.gaps if gap.reason != "notes-unfetched"]
    for gap in unseen:
        cause, _, mend = gap.detail.rpartition("; ")
        yield warned("history", cause or mend, mend.removeprefix("run ") if cause else "")
    if not unseen:
        yield passed("history", "nothing that holds a record is missing from this clone")


def notes(repo: Repository) -> Iterator[Finding]:
    remotes = repo.config.subsections("remote", "url")
    edits = edits_among(git_settings.fetch_notes(repo, Choices()))
    if not remotes:
        yield skipped("notes", "there is no remote to fetch notes from")
    elif needs := [change.detail for edit in edits if (change := edit.describe())]:
        detail = f"git fetch should {', and '.join(needs)}"
        yield warned("notes", detail, "commitlore doctor --fix", lambda: edits)
    elif gaps.unfetched_notes(repo):
        remote = "origin" if "origin" in remotes else remotes[0]
        yield warned("notes", f"{remote}'s notes were never fetched", f"git fetch {quote(remote)}")
    else:
        yield passed("notes", "git fetch brings the records that are kept in notes")
