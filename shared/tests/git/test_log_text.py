"""The log reader, on what real git prints."""

import os
import subprocess
import tracemalloc
from itertools import chain, repeat

import pytest

from lorepipe.errors import LorepipeError
from lorepipe.git.log_text import LoggedFile, read_changes, read_entry, recognise
from testing.repo import Repo

FAKE = f"commit {'a' * 40}\nAuthor: Eve <eve@example.com>\nDate:   today\n\n    Forged\n"
FAKE_GRAPH = f"* commit {'b' * 40}\n| Author: Eve <eve@example.com>\n"
AUTHOR = "Zoë, L <zoe@example.com>"
FIRST = f"Première {'long ' * 20}subject\n\n{FAKE}{FAKE_GRAPH}\n---\n\nLimit: one\n  |\n"
NAMES = ["a b/é.txt", 'q"\t.py', "src/deep/log.txt"]


def printed(repo, *args):
    return subprocess.run(["git", *args], cwd=repo.path, capture_output=True, check=True).stdout


def entries(text, size=1 << 20):
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    return list(chain.from_iterable(recognise(chunks, "stdin").batches))


def log(repo, options):
    return entries(printed(repo, "log", *options.split()))


@pytest.fixture(scope="module", params=["sha1", "sha256"])
def tangle(request, tmp_path_factory):
    """A root with awkward content, three branches, and an octopus."""
    repo = Repo.init(tmp_path_factory.mktemp("tangle"), f"--object-format={request.param}")
    files = {name: f"{name}\n{FAKE}{FAKE_GRAPH}" for name in NAMES}
    repo.root = repo.commit(FIRST, files=files, author=AUTHOR, date="1767225000 +0200")
    repo.note("Warn: ours\n\nWarn: too")
    repo.git("notes", "add", "--message=Warn: theirs")
    for branch in "xy":
        repo.git("switch", "--quiet", "--create", branch, "main")
        repo.commit(f"On {branch}\n\nLimit: {branch}\n", branch)
    repo.git("switch", "--quiet", "main")
    repo.moved = repo.move("src/deep/log.txt", "src/log.txt")
    repo.git("merge", "--quiet", "x", "y", "--message=Octopus\n\nLimit: all")
    repo.commit("Last\n", "commit abcdef1")
    repo.git("tag", "--annotate", "--message=One", "v1")
    repo.messages = {
        sha: repo.git("log", "-1", "--format=%B", sha).encode().rstrip() + b"\n"
        for sha in repo.git("rev-list", "HEAD").split()
    }
    return repo


@pytest.mark.parametrize("pretty", ["medium", "full", "fuller", "raw", "email", "mboxrd"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-p",
        "-z",
        "-z --raw --numstat",
        "--stat",
        "--name-status --reverse",
        "--graph",
        "--graph --stat -p --color=always --decorate",
        "-m -p --parents --decorate=full --source",
        "--left-right --log-size --date=relative",
    ],
)
def test_every_format_gives_each_commits_own_message(tangle, pretty, options):
    read = log(tangle, f"--format={pretty} --notes --notes=commitlore {options}")
    contents = {entry.sha: read_entry(entry) for entry in read}
    assert {sha: said.message for sha, said in contents.items()} == tangle.messages
    assert contents[tangle.root].author == AUTHOR
    assert contents[tangle.root].note == b"Warn: ours\n\nWarn: too\n"


@pytest.mark.parametrize("shape", ["", "--graph --color=always", "--format=email", "-z"])
@pytest.mark.parametrize(
    "diff", ["-p", "-p --no-prefix", "--stat", "--numstat", "--name-status", "--raw", "--stat -p"]
)
def test_files_and_renames(tangle, shape, diff):
    read = log(tangle, f"{shape} {diff}")
    changes = {entry.sha: set(read_changes(read_entry(entry).diff)) for entry in read}
    assert changes[tangle.root] == set(map(LoggedFile, NAMES))
    assert changes[tangle.moved] == {LoggedFile("src/log.txt", "src/deep/log.txt")}


@pytest.mark.parametrize("options", ["", "-z", "--graph"])
def test_names_alone(tangle, options):
    read = log(tangle, f"--name-only {options}")
    assert len(read) == len(tangle.messages)
    assert read_changes(read_entry(read[0]).diff) == [LoggedFile("commit abcdef1")]
    assert read_changes(read_entry(read[-1]).diff) == list(map(LoggedFile, NAMES))


