import pytest

from lorepipe.git.patch import DiffLine, FilePatch
from lorepipe.guard import check, score_diff
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.protocol.values import Tripwire
from lorepipe.wire import Record, Trailer

FORBID = "Warn: eval runs user input\nX-Forbid: src/**/*.py | eval(a || b"
LINE = "x = eval(a || b)\n"


def trips(result):
    found = [(m["path"], m["line"]) for m in result.of("match") if m["basis"] == "tripwire"]
    assert result.status == (1 if found else 0)
    return found


def test_every_added_line_of_a_matching_file_trips_at_any_threshold(repo):
    repo.record("r-noeval", says=FORBID)
    repo.write("src/deep/a.py", f"fine\n{LINE}# {LINE}x = EVAL(a || b)\n")
    repo.write("lib/a.py", LINE)
    for command in ("cl-guard --threshold 1", "git log | cl-parse | cl-guard"):
        result = repo.sh(command)
        assert trips(result) == [("src/deep/a.py", 2), ("src/deep/a.py", 3)]
        assert result.of("match")[0]["reason"] == "eval runs user input"


def test_removed_lines_context_lines_and_the_records_own_commits_never_trip(repo):
    base = repo.commit("Start")
    repo.record("r-noeval", says=FORBID, files={"src/a.py": LINE * 2})
    repo.record("r-noeval", says="Warn: again", files={"src/b.py": LINE})
    repo.commit("Tidy", files={"src/a.py": f"{LINE}fine\n"})
    assert trips(repo.sh("git show | cl-guard --diff -")) == []
    assert trips(repo.run("cl-guard", "--range", f"{base}..")) == []
    memory = repo.run("cl-context").stdout
    repo.commit("Break it", files={"src/c.py": LINE})
    assert trips(repo.run("cl-guard")) == [("src/c.py", 1)]
    repo.git("commit", "--amend", "--message=Allow it\n\nSupersedes: r-noeval")
    assert trips(repo.run("cl-guard", stdin=memory)) == []


@pytest.mark.parametrize(
    ("glob", "watched", "ignored"),
    [
        ("*.py", ["a.py", "x/y/a.py"], ["a.pyi"]),
        ("src/*.py", ["src/a.py"], ["src/x/a.py", "lib/src/a.py"]),
        ("src/**", ["src/a", "src/x/a"], ["srcs/a"]),
        ("**/*.{ts,tsx}", ["a.ts", "x/a.tsx"], ["a.js"]),
        ("/setup.py", ["setup.py"], ["x/setup.py"]),
        ("vendor/", ["vendor/a", "x/vendor/y/a"], ["vendors/a"]),
        ("app/[id].py", ["app/[id].py"], ["app/x.py"]),
    ],
)
def test_globs(glob, watched, ignored):
    assert [path for path in watched + ignored if Tripwire(glob, "x").watches(path)] == watched


def test_a_tripwire_that_can_never_trip_draws_a_warning(repo):
    result = repo.run("cl-validate", stdin="Forbid\n\nX-Forbid: eval(\n")
    assert (result.status, [line["key"] for line in result.of("warning")]) == (0, ["X-Forbid"])


def check_change(proposal):
    rules = [Trailer("Ruled-out", "Redis | no"), Trailer("X-Forbid", "*.py | eval(")]
    result = Guard(None, piped=[Record(ref="r-rules1", sha=None, trailers=rules)]).check(proposal)
    return [m.line for m in result.matches], [line.reason for line in result.gaps + result.notices]


def adding(*texts):
    return Proposal("it", files=[FilePatch("a.py", [DiffLine(*t) for t in enumerate(texts, 1)])])


def test_a_scorer_that_fails_is_a_gap_and_disarms_no_tripwire(monkeypatch):
    monkeypatch.setattr(score_diff, "parse_alternative", lambda text: [][0])
    assert check_change(adding("import redis", "eval(x)")) == ([2], ["scorer-failed"])


def test_what_is_left_out_is_counted(monkeypatch):
    monkeypatch.setattr(check, "_MOST_TRIPS", 2)
    assert check_change(adding(*["eval(x)"] * 3)) == ([1, 2], ["matches-omitted"])
    assert check_change(adding("x; " * 500 + "eval(redis)")) == ([1], ["long-lines"])


@pytest.mark.parametrize(
    ("diff", "remarks"),
    [
        ("diff --git a/a.py b/a.py\nBinary files a/a.py and b/a.py differ", ["undiffed-file"]),
        ("Binary files old/a.sql and new/a.sql differ", ["undiffed-file"]),
        ("diff --git a/a.png b/a.png\nBinary files a/a.png and b/a.png differ", ["binary-files"]),
        ("diff --git a/a.py b/a.py\nBinary files a/a.py and /dev/null differ", []),
    ],
)
def test_a_given_diff_that_hides_a_file_is_a_gap(diff, remarks):
    assert check_change(Proposal.from_diff(diff.encode(), "it")) == ([], remarks)


@pytest.mark.parametrize(
    ("limits", "reason"),
    [([], "native"), (["keep it small"], "Decide"), (["Eval runs input"], "Eval runs input")],
)
def test_a_tripwire_borrows_no_reason_from_an_unrelated_line(limits, reason):
    rules = [Trailer("Ruled-out", "Oj | native"), Trailer("X-Forbid", "*.py | eval(")]
    rules += [Trailer("Limit", text) for text in limits]
    guard = Guard(None, piped=[Record(ref="r-rules1", sha=None, subject="Decide", trailers=rules)])
    assert [match.reason for match in guard.check(adding("eval(x)")).matches] == [reason]
