"""cl-why, as a user runs it."""

from lorepipe.render.reasons import fit_reasons
from lorepipe.render.text import plain
from lorepipe.wire import Reason


def test_a_path_is_taken_from_the_current_folder_and_words_need_no_quotes(repo):
    repo.commit("Wait longer\n\nThe provider is slow.", files={"src/net.py": "TIMEOUT = 30\n"})
    (reason,) = repo.run("cl-why", "-C", "src", "net.py:1").of("reason")
    assert (reason["subject"], reason["text"]) == ("Wait longer", "The provider is slow.")
    assert "The provider is slow." in repo.run("commitlore", "why", "so", "slow").stdout


def test_no_answer_is_a_notice_and_a_missing_file_an_error(repo):
    result = repo.run("cl-why", "anything")
    assert (result.status, [line["reason"] for line in result.of("notice")]) == (0, ["no-reasons"])
    assert repo.run("cl-why", "src/missing.py:3").status == 2


def test_an_answer_fits_the_screen_with_most_room_for_the_best():
    text = "word " * 200 + "\x1b[2J\n" + "漢字" * 200
    reasons = [
        Reason(sha=f"{n}" * 40, subject="s" * 200, author="Ada", committed_at="2026", text=text)
        for n in range(5)
    ]
    rows = fit_reasons(reasons, plain, 80, 22, keep_all=False)
    assert len(rows) == 22 and max(map(len, rows)) <= 80
    sizes = [len(block.split("\n")) for block in "\n".join(rows).split("\n\n")]
    assert sizes == sorted(sizes, reverse=True) and sizes[0] > sizes[-1]
    whole = "\n".join(fit_reasons(reasons, plain, 80, None, keep_all=True))
    assert whole.count("word") == 1000 and "\x1b" not in whole
