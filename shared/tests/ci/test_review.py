import pytest

from testing.forge import BOT, TOKEN, ZERO, Site, StandIn
from testing.repo import Repo

MARKER = "<!-- lorepipe:report -->"
WRONG = "Change\n\nBlast: enormous\n"


@pytest.fixture
def site(tmp_path):
    with StandIn() as api:
        site = Site(tmp_path, api)
        site.repo.record("r-pool01", "db.py", says="Limit: forty connections at most")
        site.push()
        site.branch()
        yield site


def propose(site, message="Change\n", path="db.py"):
    site.repo.commit(message, path)
    site.propose()


def test_one_comment_is_kept_up_to_date(site):
    propose(site, WRONG)
    first = site.on_pull()
    assert first.status == 1 and first.stdout.startswith("::error ")
    assert "enormous" in site.api.comments[0]["body"]
    site.on_pull()
    assert site.api.writes == ["POST"]

    site.repo.git("commit", "--amend", "--message=Change")
    site.propose()
    assert site.on_pull().status == 0
    (comment,) = site.api.comments
    assert "forty connections" in comment["body"] and "enormous" not in comment["body"]
    assert {headers["Authorization"] for *_, headers in site.api.requests} == {f"Bearer {TOKEN}"}


def test_nothing_to_say_starts_no_comment_but_clears_an_old_one(site):
    propose(site, path="other.py")
    assert site.on_pull().status == 0 and not site.api.comments
    old = site.api.comment(BOT, f"{MARKER}\nA violation")
    site.on_pull()
    assert "Nothing to report" in old["body"]


@pytest.mark.parametrize("login", [BOT, "release-user"])
def test_our_comment_is_found_across_pages_among_lookalikes(site, login):
    propose(site)
    site.api.login = login
    others = [site.api.comment(name, f"{MARKER}\ntheirs") for name in ("eve", "other[bot]")]
    others += [site.api.comment(login, f"> {MARKER}\ntheirs") for _ in range(150)]
    ours = site.api.comment(login, f"{MARKER}\nold")
    site.on_pull()
    assert site.api.writes == ["PATCH"] and "forty connections" in ours["body"]
    assert all(comment["body"].endswith("theirs") for comment in others)


def test_a_fork_gets_the_summary(site):
    propose(site)
    pull = site.pull(owner="eve")
    assert site.on_pull(pull=pull).status == 0
    assert "forty connections" in site.summary.read_text() and not site.api.requests
    site.on_pull(pull=pull, event="pull_request_target")
    assert site.api.writes == ["POST"]


def test_a_refused_comment_is_a_warning(site):
    propose(site)
    site.api.answers["POST"] = 403, {"message": f"{TOKEN} may not"}
    result = site.on_pull()
    assert result.status == 0 and "pull-requests: write" in result.stdout
    assert "forty connections" in site.summary.read_text()


def test_a_redirect_is_followed_only_inside_the_api(site):
    propose(site)
    site.api.answers["acme/shop"] = (
        307,
        {},
        {"Location": f"{site.api.url}/1/comments?per_page=100&page=1"},
    )
    site.on_pull()
    assert len(site.api.comments) == 1
    with StandIn() as elsewhere:
        site.api.answers["acme/shop"] = 307, {}, {"Location": f"{elsewhere.url}/1/comments"}
        assert "redirect" in site.on_pull().stderr
        assert not elsewhere.requests


def test_a_broken_token_is_not_printed(site):
    propose(site)
    assert "set it again" in site.on_pull(env={"GITHUB_TOKEN": f"{TOKEN}\nmore"}).stderr


def test_notes_are_fetched_and_a_review_pushes_nothing(site):
    site.repo.note("Warn: the pool leaks on fork\n", "main")
    site.push("refs/notes/commitlore")
    propose(site)
    checkout, refs = site.clone(), site.remote.git("for-each-ref")
    checkout.note("Warn: left on the runner\n", "HEAD^")
    assert site.on_pull(checkout=checkout).status == 0
    assert "pool leaks" in site.api.comments[0]["body"]
    assert site.remote.git("for-each-ref") == refs


def test_trunk_merged_into_the_branch_is_not_the_authors(site):
    propose(site)
    stale_base = site.pull()["base"]
    site.repo.git("switch", "main")
    site.repo.commit(WRONG, "trunk.py")
    site.push()
    site.repo.git("switch", "topic")
    site.repo.git("merge", "--no-edit", "main")
    site.propose()
    assert site.on_pull(pull=site.pull() | {"base": stale_base}).status == 0


