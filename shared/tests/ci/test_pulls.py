import pytest

from lorepipe.ci.pulls import open_pull_requests
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from testing.forge import StandIn

SHA = "a" * 40
GITHUB = {"number": 7, "merged": True, "head": {"sha": SHA}, "title": "Cache", "body": "Why"}
GITLAB = {"iid": 7, "state": "merged", "sha": SHA, "title": "Cache", "description": "Why"}


@pytest.fixture
def forge(monkeypatch):
    for name in ("CI_API_V4_URL", "CI_PROJECT_ID", "CI_JOB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with StandIn() as forge:
        forge.linked[SHA] = [7]
        yield forge


def open_with_remote(repo, url):
    repo.git("remote", "add", "origin", url)
    return open_pull_requests(Repository(str(repo.path)))


@pytest.mark.parametrize(
    ("variable", "url", "pull", "path"),
    [
        ("GITHUB_API_URL", "git@forge.test:acme/shop.git", GITHUB, "/repos/acme/shop/"),
        ("GITHUB_API_URL", "https://ada@forge.test/acme/shop/", GITHUB, "/repos/acme/shop/"),
        (
            "CI_API_V4_URL",
            "ssh://git@forge.test:22/a/b/shop.git",
            GITLAB,
            "/projects/a%2Fb%2Fshop/",
        ),
    ],
)
def test_the_remote_names_the_project(repo, forge, monkeypatch, variable, url, pull, path):
    monkeypatch.setenv(variable, forge.url)
    forge.pulls[7] = pull
    describe = open_with_remote(repo, url)
    assert describe(SHA)[1:] == (7, "Cache", "Why")
    assert describe("b" * 40) is None
    assert forge.requests[0][1].startswith(path)


def test_an_unpushed_commit_has_none_and_a_refusal_names_the_token(repo, forge, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", forge.url)
    forge.answers["GET"] = [(422, {"message": "No commit found"}), (404, {"message": "Not Found"})]
    describe = open_with_remote(repo, "git@forge.test:acme/shop.git")
    assert describe(SHA) is None
    with pytest.raises(LorepipeError, match="set GITHUB_TOKEN"):
        describe(SHA)


def test_an_unknown_server_is_not_guessed_at(repo, forge):
    with pytest.raises(LorepipeError, match="set GITHUB_API_URL"):
        open_with_remote(repo, "https://forge.test/acme/shop.git")
