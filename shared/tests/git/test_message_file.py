import pytest

from lorepipe.git import message_file
from lorepipe.git.message_file import clean_message, insert_trailers
from lorepipe.git.repository import Config

CUT = "------------------------ >8 ------------------------"


def config(**settings):
    entries = (f"local\0{key.replace('_', '.')}\n{value}\0" for key, value in settings.items())
    return Config("".join(entries).encode())


@pytest.mark.parametrize(
    ("mark", "settings"),
    [
        ("#", {}),
        (";", {"core_commentchar": ";"}),
        ("@", {"core_commentchar": "auto"}),
        ("//", {"core_commentstring": "//"}),
    ],
)
def test_new_trailers_go_above_comments_and_scissors(mark, settings, monkeypatch):
    monkeypatch.setattr(message_file, "_knows_comment_string", lambda: True)
    ending = f"\n{mark} Please enter\n{mark}\n{mark} {CUT}\nLimit: in the diff\n"
    added = insert_trailers(f"Subject\n{ending}", "Warn: a\n", config(**settings))
    assert added == f"Subject\n\nWarn: a\n{ending}"
    assert clean_message(added, config(**settings)).text.strip() == "Subject\n\nWarn: a"


def test_trailers_can_join_the_last_paragraph():
    added = insert_trailers("Subject\r\n\r\nFixes: #1\r\n", "Warn: a", config(), joins_last=True)
    assert added == "Subject\r\n\r\nFixes: #1\r\nWarn: a\r\n"


def test_an_empty_message_keeps_room_for_its_subject():
    assert insert_trailers("\n# Please\n", "Warn: a", config()) == "\n\nWarn: a\n\n# Please\n"


@pytest.mark.parametrize("mode", ["strip", "whitespace", "verbatim", "scissors"])
def test_cleanup_agrees_with_git(repo, mode):
    content = "\n\nSubject  \n# note\n\n\n\nLimit: a\n"
    repo.git("commit", "--allow-empty", f"--cleanup={mode}", "--file=-", stdin=content)
    stored = repo.git("cat-file", "commit", "HEAD").partition("\n\n")[2] + "\n"
    assert clean_message(content, config(commit_cleanup=mode)).text == stored


def test_comment_string_counts_only_if_this_git_heeds_it(repo):
    content = "Subject\n# hash\n; semicolon\n"
    commit = ("commit", "--allow-empty", "--cleanup=strip", "--file=-")
    repo.git("-c", "core.commentString=;", *commit, stdin=content)
    settings = config(core_commentstring=";", commit_cleanup="strip")
    assert clean_message(content, settings).text.strip() == repo.git("log", "--format=%B").strip()
