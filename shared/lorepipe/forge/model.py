"""What a CI job is asked to do, and what it needs of a forge, in no one forge's terms."""

import os
from collections.abc import Iterable
from typing import Annotated, NamedTuple, Protocol

from msgspec import Meta, Struct

from lorepipe.errors import LorepipeError

Sha = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}(?:[0-9a-f]{24})?\Z")]
"""Ids from an event become git's arguments, so nothing else may pass for one."""


class Review(Struct, kw_only=True):
    """Commits that are proposed for the branch `target`."""

    head: Sha
    target: str
    base: Sha | None = None
    """Where the forge last saw `target`."""
    number: int | None = None
    """Of the pull request, if there is one."""
    may_comment: bool = False


class Landing(Struct, kw_only=True):
    """A push to trunk."""

    branch: str
    before: Sha | None
    after: Sha


class Idle(Struct):
    why: str


Job = Review | Landing | Idle


class Merged(NamedTuple):
    """A pull request that has been merged."""

    number: int
    head: str
    result: str | None
    """The last commit that merging it made, if the forge says."""


class Comment(NamedTuple):
    id: int
    author: str
    body: str


class Forge(Protocol):
    read_advice: str
    """How to let the job read pull requests. The next two are for comments and for notes."""
    comment_advice: str
    push_advice: str

    def job(self, trunk: str | None) -> Job: ...

    def name(self, number: int) -> str:
        """A pull request, as the forge's users call it."""

    def head_ref(self, number: int) -> str:
        """Where the forge keeps a pull request's own commits, a fork's too."""

    def number_in(self, message: str) -> int | None:
        """The pull request that a squash commit's message names."""

    def merged_with(self, sha: str) -> list[Merged]: ...

    def merged(self, number: int) -> Merged | None: ...

    def login(self) -> str:
        """The author of the comments that we write."""

    def comments(self, number: int) -> Iterable[Comment]: ...

    def add_comment(self, number: int, body: str) -> None: ...

    def edit_comment(self, number: int, comment: int, body: str) -> None: ...

    def summarize(self, markdown: str) -> bool:
        """Show a report on the job's own page. False if the forge has no such place."""


def variable(name: str, runner: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise LorepipeError(f"{name} is not set; this command runs inside a job of {runner}")


def pushed(branch: str, before: str | None, after: str, trunk: str) -> Job:
    if not after.strip("0"):
        return Idle("the branch was deleted")
    if branch != trunk:
        # Against trunk, since `before` is all zeros on a new branch and gone after a force push.
        return Review(head=after, target=trunk)
    return Landing(
        branch=branch, before=before if before and before.strip("0") else None, after=after
    )
