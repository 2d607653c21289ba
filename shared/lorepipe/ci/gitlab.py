"""GitLab, as a job of GitLab CI sees it: its pipelines and its API."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lorepipe.ci.api import (
    Api,
    ApiError,
    Comment,
    ForgeProject,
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
    title: str = ""
    description: str | None = None
    target_branch: str = ""
    sha: Sha | None = None
    squash_commit_sha: str | None = None
    merge_commit_sha: str | None = None


class GitLab:
    read_advice = "set GITLAB_TOKEN to a token with the scope `read_api`"
    comment_advice = "set GITLAB_TOKEN to a token with the scope `api`"
    push_advice = "the project must allow job tokens to push to its repository"

    def __init__(self, login: str | None = None, project: ForgeProject | None = None) -> None:
        """Without a `project`, the job's environment names it."""
        self._login = login
        self._token = os.environ.get("GITLAB_TOKEN", "").strip()
        self._api_url = project.api_url if project else None
        self._name = project.name if project else None

    def read_job(self, trunk: str | None) -> Job:
        head = _read_sha("CI_COMMIT_SHA") or require_variable("CI_COMMIT_SHA", _RUNNER)
        if number := os.environ.get("CI_MERGE_REQUEST_IID"):
            return self._read_request_job(number, head)
        if not (branch := os.environ.get("CI_COMMIT_BRANCH")):
            return Idle("the pipeline is not for a merge request or a branch")
        trunk = trunk or require_variable("CI_DEFAULT_BRANCH", _RUNNER)
        job = choose_push_job(branch, _read_sha("CI_COMMIT_BEFORE_SHA"), head, trunk)
        return self._add_open_request(job) if isinstance(job, Review) else job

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

    def _read_request_job(self, number: str, head: str) -> Review:
        """Return the job of a merge request pipeline. A fork's runs in the fork."""
        if not number.isdecimal():
            raise LorepipeError("CI_MERGE_REQUEST_IID is not a number")
        self._name = os.environ.get("CI_MERGE_REQUEST_PROJECT_ID") or None
        in_fork = self._name not in (None, os.environ.get("CI_PROJECT_ID"))
        url = os.environ.get("CI_MERGE_REQUEST_PROJECT_URL")
        base = _read_sha("CI_MERGE_REQUEST_DIFF_BASE_SHA")
        return Review(
            # A merged-results pipeline runs on a trial merge, which is not the author's work.
            head=_read_sha("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or head,
            base=base,
            starts_at_base=in_fork and base is not None,
            upstream=f"{url}.git" if in_fork and url else None,
            target=require_variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", _RUNNER),
            number=int(number),
            may_comment=bool(self._token),
        )

    def _add_open_request(self, job: Review) -> Review:
        """Point a branch pipeline's job at the branch's merge request, if it has one."""
        first = os.environ.get("CI_OPEN_MERGE_REQUESTS", "").partition(",")[0]
        path, _, number = first.strip().rpartition("!")
        if not number.isdecimal():
            return job
        job = replace(job, number=int(number), may_comment=bool(self._token))
        if path != os.environ.get("CI_PROJECT_PATH", path):
            self._name = path
            job.upstream = f"{require_variable('CI_SERVER_URL', _RUNNER)}/{path}.git"
        # Not every GitLab lets a job token ask. The report names the range that was checked.
        with suppress(ApiError):
            request = self._api.get(f"{self._home}/merge_requests/{number}", _Request)
            job.target = request.target_branch or job.target
        return job

    def _locate_notes(self, number: int) -> str:
        return f"{self._home}/merge_requests/{number}/notes"

    @property
    def _home(self) -> str:
        name = self._name or require_variable("CI_PROJECT_ID", _RUNNER)
        return f"/projects/{quote(name, safe='')}"

    @cached_property
    def _api(self) -> Api:
        token = self._token or os.environ.get("CI_JOB_TOKEN", "").strip()
        header = "PRIVATE-TOKEN" if self._token else "JOB-TOKEN"
        return Api(
            self._api_url or require_variable("CI_API_V4_URL", _RUNNER),
            token,
            {header: token} if token else {},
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
    result = request.squash_commit_sha or request.merge_commit_sha
    return Merged(request.iid, request.sha, result, request.title, request.description or "")
