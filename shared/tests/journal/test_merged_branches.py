import json


def init(repo, *flags):
    result = repo.run("cl-init", "--no-hosts", *flags)
    assert result.status == 0, result.stdout
    return [notice["reason"] for notice in result.of("notice")]


def trace(repo, claim, outcome, *flags):
    words = ("--claim", claim, "--outcome", outcome, "--evidence", "log", *flags)
    assert repo.run("cl-journal", "trace", *words).status == 0


def verify(repo):
    result = repo.run("cl-journal", "verify", "--format", "json")
    report = json.loads(result.stdout)
    return result.status, {k: v for k, v in report.items() if v and isinstance(v, list)}


def test_init_offers_the_attribute_and_takes_it_out_again(repo):
    attributes = repo.path / ".gitattributes"
    attributes.write_bytes(b"*.png binary\r\n")
    assert "journal-merge" in init(repo)
    assert attributes.read_bytes() == b"*.png binary\r\n"
    assert "journal-merge" not in init(repo, "--merge-journal")
    assert "union" in repo.git("check-attr", "merge", "sub/.cortexlog.jsonl")
    init(repo, "--remove", "--merge-journal")
    assert attributes.read_bytes() == b"*.png binary\r\n"
    assert (repo.path / ".git/hooks/commit-msg").exists()


def test_after_a_merge_by_union_dependencies_point_to_the_same_traces(repo):
    init(repo, "--merge-journal")
    repo.git("config", "core.hooksPath", "nowhere")
    repo.git("add", "-A")
    repo.git("commit", "-m", "Start")
    for branch in ("left", "right"):
        repo.git("switch", "-c", branch, "main")
        trace(repo, f"{branch} builds", "confirmed")
        trace(repo, f"{branch} ships", "confirmed", "--depends-on", "t1")
        repo.git("add", "-A")
        repo.git("commit", "-m", "Trace")
    repo.git("merge", "left")
    assert verify(repo) == (0, {})
    trace(repo, "left builds", "retracted")
    checks = repo.run("cl-journal", "verify").of("check")
    assert [check["name"] for check in checks] == ["unsupported-claim", "journal"]
    assert checks[0]["detail"].startswith("left ships")
    trace(repo, "both ship", "pending", "--depends-on", "t2")
    assert verify(repo)[1]["ambiguous_ids"] == ["t4 -> t2"]


def test_a_fix_is_progress_and_a_later_edit_makes_it_stale(repo):
    trace(repo, "All tests pass", "failed")
    repo.write("a.py", "fixed")
    trace(repo, "All tests pass", "confirmed")
    assert verify(repo) == (0, {})
    repo.write("a.py", "edited")
    assert verify(repo) == (0, {"stale_claims": ["all tests pass"]})
