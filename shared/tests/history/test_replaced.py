import pytest

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.replaced import find_replaced

START = "".join(f"SETTING_{number} = {number}\n" for number in range(12))
RETRY = "retry(fetch, attempts=5, pause='long')\n"
CACHE = "cache = LeastRecentlyUsed(size=100)\n"


@pytest.fixture
def replaced(repo):
    repo.commit("Start", files={"a.py": START})
    repo.record("r-retry1", files={"a.py": START + RETRY})
    repo.record("r-cache1", files={"a.py": START + RETRY + CACHE})

    def replaced(*paths, **options):
        memory = Memory.open(Repository(str(repo.path)))
        return find_replaced(memory, memory.for_paths(paths), paths, **options)

    return replaced


def test_a_record_is_replaced_once_none_of_its_lines_is_in_the_work_tree(repo, replaced):
    assert replaced("a.py") == set()
    repo.write("a.py", START + CACHE)
    assert replaced("a.py") == {"r-retry1"}
    repo.git("mv", "a.py", "b.py")
    repo.commit("Rename")
    assert replaced("b.py") == {"r-retry1"}


def test_formatting_replaces_nothing(repo, replaced):
    repo.write("a.py", START + 'retry(\r\n  fetch,\r\n  attempts = 5,\r\n  pause="long",\r\n)\r\n')
    assert replaced("a.py") == {"r-cache1"}


def test_a_record_with_a_scope_or_no_added_line_is_never_replaced(repo, replaced):
    repo.record("r-delete", files={"a.py": START + RETRY})
    repo.record("r-scoped", says="Limit: x\nX-Scope: a.py", files={"a.py": START + RETRY + CACHE})
    repo.write("a.py", START + RETRY)
    assert replaced("a.py") == {"r-cache1"}


def test_what_time_did_not_allow_is_judged_later_and_then_remembered(repo, replaced):
    repo.write("a.py", START)
    assert replaced("a.py", budget=-1) == set()
    assert replaced("a.py") == replaced("a.py", budget=-1) == {"r-retry1", "r-cache1"}
