"""What is mined from real histories, and that the cache never changes it."""

import json
import time

import pytest

from lorepipe.git.repository import Repository
from lorepipe.mining.catalog import UNFINISHED, mine, peek

BASE = "def fetch(url):\n    return session.get(url)\n"
RETRY = BASE + "def fetch_with_retries(url):\n    return retry(fetch, url, attempts=5)\n"
DOCUMENT = "# 1. Use Postgres\n\n## Status\n\n{}\n\n## Decision\n\nWe will use Postgres.\n"


def mined(repo):
    """The records, which must be the same from the cache as from a fresh start."""
    opened = Repository(str(repo.path))
    catalog = mine(opened)
    assert catalog == mine(opened, use_cache=False)
    return catalog.records


def said(repo):
    return [record.trailers[0].value for record in mined(repo)]


def gaps(repo):
    return [gap.reason for gap in mine(Repository(str(repo.path))).gaps]


def depend(repo, message, *names, path="package.json"):
    text = json.dumps({"dependencies": dict.fromkeys(names, "^1.0.0")}, indent=2)
    sha = repo.commit(message, files={path: text})
    mined(repo)
    return sha


@pytest.fixture
def tried(repo):
    repo.commit("Start", files={"net.py": BASE})
    repo.commit("Retry failed requests", files={"net.py": RETRY})
    mined(repo)
    return repo


def revert(repo, message='Revert "Retry failed requests"'):
    return repo.commit(message, files={"net.py": BASE}, author="Bo <bo@example.com>")


def test_a_revert_has_its_authors_words(tried):
    body = (
        f"This reverts commit {tried.head}.\n\nPayments were sent twice.\n\nCo-authored-by: C <c>"
    )
    sha = revert(tried, f'Revert "Retry failed requests"\n\n{body}\n')
    [record] = mined(tried)
    assert (record.origin, record.sha, record.author) == ("revert", sha, "Bo <bo@example.com>")
    assert record.paths == ["net.py"]
    assert said(tried) == ["Retry failed requests | Payments were sent twice."]


def test_a_revert_without_a_reason_says_so(tried):
    revert(tried)
    assert said(tried) == ["Retry failed requests | no reason was given"]


@pytest.mark.parametrize(
    ("message", "files"),
    [
        ("Try once more", {"net.py": RETRY}),
        ("Move it", {"elsewhere.py": RETRY}),
        ('Reapply "Retry failed requests"', {"net.py": BASE + "rewritten = True\n"}),
        ('Revert "Revert "Retry failed requests""', {"net.py": BASE + "rewritten = True\n"}),
    ],
)
def test_a_change_that_returned_is_not_listed(tried, message, files):
    revert(tried)
    [record] = mined(tried)
    tried.commit(message, files=files)
    assert mined(tried) == []
    assert mine(Repository(str(tried.path))).former == [record.ref]


def test_code_that_returned_and_was_rewritten_later_is_not_listed(tried):
    revert(tried)
    tried.commit("Try once more", files={"net.py": RETRY})
    tried.grow(4)
    mined(tried)
    tried.commit("Use the library's own", files={"net.py": "from lib import fetch\n"})
    assert mined(tried) == []


def test_code_that_another_file_always_had_has_not_returned(repo):
    repo.commit("Start", files={"net.py": BASE, "other.py": RETRY})
    repo.commit("Retry failed requests", files={"net.py": RETRY})
    revert(repo)
    assert len(mined(repo)) == 1


@pytest.mark.parametrize("subject", ['Back out "Retry (#7)"', "Backed out {:.12}", "revert #7"])
def test_other_ways_to_name_what_is_undone(repo, subject):
    repo.commit("Start", files={"net.py": BASE})
    revert(repo, subject.format(repo.commit("Retry (#7)", files={"net.py": RETRY})))
    assert said(repo)[0].startswith("Retry (#7) | ")


@pytest.mark.parametrize("subject", ["Revert to the default if it is empty", "Undo button"])
def test_a_feature_is_no_revert(tried, subject):
    tried.commit(subject, "net.py")
    assert mined(tried) == []


def test_a_stale_formula_in_a_squash_is_no_revert(tried):
    tried.commit(f"Add a cache (#4)\n\n* Undo\n\nThis reverts commit {tried.head}.\n", "cache.py")
    assert mined(tried) == []


def test_a_drop_is_listed_until_the_dependency_returns(repo):
    depend(repo, "Start", "left-pad", "qs")
    sha = depend(repo, "Drop left-pad\n\nIt was unpublished.", "qs")
    [record] = mined(repo)
    assert (record.origin, record.sha, record.paths) == ("dependency", sha, ["package.json"])
    assert said(repo) == ["left-pad | Drop left-pad. It was unpublished."]
    depend(repo, "Pad again", "left-pad", path="web/package.json")
    assert mined(repo) == []


