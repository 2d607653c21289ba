import pytest

from testing.forge import TOKEN, ZERO, Site, StandIn

PATHS = {"r-first1": ["a.py"], "r-second": ["b.py"], "r-noted1": ["c.py"]}


@pytest.fixture
def site(tmp_path):
    """A fork's three commits are proposed. One record follows another, and one is a note."""
    with StandIn() as api:
        site = Site(tmp_path, api)
        site.before = site.repo.head
        site.branch()
        site.repo.record("r-first1", "a.py")
        site.repo.record("r-second", "b.py", says="Warn: slow\nFollows: r-first1")
        site.repo.commit("Third", "c.py")
        site.repo.note("Limit: noted\nRecord-Id: r-noted1\n")
        site.push("refs/notes/commitlore")
        site.propose()
        yield site


def served(site):
    result = site.teammate().run("cl-context", ".")
    assert all(record["trust"] == "claim" for record in result.of("record"))
    return {record["ref"]: record["paths"] for record in result.of("record")}


def advance_trunk(site):
    site.repo.git("switch", "main")
    site.repo.record("r-trunk1", "trunk.py")
    site.push()
    return site.repo.head


def test_records_land_on_the_squash_commit_only_and_once(site, home):
    advance_trunk(site)
    squash = site.squash()
    site.repo.commit("Direct", "d.py")
    site.push()
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")  # A runner is nobody.
    result = site.on_push(site.before)
    assert result.status == 0, result.stderr
    assert site.noted == {squash, site.heads[7]}
    assert served(site) == PATHS | {"r-trunk1": ["trunk.py"]}

    refs = site.remote.git("for-each-ref")
    assert site.on_push(site.before).status == 0
    assert site.remote.git("for-each-ref") == refs


def test_githubs_bullets_get_their_own_paths_back(site):
    bullets = site.repo.git("log", "--reverse", "--format=* %B", "main..topic")
    site.squash(
        message=f"The change (#7)\n\n{bullets}\n---------\n\nCo-authored-by: E <e@x.test>\n"
    )
    assert site.on_push(site.before).status == 0
    assert served(site) == PATHS


def test_trunk_merged_into_the_pull_request_is_not_inherited(site):
    before = advance_trunk(site)
    site.repo.git("switch", "topic")
    site.repo.git("merge", "--no-edit", "main")
    site.propose()
    squash = site.squash(message="A title without a number\n")
    assert site.on_push(before).status == 0
    note = site.remote.git("notes", "--ref=commitlore", "show", squash)
    assert "r-first1" in note and "r-trunk1" not in note


def test_a_merge_commit_gets_no_note(site):
    site.repo.git("switch", "main")
    site.repo.git("merge", "--no-ff", "--no-edit", "topic")
    site.merged()
    site.api.linked[site.heads[7]] = [7]
    assert site.on_push(site.before).status == 0
    assert site.noted == {site.heads[7]}


@pytest.mark.parametrize("names_result", [True, False])
def test_a_rebase_merge_gets_no_note_and_its_loss_can_be_mended(site, names_result):
    before = advance_trunk(site)
    site.repo.git("cherry-pick", "main..topic")
    site.merged()
    site.api.linked |= {sha: [7] for sha in site.repo.git("rev-list", f"{before}..").split()}
    if not names_result:
        del site.api.pulls[7]["merge_commit_sha"]
    result = site.on_push(before, "--json")
    assert result.gaps == ["lost-record"] and site.noted == {site.heads[7]}
    mended = site.teammate().sh(result.of("gap")[0]["detail"].partition("; run ")[2])
    assert mended.status == 0, mended.stderr
    assert served(site) == PATHS | {"r-trunk1": ["trunk.py"]}


@pytest.mark.parametrize("fault", ["not yet linked", "no merge_commit_sha", "no permission"])
def test_the_squash_is_found_with_less_help_from_the_api(site, fault):
    squash = site.squash()
    if fault == "not yet linked":
        site.api.linked.clear()
    elif fault == "no merge_commit_sha":
        del site.api.pulls[7]["merge_commit_sha"]
    else:
        site.api.answers["GET"] = 403, {"message": "Resource not accessible by integration"}
    assert site.on_push(site.before).status == 0 and squash in site.noted