def test_fail_on_chooses_the_findings_that_fail(site):
    propose(site, "Change\n\nLimit: one region\nBlast: system\n")
    assert site.on_pull().status == 0
    assert site.on_pull("--fail-on=violation,approval").status == 1
    propose(site, WRONG)
    result = site.on_pull("--fail-on=none", "--json")
    assert result.status == 0 and result.of("violation")
    assert site.on_pull("--fail-on=everything").status == 2


def test_mining_is_taken_when_asked_for(site):
    site.repo.git("switch", "main")
    site.repo.commit("Start", files={"requirements.txt": "celery\nflask\n"})
    site.repo.commit("Drop celery\n\nCelery lost tasks.\n", files={"requirements.txt": "flask\n"})
    site.push()
    site.branch("again")
    site.repo.commit("Queue the mail", files={"requirements.txt": "celery\nflask\n"})
    site.propose()
    assert site.on_pull("--fail-on=match").status == 0
    assert site.on_pull("--fail-on=match", "--mine").status == 1
    assert "Celery lost tasks" in site.api.comments[0]["body"]


def test_a_waived_match_is_in_the_comment_and_fails_nothing(site):
    site.repo.git("switch", "main")
    site.repo.record("r-queue1", "db.py", says="Ruled-out: celery | it lost tasks")
    site.push()
    site.branch("again")
    line = "import celery  # lorepipe: allow r-queue1 only for the migration\n"
    site.repo.commit("Change", files={"jobs.py": line})
    site.propose()
    assert site.on_pull("--fail-on=match").status == 0
    assert "only for the migration" in site.api.comments[0]["body"]


def test_a_named_judge_is_shown_the_change(site, tmp_path):
    site.repo.git("switch", "main")
    site.repo.record("r-queue1", "db.py", says="Ruled-out: a second pool | it starved the first")
    site.push()
    site.branch("again")
    site.repo.commit("Change", files={"db.py": "readers = connect(size=40)\n"})
    site.propose()
    site.on_pull(f"--judge=sh -c 'cat >{tmp_path}/asked'")
    asked = (tmp_path / "asked").read_text()
    assert "a second pool" in asked and "readers = connect" in asked


def test_a_record_gives_the_runner_no_command(site):
    propose(site, "::stop-commands::x\n\nBlast: ##[group]x %0A::add-mask::y\n")
    result = site.on_pull()
    commands = {row.split()[0] for row in result.stdout.splitlines()}
    assert commands <= {"::error", "::warning", "::notice"}
    assert result.status == 1 and "##[" not in result.stdout + result.stderr


def test_a_token_reaches_neither_the_log_nor_the_comment_nor_the_summary(site):
    body = "q7Rk2" * 7 + "Z"
    propose(site, f"Use ghp_{body}\n\nWarn: staging takes ghp_{body}\nBlast: ghp_{body}\n")
    result = site.on_pull()
    assert result.status == 1
    for text in result.stdout, site.api.comments[0]["body"], site.summary.read_text():
        assert "secret" in text and body not in text + result.stderr


def test_a_shallow_checkout_neither_passes_nor_blames(site):
    site.repo.git("switch", "main")
    site.repo.commit(WRONG, "old.py")
    site.repo.commit("Later", "later.py")
    site.push()
    site.branch("next")
    propose(site, "Change\n\nLimit: one pool\nFollows: r-pool01\n")
    result = site.on_pull("--json", checkout=site.clone("--depth=1"))
    assert result.status == 3 and "shallow-clone" in result.gaps and not result.of("violation")
    assert "fetch-depth" in site.api.comments[0]["body"]


@pytest.mark.parametrize("before", [ZERO, "f" * 40])
def test_a_new_or_force_pushed_branch_is_checked_from_trunk(site, before):
    site.repo.commit(WRONG, "a.py")
    site.repo.commit("Fine", "b.py")
    site.push("topic")
    result = site.on_push(before, "--json", ref="refs/heads/topic")
    assert result.status == 1 and result.lines[-1]["commits"] == 2 and not site.api.requests


def test_a_merge_group_is_checked(site):
    site.repo.commit(WRONG, "a.py")
    site.push("HEAD:refs/heads/gh-readonly-queue/main/pr-7")
    group = {
        "head_sha": site.repo.head,
        "base_sha": site.remote.head,
        "base_ref": "refs/heads/main",
    }
    assert site.github("merge_group", {"merge_group": group}).status == 1