def test_what_moved_or_was_renamed_is_no_drop(repo):
    depend(repo, "Start", "babel-cli", "qs", "shared")
    depend(repo, "Add a site", "shared", "vue", path="web/package.json")
    depend(repo, "Upgrade", "@babel/cli", "qs")
    repo.git("rm", "-r", "web")
    repo.commit("Remove the site")
    assert mined(repo) == []


def test_a_drop_inside_a_merge_is_credited_to_its_commit(repo):
    depend(repo, "Start", "left-pad", "qs")
    repo.git("switch", "--create", "topic")
    sha = depend(repo, "Pad by hand", "qs")
    depend(repo, "Add debug", "qs", "debug")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "topic")
    assert [record.sha for record in mined(repo)] == [sha]


def test_a_broken_manifest_drops_nothing_and_is_a_gap_while_it_lasts(repo):
    depend(repo, "Start", "qs")
    repo.commit("Break it", files={"package.json": "{"})
    assert (mined(repo), gaps(repo)) == ([], ["unreadable-manifest"])
    depend(repo, "Correct it", "qs")
    assert (mined(repo), gaps(repo)) == ([], [])


def test_a_document_keeps_its_ref_and_author_through_edits_and_moves(repo):
    sha = repo.commit("Propose", files={"doc/adr/0001-postgres.md": DOCUMENT.format("Proposed")})
    assert mined(repo) == []
    repo.commit("Accept", files={"doc/adr/0001-postgres.md": DOCUMENT.format("Accepted")})
    [accepted] = mined(repo)
    assert said(repo) == ["Use Postgres: We will use Postgres."]
    repo.move("doc/adr", "docs/decisions")
    repo.commit("Retire", files={"docs/decisions/0001-postgres.md": DOCUMENT.format("Deprecated")})
    [retired] = mined(repo)
    assert (retired.ref, retired.sha, retired.is_retired) == (accepted.ref, sha, True)
    assert retired.document == "docs/decisions/0001-postgres.md"


def test_only_decision_documents_are_read_and_one_without_a_decision_is_a_gap(repo):
    names = ["docs/adr/template.md", "docs/adr/README.md", "tests/adr/0001-a.md"]
    repo.commit("Start", files=dict.fromkeys(names, DOCUMENT.format("Accepted")))
    repo.commit("Blog", files={"blog/2024-hello.md": "# Hello\n\nWelcome.\n"})
    assert (mined(repo), gaps(repo)) == ([], [])
    repo.commit("Begin", files={"docs/adr/0002-b.md": "# B\n\n## Context\n\nHm.\n"})
    assert gaps(repo) == ["unreadable-document"]


def test_a_long_name_with_many_parts_is_no_trouble(repo):
    names = [f"{'a_' * 60}/0001-a.md", "team_architecture_decisions/use-postgres.md"]
    repo.commit("Start", files=dict.fromkeys(names, "# Use Postgres\n\nOne server.\n"))
    assert [record.document for record in mined(repo)] == names[1:]


def test_a_shallow_clone_is_a_gap_until_it_is_deepened(tried, tmp_path):
    revert(tried)
    clone = tried.clone(tmp_path / "shallow", "--depth=1")
    assert (mined(clone), gaps(clone)) == ([], ["shallow-clone"])
    clone.git("fetch", "--unshallow")
    assert (len(mined(clone)), gaps(clone)) == (1, [])


@pytest.mark.parametrize(
    ("left_out", "gap"), [("blob:none", "missing-blob"), ("tree:0", "missing-tree")]
)
def test_a_missing_object_is_a_gap_until_it_is_fetched(tried, tmp_path, left_out, gap):
    revert(tried)
    tried.git("config", "uploadpack.allowFilter", "true")
    clone = tried.clone(tmp_path / "blobless", f"--filter={left_out}")
    assert gaps(clone) == [gap]
    clone.git("log", "--patch")
    assert (len(mined(clone)), gaps(clone)) == (1, [])


def test_a_damaged_cache_is_mined_afresh(tried):
    revert(tried)
    before = mined(tried)
    for path in (tried.path / ".git/lorepipe/mined").iterdir():
        path.write_bytes(path.read_bytes().replace(b"Retry", b"Wrong"))
    assert mined(tried) == before


def test_a_hook_gets_what_is_stored_while_another_process_mines(repo):
    repo.commit("Start", files={"adr/0001-postgres.md": DOCUMENT.format("Accepted")})
    opened = Repository(str(repo.path))
    assert peek(opened).gaps == [UNFINISHED]
    deadline = time.monotonic() + 100
    while not peek(opened).records and time.monotonic() < deadline:
        time.sleep(0.5)
    assert peek(opened).records == mined(repo)
