"""GitLab, as a job of GitLab CI sees it."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote

import msgspec
from msgspec import Struct

from lorepipe.ci.api import (
    Api,
    Comment,
    Idle,
    Job,
    Merged,
    Review,
    Sha,
    choose_push_job,
    require_variable,
)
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

    def read_job(self, trunk: str | None) -> Job:
        head = _read_sha("CI_COMMIT_SHA") or require_variable("CI_COMMIT_SHA", _RUNNER)
        if number := os.environ.get("CI_MERGE_REQUEST_IID"):
            if not number.isdecimal():
                raise LorepipeError("CI_MERGE_REQUEST_IID is not a number")
            return Review(
                # A merged-results pipeline runs on a trial merge, which is not the author's work.
                head=_read_sha("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or head,
                base=_read_sha("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
                target=require_variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", _RUNNER),
                number=int(number),
                may_comment=bool(self._token),
            )
        if branch := os.environ.get("CI_COMMIT_BRANCH"):
            trunk = trunk or require_variable("CI_DEFAULT_BRANCH", _RUNNER)
            return choose_push_job(branch, _read_sha("CI_COMMIT_BEFORE_SHA"), head, trunk)
        return Idle("the pipeline is not for a merge request or a branch")

    def format_name(self, number: int) -> str:
        return f"merge request !{number}"

    def get_head_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def find_number(self, message: str) -> int | None:
        found = re.search(r"(?m)^See merge request [^\s!]*!([0-9]{1,9})$", message)
        return int(found[1]) if found else None

    def find_merged(self, sha: str) -> list[Merged]:
        path = f"{self._home}/repository/commits/{sha}/merge_requests"
        return list(filter(None, map(_as_merged, self._api.pages(path, list[_Request]))))

    def get_merged(self, number: int) -> Merged | None:
        return _as_merged(self._api.get(f"{self._home}/merge_requests/{number}", _Request))

    def get_login(self) -> str:
        return self._login or self._api.get("/user", _User).username

    def list_comments(self, number: int) -> Iterator[Comment]:
        for note in self._api.pages(self._locate_notes(number), list[_Note]):
            yield Comment(note.id, note.author.username, note.body)

    def add_comment(self, number: int, body: str) -> None:
        self._api.send("POST", self._locate_notes(number), {"body": body})

    def edit_comment(self, number: int, comment: int, body: str) -> None:
        self._api.send("PUT", f"{self._locate_notes(number)}/{comment}", {"body": body})

    def summarize(self, markdown: str) -> bool:
        return False

    def _locate_notes(self, number: int) -> str:
        return f"{self._home}/merge_requests/{number}/notes"

    @cached_property
    def _home(self) -> str:
        return f"/projects/{quote(require_variable('CI_PROJECT_ID', _RUNNER), safe='')}"

    @cached_property
    def _api(self) -> Api:
        token = self._token or os.environ.get("CI_JOB_TOKEN", "").strip()
        header = "PRIVATE-TOKEN" if self._token else "JOB-TOKEN"
        return Api(
            require_variable("CI_API_V4_URL", _RUNNER), token, {header: token} if token else {}
        )


def _read_sha(name: str) -> str | None:
    value = os.environ.get(name)
    try:
        return str(msgspec.convert(value, Sha)) if value else None
    except msgspec.ValidationError:
        raise LorepipeError(f"{name} is not a full commit id") from None


def _as_merged(request: _Request) -> Merged | None:
    if request.state != "merged" or not request.sha:
        return None
    # GitLab may put a merge commit on top of the squash commit.
    return Merged(request.iid, request.sha, request.squash_commit_sha or request.merge_commit_sha)
