import pytest

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.reach import check_reach

RECORD = "Limit: a sesion must fit in a cookie\nRuled-out: Redis | nobody is on call"


@pytest.fixture
def check(repo):
    repo.record("r-cookie", says=RECORD, files={"src/auth/session.py": "def renew():\n    pass\n"})

    def check(trailers, **options):
        opened = Repository(str(repo.path))
        found = check_reach(opened, f"Work\n\n{trailers}\n", lambda: Memory.open(opened), **options)
        return {problem.rule: problem.fix for problem in found}

    return check


def test_a_record_must_reach_some_file(repo, check):
    assert list(check("Limit: small")) == ["no-paths"]
    assert check("Limit: small", is_amend=True) == {}
    assert check("Limit: small\nX-Scope: .") == {}
    assert check("Limit: small\nRecord-Id: r-cookie") == {}
    assert check("X-Forbid: *.py | eval(") == check("Signed-off-by: Ada") == {}
    repo.write("new.py", "")
    repo.git("add", "new.py")
    assert check("Limit: small") == {}


@pytest.mark.parametrize(
    ("scope", "meant"),
    [
        ("src/auth/sesion.py", "src/auth/session.py"),
        ("session.py", "src/auth/session.py"),
        ("scr/auth", "src/auth"),
        ("src/auth/session.py#renw", "src/auth/session.py#renew"),
    ],
)
def test_a_scope_that_names_nothing_gets_the_nearest_name(check, scope, meant):
    assert f"Did you mean {meant}?" in check(f"Limit: small\nX-Scope: {scope}")["unknown-scope"]
    assert check(f"Limit: small\nX-Scope: {meant}") == {}


def test_a_scope_may_name_the_file_that_the_commit_deletes(repo, check):
    repo.git("rm", "src/auth/session.py")
    assert check("Limit: small\nX-Scope: src/auth/session.py") == {}


def test_superseding_names_the_lines_that_are_not_restated(check):
    corrected = "Limit: a session must fit in a cookie\nSupersedes: r-cookie"
    [(rule, fix)] = check(corrected).items()
    assert (rule, "Ruled-out: Redis" in fix, "Limit" in fix) == ("retires-unstated", True, False)
    assert check(f"{corrected}\nRuled-out: Redis | nobody is on call") == {}
