"""GitLab, as a job of GitLab CI sees it."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote

import msgspec
from msgspec import Struct

from lorepipe.ci.api import Api, Comment, Idle, Job, Merged, Review, Sha, pushed, variable
from lorepipe.errors import LorepipeError

_RUNNER = "GitLab CI"


class _User(Struct):
    username: str


class _Note(Struct):
    id: int
    body: str
    author: _User


class _Request(Struct):
    iid: int
    state: str
    sha: Sha | None = None
    squash_commit_sha: str | None = None
    merge_commit_sha: str | None = None


class GitLab:
    read_advice = "set GITLAB_TOKEN to a token with the scope `read_api`"
    comment_advice = "set GITLAB_TOKEN to a token with the scope `api`"
    push_advice = "the project must allow job tokens to push to its repository"

    def __init__(self, login: str | None = None) -> None:
        self._login = login
        self._token = os.environ.get("GITLAB_TOKEN", "").strip()

    def job(self, trunk: str | None) -> Job:
        head = _sha("CI_COMMIT_SHA") or variable("CI_COMMIT_SHA", _RUNNER)
        if number := os.environ.get("CI_MERGE_REQUEST_IID"):
            if not number.isdecimal():
                raise LorepipeError("CI_MERGE_REQUEST_IID is not a number")
            return Review(
                # A merged-results pipeline runs on a trial merge, which is not the author's work.
                head=_sha("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or head,
                base=_sha("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
                target=variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", _RUNNER),
                number=int(number),
                may_comment=bool(self._token),
            )
        if branch := os.environ.get("CI_COMMIT_BRANCH"):
            trunk = trunk or variable("CI_DEFAULT_BRANCH", _RUNNER)
            return pushed(branch, _sha("CI_COMMIT_BEFORE_SHA"), head, trunk)
        return Idle("the pipeline is not for a merge request or a branch")

    def name(self, number: int) -> str:
        return f"merge request !{number}"

    def head_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def number_in(self, message: str) -> int | None:
        found = re.search(r"(?m)^See merge request [^\s!]*!([0-9]{1,9})$", message)
        return int(found[1]) if found else None

    def merged_with(self, sha: str) -> list[Merged]:
        path = f"{self._home}/repository/commits/{sha}/merge_requests"
        return list(filter(None, map(_merged, self._api.pages(path, list[_Request]))))

    def merged(self, number: int) -> Merged | None:
        return _merged(self._api.get(f"{self._home}/merge_requests/{number}", _Request))

    def login(self) -> str:
        return self._login or self._api.get("/user", _User).username

    def comments(self, number: int) -> Iterator[Comment]:
        for note in self._api.pages(self._notes(number), list[_Note]):
            yield Comment(note.id, note.author.username, note.body)

    def add_comment(self, number: int, body: str) -> None:
        self._api.send("POST", self._notes(number), {"body": body})

    def edit_comment(self, number: int, comment: int, body: str) -> None:
        self._api.send("PUT", f"{self._notes(number)}/{comment}", {"body": body})

    def summarize(self, markdown: str) -> bool:
        return False

    def _notes(self, number: int) -> str:
        return f"{self._home}/merge_requests/{number}/notes"

    @cached_property
    def _home(self) -> str:
        return f"/projects/{quote(variable('CI_PROJECT_ID', _RUNNER), safe='')}"

    @cached_property
    def _api(self) -> Api:
        token = self._token or os.environ.get("CI_JOB_TOKEN", "").strip()
        header = "PRIVATE-TOKEN" if self._token else "JOB-TOKEN"
        return Api(variable("CI_API_V4_URL", _RUNNER), token, {header: token} if token else {})


def _sha(name: str) -> str | None:
    value = os.environ.get(name)
    try:
        return str(msgspec.convert(value, Sha)) if value else None
    except msgspec.ValidationError:
        raise LorepipeError(f"{name} is not a full commit id") from None


def _merged(request: _Request) -> Merged | None:
    if request.state != "merged" or not request.sha:
        return None
    # GitLab may put a merge commit on top of the squash commit.
    return Merged(request.iid, request.sha, request.squash_commit_sha or request.merge_commit_sha)