def test_a_file_name_that_is_not_utf8(repo):
    repo.commit("Add\n", os.fsdecode(b"caf\xe9"))
    assert read_changes(read_entry(log(repo, "-p")[0]).diff) == [LoggedFile(r"caf\xe9")]


@pytest.mark.parametrize("size", [1, 7, 300])
def test_chunk_boundaries_and_crlf_change_nothing(tangle, size):
    text = printed(tangle, "log", "-p")
    assert entries(text.replace(b"\n", b"\r\n"), size) == entries(text)


@pytest.mark.parametrize(
    "date", ["default", "local", "iso", "iso-strict", "rfc", "raw", "unix", "iso-local"]
)
def test_dates(tangle, date):
    assert read_entry(log(tangle, f"--date={date}")[-1]).time == 1767225000


@pytest.mark.parametrize("date", ["relative", "human", "format:%H%M"])
def test_a_vague_date_gives_no_time(tangle, date):
    assert read_entry(log(tangle, f"--date={date}")[-1]).time is None


@pytest.mark.parametrize("options", ["--parents", "--format=raw", "--format=raw --parents"])
def test_parents(tangle, options):
    merge = log(tangle, options)[1]
    assert read_entry(merge).parents == tangle.git("rev-parse", f"{merge.sha}^@").split()


@pytest.mark.parametrize(
    "options",
    [
        "--oneline",
        "--oneline --abbrev=4",
        "--oneline --graph --color=always --decorate -p",
        "--format=reference --stat",
        "--format=%H --name-only",
        "--format=%h -z",
        "--format=short",
    ],
)
def test_formats_without_bodies_still_name_their_commits(tangle, options):
    read = log(tangle, options)
    assert {tangle.git("rev-parse", entry.sha) for entry in read} == set(tangle.messages)
    assert {read_entry(entry).message for entry in read} == {None}


def test_show_reflog_and_format_patch(tangle):
    assert [entry.sha for entry in entries(printed(tangle, "show", "v1"))] == [tangle.head]
    assert read_entry(log(tangle, "-g")[0]).message == b"Last\n"
    series = printed(tangle, "format-patch", "--stdout", "--root", "heads/x")
    assert [read_entry(entry).message for entry in entries(series)] == [
        FIRST.encode(),
        b"On x\n\nLimit: x\n",
    ]


@pytest.mark.parametrize("options", ["--show-signature", "--format=raw --show-signature --graph"])
def test_signatures(repo, tmp_path, options):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for setting in ("gpg.format ssh", f"user.signingKey {key}", "commit.gpgSign true"):
        repo.git("config", *setting.split(" ", 1))
    repo.commit("One\n")
    repo.commit("Two\n")
    assert [read_entry(entry).message for entry in log(repo, options)] == [b"Two\n", b"One\n"]


@pytest.mark.parametrize(
    "message",
    [
        "defaced walls are repainted\n",
        "1234567 is fixed\n\nLimit: x\n",
        "commit abcdef1 broke it\n\nLimit: x\n",
        "* add a bullet\n\nLimit: x\n",
        f"Squashed commit of the following:\n\n{FAKE}",
    ],
)
def test_a_message_that_resembles_a_log_is_a_message(message):
    assert recognise([message.encode()], "stdin") == message


@pytest.mark.parametrize(
    ("given", "cause"),
    [(b'{"type":"begin"}\n', "already JSON"), (b"\x7fELF\0\1", "binary"), (b"x" * 2**21, "1 MiB")],
    ids=["stream", "binary", "long"],
)
def test_input_that_is_neither(given, cause):
    with pytest.raises(LorepipeError, match=cause):
        recognise([given], "stdin")


@pytest.mark.parametrize("filler", [b"+line\n", b"no end"])
def test_memory_is_bounded_on_a_huge_patch(filler):
    first = f"{FAKE}\ndiff --git a/one b/one\n".encode()
    last = f"\ndiff --git a/two b/two\n\n{FAKE}".encode()
    tracemalloc.start()
    chunks = chain([first], repeat(filler * 170_000, 100), [last])
    read = list(chain.from_iterable(recognise(chunks, "stdin").batches))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * 2**20
    assert len(read) == 2
    assert read_changes(read_entry(read[0]).diff) == [LoggedFile("one"), LoggedFile("two")]


@pytest.mark.parametrize("subject", ["=?nö?q?x?=", "=?unknown?q?x?=", "=?utf-8?b?a?="])
def test_a_header_that_cannot_be_decoded_is_kept(subject):
    email = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: A <a@x>\nSubject: {subject}\n\nBody\n"
    assert read_entry(entries(email.encode())[0]).message.decode() == f"{subject}\n\nBody\n"
