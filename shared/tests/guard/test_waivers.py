import pytest

from lorepipe.git.patch import read_patch
from lorepipe.git.repository import Repository
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.history.memory import Memory

RULES = "Ruled-out: Redis | nobody is on call\nX-Forbid: *.py | eval(\nProvenance: authored"
ALLOW = "# lorepipe: allow r-rules1 only a probe"
BOSS = "Boss <boss@example.com>"


@pytest.fixture
def ruled(repo):
    repo.git("config", "commitlore.trustedAuthor", "boss@example.com")
    repo.record("r-rules1", "a.py", says=RULES)
    return repo


def check(repo, proposal=None, **files):
    diff = "".join(
        f"--- /dev/null\n+++ b/{name}.py\n@@ -0,0 +1 @@\n+{text.replace(chr(10), chr(10) + '+')}\n"
        for name, text in files.items()
    )
    proposal = proposal or Proposal("it", files=list(read_patch(diff.encode())))
    result = Guard(Memory.open(Repository(repo.path))).check(proposal)
    assert result.gaps == []
    return [(m.path, m.line) for m in result.matches], {n.reason: n.detail for n in result.notices}


def test_a_comment_waives_its_own_line_and_its_own_record(ruled):
    detail = 'a.py:1: r-rules1 ("Redis") is waived by a comment: only a probe'
    assert check(ruled, a=f"import redis  {ALLOW}") == ([], {"waived": detail})
    assert check(ruled, a="import redis /* lorepipe: allow r-rules1 only a probe */")[1] == {
        "waived": detail
    }
    assert check(ruled, a=f"import redis  {ALLOW}", b="import redis")[0] == [("b.py", 1)]
    assert check(ruled, a=f"{ALLOW}\nimport redis") == ([("a.py", 2)], {})
    assert check(ruled, a="import redis  # lorepipe: allow r-other1 no") == ([("a.py", 1)], {})
    assert check(ruled, a=f"eval(x)  {ALLOW}\neval(y)")[0] == [("a.py", 2)]


def test_a_waived_import_may_be_used_in_its_own_file(ruled):
    code = f"import redis  {ALLOW}\nprobe = redis.Redis()"
    assert check(ruled, a=code)[0] == []
    assert check(ruled, a=code, b="probe = redis.Redis()")[0] == [("b.py", 1)]
    assert check(ruled, a=f"{code}\nfrom redis import Sentinel")[0] == [("a.py", 3)]


def test_a_comment_needs_a_reason(ruled):
    places, notices = check(ruled, a="import redis  # lorepipe: allow r-rules1")
    assert places == [("a.py", 1)]
    assert "gives no reason" in notices["not-waived"]


def test_a_plan_can_hold_a_comment(ruled):
    comment = "<!-- lorepipe: allow r-rules1 agreed -->"
    assert check(ruled, Proposal.from_words(f"Tidy up. {comment}")) == ([], {})
    places, notices = check(ruled, Proposal.from_words(f"Add Redis. {comment}"))
    assert (places, notices["waived"]) == ([], 'r-rules1 ("Redis") is waived by a comment: agreed')


def test_an_exception_covers_its_glob_until_it_is_retired(ruled):
    ruled.record("r-allow1", says="X-Allow: r-rules1 | old*.py | legacy code")
    places, notices = check(ruled, old="import redis\neval(x)", web="import redis")
    assert places == [("web.py", 1)]
    assert notices["waived"].endswith("is waived by r-allow1: legacy code")
    assert check(ruled, Proposal.from_words("Add Redis"))[0] == [(None, None)]
    ruled.record("r-ended1", says="Supersedes: r-allow1")
    assert check(ruled, old="import redis") == ([("old.py", 1)], {})


def test_a_waiver_outlives_a_correction(ruled):
    ruled.record("r-rules2", says=f"{RULES}\nSupersedes: r-rules1")
    ruled.record("r-rules3", says=f"{RULES}\nSupersedes: r-rules2")
    assert check(ruled, a=f"import redis  {ALLOW}")[0] == []


def test_only_a_directive_lifts_a_directives_tripwire(repo):
    repo.git("config", "commitlore.trustedAuthor", "boss@example.com")
    repo.record("r-rules1", "a.py", says=RULES, author=BOSS)
    assert check(repo, a=f"import redis  {ALLOW}")[0] == []
    places, notices = check(repo, a=f"eval(x)  {ALLOW}")
    assert (places, list(notices)) == ([("a.py", 1)], ["not-waived"])
    exception = "X-Allow: r-rules1 | a.py | a sandbox\nProvenance: authored"
    repo.record("r-allow1", says=exception)
    assert check(repo, a="eval(x)")[0] == [("a.py", 1)]
    repo.record("r-allow2", says=exception, author=BOSS)
    assert check(repo, a="eval(x)")[0] == []
