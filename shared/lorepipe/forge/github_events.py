"""The parts of GitHub's event payloads that decide a job."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from lorepipe.cli.files import read_text
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.forge.model import Idle, Job, Review, Sha, pushed

Event = TypeVar("Event")

_BRANCHES = "refs/heads/"


class _Repository(Struct):
    full_name: str = ""
    default_branch: str = "main"


class _End(Struct):
    sha: Sha
    ref: str = ""
    repo: _Repository | None = None
    """Null once a fork is deleted."""


class Pull(Struct):
    """Events and the REST API give a pull request the same shape."""

    number: int
    head: _End
    base: _End | None = None
    state: str = "open"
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


def job_of(name: str, path: str, trunk: str | None) -> Job:
    if name in ("pull_request", "pull_request_target"):
        return _of_pull(_read(path, _PullEvent), writes_for_forks=name == "pull_request_target")
    if name == "merge_group":
        group = _read(path, _QueueEvent).merge_group
        target = group.base_ref.removeprefix(_BRANCHES)
        return Review(head=group.head_sha, base=group.base_sha, target=target)
    if name != "push":
        return Idle("the event is not a pull request, a merge group or a push")
    push = _read(path, _Push)
    if not push.ref.startswith(_BRANCHES):
        return Idle("the push was not to a branch")
    branch = push.ref.removeprefix(_BRANCHES)
    return pushed(branch, push.before, push.after, trunk or push.repository.default_branch)


def _of_pull(event: _PullEvent, *, writes_for_forks: bool) -> Job:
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


def _read(path: str, shape: type[Event]) -> Event:
    text = read_text(path, DIFF_LIMIT._replace(kind="an event"))
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise LorepipeError(f"the event in GITHUB_EVENT_PATH cannot be read: {error}") from None
