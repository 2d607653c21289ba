"""The descriptions of merged pull requests, for a clone in a CI job or on someone's machine."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from lorepipe.ci.api import ApiError, Forge, ForgeProject
from lorepipe.ci.github import GitHub
from lorepipe.ci.gitlab import GitLab
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.sync.exchange import get_sync_remote

_REMOTE_URL = re.compile(
    r"(?:\w+://)?(?:[^/@]*@)?(?P<host>[^/:]+)(?::\d+/|[:/])/?(?P<path>.+?)(?:\.git)?/?"
)
_UNKNOWN_COMMIT = 422


class Description(NamedTuple):
    """What a pull request says about itself. The text is anyone's, and is not masked."""

    name: str
    number: int
    title: str
    body: str


def open_pull_requests(repo: Repository) -> Callable[[str], Description | None]:
    """Return a function that asks the forge for the merged pull request of a commit."""
    forge, token = _find_forge(repo)

    def describe(sha: str) -> Description | None:
        try:
            pulls = forge.find_merged(sha)
        except ApiError as error:
            # A commit that was never pushed has no pull request.
            if error.status == _UNKNOWN_COMMIT or "404 Commit Not Found" in str(error):
                return None
            advice = f"; set {token} to a token that can read them" if error.is_refusal else ""
            raise LorepipeError(f"pull requests could not be read: {error}{advice}") from None
        # A commit is also listed under later pull requests that only contain it.
        pull = min(pulls, key=lambda pull: (pull.result != sha, pull.number), default=None)
        if pull is None:
            return None
        return Description(forge.format_name(pull.number), pull.number, pull.title, pull.body)

    return describe


def _find_forge(repo: Repository) -> tuple[Forge, str]:
    """Return the forge, and the variable that holds its token.

    A token goes to a server of the user's own only if the environment names that server.
    """
    found = _REMOTE_URL.fullmatch(repo.config.get(f"remote.{get_sync_remote(repo)}.url") or "")
    host, path = (found["host"].lower(), found["path"]) if found else ("", "")
    known = os.environ.get
    github = known("GITHUB_API_URL") or (host == "github.com" and "https://api.github.com")
    gitlab = known("CI_API_V4_URL") or (host == "gitlab.com" and "https://gitlab.com/api/v4")
    if github and (name := known("GITHUB_REPOSITORY") or path):
        return GitHub(project=ForgeProject(github, name)), "GITHUB_TOKEN"
    if gitlab and (name := known("CI_PROJECT_ID") or path):
        return GitLab(project=ForgeProject(gitlab, name)), "GITLAB_TOKEN"
    raise LorepipeError(
        "the remote is not on github.com or gitlab.com; set GITHUB_API_URL and GITHUB_REPOSITORY,"
        " or CI_API_V4_URL and CI_PROJECT_ID"
    )
