import os

from lorepipe.capture import spool as limits
from lorepipe.capture.spool import Spool, SpoolEntry


def test_a_long_conversation_sheds_the_agents_words_first(tmp_path):
    spool = Spool(str(tmp_path))
    spool.append("one", SpoolEntry("prompt", "Keep it small."))
    for number in range(80):
        spool.append("one", SpoolEntry("reply", f"{number} " + "word " * 6_000))
    entries = spool.read("one")
    assert sum(entry.stat().st_size for entry in os.scandir(spool.folder)) <= limits.LARGEST_FILE
    assert entries[0].text == "Keep it small."
    assert entries[-1].text.startswith("79 ")


def test_old_and_surplus_conversations_go(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_SPOOL", 2_500)
    spool = Spool(str(tmp_path))
    spool.append("ancient", SpoolEntry("prompt", "Hello."))
    os.utime(next(iter(os.scandir(spool.folder))), (0, 0))
    spool.prune()
    assert not spool.names()
    for name in "abcd":
        spool.append(name, SpoolEntry("prompt", name * 1_000))
    assert len(spool.names()) == 2


def test_an_event_that_is_heard_twice_is_kept_once(tmp_path):
    spool = Spool(str(tmp_path))
    for text in ("yes", "yes", "no", "no", "yes"):
        spool.append("one", SpoolEntry("prompt", text))
    assert [entry.text for entry in spool.read("one")] == ["yes", "no", "yes"]
