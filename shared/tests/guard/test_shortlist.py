from lorepipe.git.patch import DiffLine, FilePatch
from lorepipe.git.repository import Repository
from lorepipe.guard import shortlist
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.history.memory import Memory
from lorepipe.wire import Record, Trailer


def nearest(repo, proposal, count=8, **options):
    guard = Guard(Memory.open(Repository(repo.path)))
    return [each.record_id for each in guard.shortlist(proposal, count, **options).candidates]


def adding(path, text):
    return Proposal("it", files=[FilePatch(path, [DiffLine(1, text)])])


def test_place_comes_before_words(repo):
    def source(first, second):
        return f"def total():\n    return {first}\n\n\ndef price():\n    return {second}\n"

    says = "Ruled-out: another design | it was slow"
    repo.commit("Start", files={"shop/cart.py": source(0, 0)})
    repo.record("r-6other", "far/b.py", says=says)
    repo.record("r-5words", "far/a.py", says="Ruled-out: a banker's rounding mode | no")
    repo.record("r-3tests", "tests/test_cart.py", says=says)
    repo.record("r-4folder", "shop/order.py", says=says)
    repo.record("r-1symbol", says=says, files={"shop/cart.py": source(0, 1)})
    repo.record("r-2file0", says=says, files={"shop/cart.py": source(1, 1)})
    repo.write("shop/cart.py", source(1, "rounding(2)"))
    found = nearest(repo, Proposal.from_current_work(Repository(repo.path)))
    assert found == sorted(found)
    assert len(found) == 6
    assert nearest(repo, adding("tests/order_test.go", "x"), 3, skip={"r-3tests"})[0] == "r-4folder"


def test_the_words_of_documents_and_subjects_count(repo):
    repo.record("r-aaaaaa", "a/a", says="Ruled-out: a queue | no")
    repo.record("r-mirror", "b/b", says="Ruled-out: a nightly mirror | no")
    repo.commit("Speed up the importer\n\nRuled-out: threads | no\nRecord-Id: r-import", "c/c")
    assert nearest(repo, adding("docs/x.md", "We run a nightly mirror."), 1) == ["r-mirror"]
    assert nearest(repo, Proposal.from_words("Make the importer faster"), 1) == ["r-import"]


def test_a_long_rulebook_is_read_by_its_rarest_words(repo, monkeypatch):
    monkeypatch.setattr(shortlist, "_MOST_READ", 1)
    for number in range(3):
        repo.record(f"r-cache{number}", says=f"Ruled-out: a cache of kind {number} | no")
    repo.record("r-mirror", says="Ruled-out: a mirror | no")
    assert nearest(repo, Proposal.from_words("Add a cache or a mirror"), 1) == ["r-mirror"]


def test_ranking_ignores_stance_reads_reasons_and_leaves_nothing_out():
    values = ["threads | races", "a sidecar | Redis would do", "a Redis cache | no", "forks | slow"]
    records = [
        Record(ref=f"r-rule0{number}", sha=None, trailers=[Trailer("Ruled-out", value)])
        for number, value in enumerate(values)
    ]
    proposal = Proposal.from_words("never use Redis")
    ranked = Guard(None, piped=records).shortlist(proposal, 9).candidates
    assert [each.record_id[-1] for each in ranked] == ["2", "1", "0", "3"]
    assert [each.signals for each in ranked[:2]] == [
        ["words: Redis"],
        ["words of the reason: Redis"],
    ]
    assert 1 > ranked[0].score > ranked[1].score > ranked[2].score == 0
    assert Guard(None).shortlist(proposal, 9).candidates == []