def test_a_rate_limit_is_named_and_ends_the_asking(site):
    site.squash(message="A title without a number\n")
    site.repo.commit("Direct", "d.py")
    site.push()
    site.api.answers["GET"] = 403, {"message": "Slow down"}, {"Retry-After": "1800"}
    result = site.on_push(site.before)
    assert (result.status, len(site.api.requests)) == (2, 1)
    assert "rate limit" in result.stderr and "permission" not in result.stderr


def test_a_number_in_a_subject_is_not_enough(site):
    site.repo.git("switch", "main")
    site.repo.commit("Prepare for (#7)", "d.py")
    site.repo.commit("Fix an issue (#8)", "d.py")
    site.push()
    site.api.pulls[7] = site.pull()
    assert site.on_push(site.before).status == 0
    site.api.answers["GET"] = 403, {"message": "Resource not accessible by integration"}
    refused = site.on_push(site.before)
    assert refused.status == 2 and "pull-requests: read" in refused.stderr
    assert site.noted == {site.heads[7]}


def test_without_write_access_the_job_fails_and_a_rerun_mends_it(site):
    squash, checkout = site.squash(), site.clone()
    site.remote.write("hooks/pre-receive", "#!/bin/sh\necho Write access denied\nexit 1\n")
    hook = site.remote.path / "hooks/pre-receive"
    hook.chmod(0o755)
    result = site.on_push(site.before, checkout=checkout)
    assert result.status == 2 and "Write access denied" in result.stderr
    assert "contents: write" in result.stdout and "not pushed" in site.summary.read_text()
    hook.unlink()
    assert site.on_push(site.before, checkout=checkout).status == 0 and squash in site.noted


def test_one_missing_pull_request_does_not_keep_another_back(site):
    site.branch("gone")
    site.repo.record("r-gone01", "g.py")
    site.heads[6] = site.repo.head
    site.squash(6)
    squash = site.squash()
    result = site.on_push(site.before)
    assert result.status == 2 and "refs/pull/6/head" in result.stderr and squash in site.noted


def test_a_shallow_checkout_fails_naming_the_setting(site):
    site.squash()
    result = site.on_push(site.before, checkout=site.clone("--depth=1"))
    assert result.status == 2 and "fetch-depth: 0" in result.stderr


def test_a_partial_checkout_is_enough(site):
    site.squash()
    site.remote.git("config", "uploadpack.allowFilter", "true")
    result = site.on_push(site.before, checkout=site.clone("--filter=blob:none"))
    assert result.status == 0, result.stderr
    assert served(site) == PATHS


@pytest.mark.parametrize("before", [ZERO, "f" * 40])
def test_a_push_without_a_start_looks_back(site, before):
    squash = site.squash()
    result = site.on_push(before)
    assert result.status == 0 and "looking back" in result.stderr and squash in site.noted


def test_what_is_too_far_back_is_a_gap_that_restore_mends(site):
    squash = site.squash()
    site.repo.grow(30)
    site.push()
    result = site.on_push(ZERO, "--json")
    assert result.gaps == ["long-push"] and squash[:12] in result.of("gap")[0]["detail"]
    assert site.github("workflow_dispatch", {}, f"--restore={site.before}..{squash}").status == 0
    assert squash in site.noted


@pytest.mark.parametrize("may_ask", [True, False])
def test_gitlabs_squash_under_a_merge_commit(site, may_ask):
    site.propose(place="merge-requests")
    site.branch("squashed")
    site.repo.git("merge", "--squash", "topic")
    squash = site.repo.commit("The change\n")
    site.repo.git("switch", "main")
    site.repo.git(
        "merge", "--no-ff", "--message=Merge\n\nSee merge request acme/shop!7", "squashed"
    )
    site.push()
    results = {"squash_commit_sha": squash, "merge_commit_sha": site.repo.head}
    site.api.pulls[7] = {"iid": 7, "state": "merged", "sha": site.heads[7], **results}
    site.api.linked[squash] = [7]
    if not may_ask:
        site.api.answers["GET"] = 401, {"message": "401 Unauthorized"}
    result = site.gitlab(CI_COMMIT_BRANCH="main", CI_COMMIT_BEFORE_SHA=site.before)
    assert result.status == 0 and site.noted == {squash, site.heads[7]}
    assert served(site) == PATHS and site.api.requests[0][2]["JOB-TOKEN"] == TOKEN
