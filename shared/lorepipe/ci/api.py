"""What a CI job needs from a forge, and the REST client that GitHub's and GitLab's adapters share.

The token goes to one address only, and into no message.
"""

import http.client
import os
import time
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import IO, Annotated, NamedTuple, Protocol, TypeVar
from urllib.error import HTTPError

import msgspec
from msgspec import Meta, Struct

from lorepipe import __version__
from lorepipe.errors import LorepipeError
from lorepipe.text import counted, escape_controls

Answer = TypeVar("Answer")


Sha = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}(?:[0-9a-f]{24})?\Z")]
"""Ids from an event become git's arguments, so nothing else may pass for one."""

_PAGE_SIZE = 100
_MOST_PAGES = 100
_TIMEOUT = 20
_PAUSES = (0.5, 2.0)
_LONGEST_WAIT = 90


class Review(Struct, kw_only=True):
    """The job of checking commits that are proposed for the branch `target`."""

    head: Sha
    target: str
    base: Sha | None = None
    """Where the forge last saw `target`."""
    starts_at_base: bool = False
    """Whether the commits are those since `base`, wherever the remote's `target` is now."""
    upstream: str | None = None
    """The URL of the repository that has `target`, when the job runs in a fork of it."""
    number: int | None = None
    """The pull request's number, if there is one."""
    may_comment: bool = False


class Landing(Struct, kw_only=True):
    """The job of restoring records after a push to trunk."""

    branch: str
    before: Sha | None
    after: Sha


class Idle(Struct):
    """An event that needs no work."""

    why: str


Job = Review | Landing | Idle


class Merged(NamedTuple):
    """A pull request that has been merged."""

    number: int
    head: str
    result: str | None
    """The last commit that merging it made, if the forge says."""
    title: str = ""
    body: str = ""


class ForgeProject(NamedTuple):
    """Where to ask about a repository: the root of a forge's API, and its name or id there."""

    api_url: str
    name: str


class Comment(NamedTuple):
    id: int
    author: str
    body: str


class Forge(Protocol):
    """GitHub or GitLab, as a CI job uses it."""

    read_advice: str
    """How to let the job read pull requests. The next two are for comments and for notes."""
    comment_advice: str
    push_advice: str

    def read_job(self, trunk: str | None) -> Job: ...

    def format_name(self, number: int) -> str:
        """Return a pull request's name, as the forge's users write it."""

    def get_head_ref(self, number: int) -> str:
        """Return the ref that holds a pull request's own commits, a fork's too."""

    def find_number(self, message: str) -> int | None:
        """Return the number of the pull request that a commit message names."""

    def find_merged(self, sha: str) -> list[Merged]: ...

    def get_merged(self, number: int) -> Merged | None: ...

    def get_login(self) -> str:
        """Return the user name under which our comments appear."""

    def list_comments(self, number: int) -> Iterable[Comment]: ...

    def add_comment(self, number: int, body: str) -> None: ...

    def edit_comment(self, number: int, comment: int, body: str) -> None: ...

    def summarize(self, markdown: str) -> bool:
        """Show a report on the job's own page. False if the forge has no such place."""


class ApiError(LorepipeError):
    """A request failed. `status` is the HTTP status, or None if no usable answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether the token may lack a permission. Forges hide what is private behind 404."""
        return self.status in (401, 403, 404)

    @property
    def is_outage(self) -> bool:
        """Whether other requests would fail too, for now."""
        return self.status is None or self.status >= 500


class RateLimitError(ApiError):
    """The forge takes no more requests for `wait` seconds, or for a time that it did not give."""

    def __init__(self, message: str, wait: float | None) -> None:
        when = "later" if wait is None else f"in {counted(int(wait // 60) + 1, 'minute')}"
        super().__init__(f"{message}; that is the forge's rate limit, so try again {when}")
        self.wait = wait