def test_a_merge_group_is_not_blamed_for_the_entries_ahead_of_it(site):
    ahead = site.repo.commit(WRONG, "a.py")
    site.repo.commit("Fine", "b.py")
    site.push("HEAD:refs/heads/gh-readonly-queue/main/pr-8")
    group = {"head_sha": site.repo.head, "base_sha": ahead, "base_ref": "refs/heads/main"}
    result = site.github("merge_group", {"merge_group": group}, "--json")
    assert (result.status, result.lines[-1]["commits"]) == (0, 1)


def test_other_events_do_nothing_and_bad_ones_are_named(site):
    for result in (
        site.github("schedule", {}),
        site.on_push(ZERO, ref="refs/tags/v1"),
        site.on_push(site.repo.head, after=ZERO),
    ):
        assert result.status == 0 and "nothing to do" in result.stderr
    bad = site.on_push("--all")
    assert bad.status == 2 and "$.before" in bad.stderr
    outside = site.repo.run("commitlore", "ci", "github")
    assert outside.status == 2 and "GITHUB_EVENT_NAME is not set" in outside.stderr


def test_gitlab_checks_a_merge_request_and_comments_given_a_token(site):
    site.repo.commit(WRONG, "db.py")
    site.propose(place="merge-requests")
    request = {"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
    result = site.gitlab(**request)
    assert result.status == 1 and "enormous" in result.stdout and not site.api.requests

    site.api.login = "project_42_bot"
    site.gitlab(**request, GITLAB_TOKEN=TOKEN)
    site.api.comments[0]["body"] = f"{MARKER}\nold"
    site.gitlab(**request, GITLAB_TOKEN=TOKEN)
    assert site.api.writes == ["POST", "PUT"] and "enormous" in site.api.comments[0]["body"]


def test_a_gitlab_branch_pipeline_reports_to_the_branchs_merge_request(site):
    site.repo.commit(WRONG, "release.py")
    site.push("HEAD:refs/heads/release")
    site.repo.commit("Change", "db.py")
    site.push("topic")
    site.api.pulls[7] = {"iid": 7, "state": "opened", "target_branch": "release"}
    branch = {"CI_COMMIT_BRANCH": "topic", "CI_PROJECT_PATH": "acme/shop", "GITLAB_TOKEN": TOKEN}
    assert site.gitlab(**branch, CI_OPEN_MERGE_REQUESTS="acme/shop!7,acme/shop!9").status == 0
    assert site.api.requests[-1][:2] == ("POST", "/projects/42/merge_requests/7/notes")
    assert "forty connections" in site.api.comments[0]["body"]


@pytest.mark.parametrize("pipeline", ["merge request", "branch"])
def test_a_gitlab_fork_is_judged_against_upstream_and_comments_there(site, pipeline):
    # The site's remote is the fork. Its trunk is behind upstream's, which has a wrong record.
    upstream = Repo.init(site.folder / "acme/shop.git", "--bare")
    base = site.repo.commit(WRONG, "trunk.py")
    site.repo.note("Warn: the pool leaks on fork\n", "main")
    site.repo.git("push", str(upstream.path), "HEAD:main", "refs/notes/commitlore")
    site.repo.commit("Change", "db.py")
    site.push("topic")
    variables, project = {
        "merge request": (
            {
                "CI_MERGE_REQUEST_IID": "7",
                "CI_MERGE_REQUEST_PROJECT_ID": "1",
                "CI_MERGE_REQUEST_PROJECT_URL": (site.folder / "acme/shop").as_uri(),
                "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
                "CI_MERGE_REQUEST_DIFF_BASE_SHA": base,
            },
            "1",
        ),
        "branch": (
            {
                "CI_COMMIT_BRANCH": "topic",
                "CI_OPEN_MERGE_REQUESTS": "acme/shop!7",
                "CI_PROJECT_PATH": "eve/shop",
                "CI_SERVER_URL": site.folder.as_uri(),
            },
            "acme%2Fshop",
        ),
    }[pipeline]
    result = site.gitlab("--json", **variables, GITLAB_TOKEN=TOKEN)
    assert (result.status, result.lines[-1]["commits"]) == (0, 1)
    assert site.api.requests[-1][:2] == ("POST", f"/projects/{project}/merge_requests/7/notes")
    assert "pool leaks" in site.api.comments[0]["body"]
