"""GitHub, as a job of GitHub Actions sees it: its events and its API."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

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
from lorepipe.cli.input import read_text
from lorepipe.errors import DIFF_LIMIT, LorepipeError

_Event = TypeVar("_Event")


_RUNNER = "GitHub Actions"
# Later versions leave out `merge_commit_sha`.
_API_VERSION = "2022-11-28"

_BRANCHES = "refs/heads/"


class _Repository(Struct):
    full_name: str = ""
    default_branch: str = "main"


class _Branch(Struct):
    sha: Sha
    ref: str = ""
    repo: _Repository | None = None
    """Null once a fork is deleted."""


class Pull(Struct):
    """A pull request, in the shape that events and the REST API share."""

    number: int
    head: _Branch
    base: _Branch | None = None
    state: str = "open"
    title: str = ""
    body: str | None = None
    merged: bool = False
    merged_at: str | None = None
    merge_commit_sha: str | None = None


class _PullEvent(Struct):
    pull_request: Pull
    repository: _Repository = msgspec.field(default_factory=_Repository)


class _Push(Struct):
    ref: str
    before: Sha
    after: Sha
    repository: _Repository = msgspec.field(default_factory=_Repository)


class _Group(Struct):
    head_sha: Sha
    base_sha: Sha
    base_ref: str


class _QueueEvent(Struct):
    merge_group: _Group


class _User(Struct):
    login: str


class _Comment(Struct):
    id: int
    body: str | None = None
    user: _User | None = None


class GitHub:
    read_advice = "give the job GITHUB_TOKEN and the permission `pull-requests: read`"
    comment_advice = "give the job GITHUB_TOKEN and the permission `pull-requests: write`"
    push_advice = "the job needs the permission `contents: write`, and its checkout's credentials"

    def __init__(self, login: str | None = None, project: ForgeProject | None = None) -> None:
        """Without a `project`, the job's environment names it."""
        self._login, self._project = login, project

    def read_job(self, trunk: str | None) -> Job:
        name, path = (
            require_variable("GITHUB_EVENT_NAME", _RUNNER),
            require_variable("GITHUB_EVENT_PATH", _RUNNER),
        )
        return _read_job(name, path, trunk)

    def format_name(self, number: int) -> str:
        return f"pull request #{number}"

    def get_head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def find_number(self, message: str) -> int | None:
        found = re.search(r"\(#([0-9]{1,9})\)$", message.partition("\n")[0].rstrip())
        return int(found[1]) if found else None

    def find_merged(self, sha: str) -> list[Merged]:
        pulls = self._api.pages(f"{self._home}/commits/{sha}/pulls", list[Pull])
        return [merged for pull in pulls if (merged := _as_merged(pull))]

    def get_merged(self, number: int) -> Merged | None:
        return _as_merged(self._api.get(f"{self._home}/pulls/{number}", Pull))

    def get_login(self) -> str:
        try:
            return self._login or self._api.get("/user", _User).login
        except ApiError as error:
            if not error.is_refusal:
                raise
            return "github-actions[bot]"  # A workflow's own token may not ask who it is.

    def list_comments(self, number: int) -> Iterator[Comment]:
        for found in self._api.pages(f"{self._home}/issues/{number}/comments", list[_Comment]):
            yield Comment(found.id, found.user.login if found.user else "", found.body or "")

    def add_comment(self, number: int, body: str) -> None:
        self._api.send("POST", f"{self._home}/issues/{number}/comments", {"body": body})

    def edit_comment(self, number: int, comment: int, body: str) -> None:
        self._api.send("PATCH", f"{self._home}/issues/comments/{comment}", {"body": body})

    def summarize(self, markdown: str) -> bool:
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(path, "a", encoding="utf-8") as summary:
                summary.write(f"{markdown}\n")
        return bool(path)

    @cached_property
    def _home(self) -> str:
        name = (
            self._project.name if self._project else require_variable("GITHUB_REPOSITORY", _RUNNER)
        )
        return f"/repos/{quote(name)}"

    @cached_property
    def _api(self) -> Api:
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")).strip()
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": _API_VERSION}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        root = (
            self._project.api_url if self._project else require_variable("GITHUB_API_URL", _RUNNER)
        )
        return Api(root, token, headers)


def _read_job(name: str, path: str, trunk: str | None) -> Job:
    if name in ("pull_request", "pull_request_target"):
        return _choose_pull_job(
            _read_event(path, _PullEvent), writes_for_forks=name == "pull_request_target"
        )
    if name == "merge_group":
        group = _read_event(path, _QueueEvent).merge_group
        target = group.base_ref.removeprefix(_BRANCHES)
        # The base holds the entries that are ahead in the queue, which trunk does not have yet.
        return Review(head=group.head_sha, base=group.base_sha, starts_at_base=True, target=target)
    if name != "push":
        return Idle("the event is not a pull request, a merge group or a push")
    push = _read_event(path, _Push)
    if not push.ref.startswith(_BRANCHES):
        return Idle("the push was not to a branch")
    branch = push.ref.removeprefix(_BRANCHES)
    return choose_push_job(branch, push.before, push.after, trunk or push.repository.default_branch)


def _choose_pull_job(event: _PullEvent, *, writes_for_forks: bool) -> Job:
    pull, home = event.pull_request, event.repository
    if pull.state == "closed" or pull.merged:
        return Idle("the pull request is closed; records are restored on the push to trunk")
    if pull.base is None:
        raise LorepipeError("the event in GITHUB_EVENT_PATH gives its pull request no base")
    is_fork = not pull.head.repo or pull.head.repo.full_name != (pull.base.repo or home).full_name
    return Review(
        head=pull.head.sha,
        base=pull.base.sha,
        target=pull.base.ref or home.default_branch,
        number=pull.number,
        may_comment=writes_for_forks or not is_fork,
    )


def _read_event(path: str, shape: type[_Event]) -> _Event:
    text = read_text(path, DIFF_LIMIT._replace(kind="an event"))
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise LorepipeError(f"the event in GITHUB_EVENT_PATH cannot be read: {error}") from None


def _as_merged(pull: Pull) -> Merged | None:
    # Until the merge, `merge_commit_sha` names a trial.
    if not (pull.merged or pull.merged_at):
        return None
    return Merged(pull.number, pull.head.sha, pull.merge_commit_sha, pull.title, pull.body or "")
