"""GitHub, as a job of GitHub Actions sees it."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote

from msgspec import Struct

from lorepipe.forge.api import Api, ApiError
from lorepipe.forge.github_events import Pull, job_of
from lorepipe.forge.model import Comment, Job, Merged, variable

_RUNNER = "GitHub Actions"
# Later versions leave out `merge_commit_sha`.
_API_VERSION = "2022-11-28"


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

    def __init__(self, login: str | None = None) -> None:
        self._login = login

    def job(self, trunk: str | None) -> Job:
        name, path = variable("GITHUB_EVENT_NAME", _RUNNER), variable("GITHUB_EVENT_PATH", _RUNNER)
        return job_of(name, path, trunk)

    def name(self, number: int) -> str:
        return f"pull request #{number}"

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def number_in(self, message: str) -> int | None:
        found = re.search(r"\(#([0-9]{1,9})\)$", message.partition("\n")[0].rstrip())
        return int(found[1]) if found else None

    def merged_with(self, sha: str) -> list[Merged]:
        pulls = self._api.pages(f"{self._home}/commits/{sha}/pulls", list[Pull])
        return [merged for pull in pulls if (merged := _merged(pull))]

    def merged(self, number: int) -> Merged | None:
        return _merged(self._api.get(f"{self._home}/pulls/{number}", Pull))

    def login(self) -> str:
        try:
            return self._login or self._api.get("/user", _User).login
        except ApiError as error:
            if error.status not in (401, 403, 404):
                raise
            return "github-actions[bot]"  # A workflow's own token may not ask who it is.

    def comments(self, number: int) -> Iterator[Comment]:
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
        return f"/repos/{quote(variable('GITHUB_REPOSITORY', _RUNNER))}"

    @cached_property
    def _api(self) -> Api:
        token = os.environ.get("GITHUB_TOKEN", "").strip()
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": _API_VERSION}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        return Api(variable("GITHUB_API_URL", _RUNNER), token, headers)


def _merged(pull: Pull) -> Merged | None:
    # Until the merge, `merge_commit_sha` names a trial.
    is_merged = pull.merged or pull.merged_at
    return Merged(pull.number, pull.head.sha, pull.merge_commit_sha) if is_merged else None