class Api:
    """A client for one forge's REST API."""

    def __init__(self, root: str, token: str, headers: Mapping[str, str]) -> None:
        """Take the token both inside `headers` and alone, so that errors can mask it."""
        if not root.startswith(("https://", "http://")):
            raise LorepipeError("the address of the forge's API must start with https://")
        if not (token.isascii() and token.isprintable()):
            raise LorepipeError("the token holds a character that no token has; set it again")
        self._root = root.rstrip("/")
        self._token = token
        self._headers = {
            "Content-Type": "application/json",
            "User-Agent": f"lorepipe/{__version__}",
            **headers,
        }
        # A proxy only tunnels HTTPS, but would read the token of a plain request.
        proxies = urllib.request.ProxyHandler(None if root.startswith("https://") else {})
        self._opener = urllib.request.build_opener(proxies, _SameApiRedirects(self._root))

    def get(self, path: str, shape: type[Answer]) -> Answer:
        return self.ask("GET", path, shape)

    def pages(self, path: str, shape: type[list[Answer]]) -> Iterator[Answer]:
        """Yield every item of a paged list."""
        for page in range(1, _MOST_PAGES + 1):
            content, links = self.send("GET", f"{path}?per_page={_PAGE_SIZE}&page={page}")
            items = _decode_answer(content, shape, path)
            yield from items
            if len(items) < _PAGE_SIZE and 'rel="next"' not in links:
                return
        raise ApiError(f"{path} has over {_MOST_PAGES} pages")

    def ask(self, method: str, path: str, shape: type[Answer], body: object = None) -> Answer:
        return _decode_answer(self.send(method, path, body)[0], shape, path)

    def send(self, method: str, path: str, body: object = None) -> tuple[bytes, str]:
        """Make a request, with retries, and return the answer's content and Link header."""
        for pause in _PAUSES:
            try:
                return self._send_once(method, path, body)
            except RateLimitError as error:
                if error.wait is None or error.wait > _LONGEST_WAIT:
                    raise
                time.sleep(error.wait)
            except ApiError as error:
                # A POST whose answer was lost may still have made its comment.
                if method == "POST" or not error.is_outage:
                    raise
                time.sleep(pause)
        return self._send_once(method, path, body)

    def _send_once(self, method: str, path: str, body: object) -> tuple[bytes, str]:
        data = None if body is None else msgspec.json.encode(body)
        try:
            request = urllib.request.Request(self._root + path, data, self._headers, method=method)
            with self._opener.open(request, timeout=_TIMEOUT) as response:
                return response.read(), response.headers.get("Link", "")
        except HTTPError as error:
            message = self._describe(method, path, f"{error.code} {_explain(error)}")
            wait = _read_wait(error.headers)
            is_limited = wait is not None or "rate limit" in message.lower()
            if error.code == 429 or (error.code == 403 and is_limited):
                raise RateLimitError(message, wait) from None
            raise ApiError(message, error.code) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = f"no answer ({getattr(error, 'reason', error)})"
            raise ApiError(self._describe(method, path, cause)) from None

    def _describe(self, method: str, path: str, cause: str) -> str:
        cause = cause.replace(self._token, "***") if self._token else cause
        return f"{method} {path.partition('?')[0]} got {escape_controls(cause[:200])}"


def require_variable(name: str, runner: str) -> str:
    """Return an environment variable that the CI runner must have set."""
    if value := os.environ.get(name, "").strip():
        return value
    raise LorepipeError(f"{name} is not set; this command runs inside a job of {runner}")


def choose_push_job(branch: str, before: str | None, after: str, trunk: str) -> Job:
    """Return the job for a push: a review on a branch, and a landing on trunk."""
    if not after.strip("0"):
        return Idle("the branch was deleted")
    if branch != trunk:
        # Against trunk, since `before` is all zeros on a new branch and gone after a force push.
        return Review(head=after, target=trunk)
    return Landing(
        branch=branch, before=before if before and before.strip("0") else None, after=after
    )


class _Explanation(msgspec.Struct):
    message: str


class _SameApiRedirects(urllib.request.HTTPRedirectHandler):
    """Follow a renamed repository, but never carry the token out of the API."""

    def __init__(self, root: str) -> None:
        self.root = root

    def redirect_request(
        self,
        req: urllib.request.Request,
        fp: IO[bytes],
        code: int,
        msg: str,
        headers: Message,
        newurl: str,
    ) -> urllib.request.Request | None:
        if not newurl.startswith(f"{self.root}/"):
            return None
        return urllib.request.Request(newurl, req.data, req.headers, method=req.get_method())


def _decode_answer(content: bytes, shape: type[Answer], path: str) -> Answer:
    try:
        return msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ApiError(f"the answer for {path} is not the forge's: {error}") from None


def _explain(error: HTTPError) -> str:
    if 300 <= error.code < 400:
        return "(a redirect out of the API, which was not followed)"
    try:
        return msgspec.json.decode(error.read(), type=_Explanation).message
    except (msgspec.DecodeError, UnicodeError, RecursionError, OSError, http.client.HTTPException):
        return str(error.reason)


def _read_wait(headers: Message) -> float | None:
    """Return how many seconds the forge asks us to wait, if it does."""
    after, reset = headers.get("Retry-After", "").strip(), headers.get("X-RateLimit-Reset", "")
    with suppress(ValueError):
        if after.isdecimal():
            return int(after)
        if after:
            return max(parsedate_to_datetime(after).timestamp() - time.time(), 0)
        if headers.get("X-RateLimit-Remaining") == "0":
            return max(int(reset) - time.time(), 0)
    return None
