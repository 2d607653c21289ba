import time

import pytest

from lorepipe.ci.api import Api, ApiError, RateLimitError
from testing.forge import StandIn

NOW = 1_800_000_000


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(time, "time", lambda: NOW)
    return waits


@pytest.fixture
def forge():
    with StandIn() as forge:
        yield forge


def comment(forge):
    Api(forge.url, "", {}).send("POST", "/comments", {"body": "Hello"})


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (403, {"Retry-After": "7"}),
        (429, {"Retry-After": "Fri, 15 Jan 2027 08:00:07 GMT"}),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(NOW + 7)}),
    ],
)
def test_a_short_rate_limit_is_waited_out(forge, waits, status, headers):
    forge.answers["POST"] = [(status, {"message": "Slow down"}, headers)]
    comment(forge)
    assert (waits, len(forge.comments)) == ([7], 1)


@pytest.mark.parametrize(
    "answer",
    [
        (403, {"message": "You have exceeded a secondary rate limit"}),
        (429, {}, {"Retry-After": "soon"}),
        (403, {}, {"Retry-After": "3600"}),
    ],
)
def test_a_long_or_unknown_rate_limit_is_no_refusal_and_is_not_retried(forge, waits, answer):
    forge.answers["POST"] = answer
    with pytest.raises(RateLimitError, match="rate limit, so try again") as raised:
        comment(forge)
    assert (raised.value.is_refusal, waits, len(forge.requests)) == (False, [], 1)


def test_a_refusal_with_requests_left_is_no_rate_limit(forge, waits):
    left = {"X-RateLimit-Remaining": "998", "X-RateLimit-Reset": str(NOW + 7)}
    forge.answers["POST"] = 403, {"message": "Resource not accessible"}, left
    with pytest.raises(ApiError) as raised:
        comment(forge)
    assert (raised.value.is_refusal, waits) == (True, [])


def test_an_outage_is_retried_unless_the_request_may_have_made_a_comment(forge, waits):
    forge.answers["comments"] = 502, {}
    with pytest.raises(ApiError):
        comment(forge)
    with pytest.raises(ApiError):
        Api(forge.url, "", {}).send("GET", "/comments")
    assert [method for method, *_ in forge.requests] == ["POST", "GET", "GET", "GET"]
