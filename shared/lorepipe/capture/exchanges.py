"""Which part of a conversation belongs to a commit, and which part waits for a later one.

The spooled conversations that changed a commit's files.

The turns of a spooled conversation, with what only the host's transcript holds.

Hooks hear an agent when its turn ends, and it often commits before that. The transcript is read
only from a prompt that was observed, so nothing said while observation was off is drafted from.
"""

import os
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.capture import pending
from lorepipe.capture.spool import Entry, Spool, fit_to_keep
from lorepipe.errors import MIB, LorepipeError
from lorepipe.files import digest
from lorepipe.git.repository import Repository
from lorepipe.text import decode_document, decode_path
from lorepipe.transcripts.read import open_transcript, transcript_of
from lorepipe.transcripts.turns import Conversation, Turn


class Exchange(Struct, eq=False):
    """A prompt and all that followed it. One whose prompt was not observed has none."""

    entries: list[Entry]

    @property
    def prompt(self) -> Entry | None:
        return self.entries[0] if self.entries[0].kind == "prompt" else None

    @property
    def paths(self) -> set[str]:
        return {path for entry in self.entries for path in entry.paths}

    @property
    def replies(self) -> list[str]:
        return [entry.text for entry in self.entries if entry.kind == "reply"]


class Share(Struct):
    """A commit's share of a conversation. An exchange may be both used and kept."""

    used: list[Exchange] = []
    abandoned: list[Exchange] = []
    """Those of the used whose edits did not survive."""
    kept: list[Exchange] = []
    afterwords: list[Exchange] = []
    """Those of the used that followed the last edit, and may be about the next one."""


def exchanges_of(entries: Iterable[Entry]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for entry in entries:
        if entry.kind == "drafted":
            continue
        if entry.kind == "prompt" or not exchanges:
            exchanges.append(Exchange([]))
        exchanges[-1].entries.append(entry)
    return exchanges


def share_of(exchanges: list[Exchange], committed: Set[str], uncommitted: Set[str]) -> Share:
    """Talk goes with the edit that it led to. The sets are as `with_folders` gives them."""
    share = Share()
    last = next((e for e in reversed(exchanges) if e.paths & committed), None)
    talk: list[Exchange] = []
    is_past_last, was_committed = last is None, False
    for exchange in exchanges:
        paths = exchange.paths
        # Without a prompt or an edit, it is what the agent said after an earlier commit.
        if paths or (exchange.prompt and exchange.prompt.text):
            talk.append(exchange)
        if not paths:
            continue
        was_committed = bool(paths & committed)
        waits = is_past_last or bool(paths & uncommitted)
        if waits:
            share.kept += talk
        if was_committed or not waits:
            share.used += talk
        if not was_committed and not waits:
            share.abandoned += talk
        is_past_last = is_past_last or exchange is last
        talk = []
    if was_committed:
        share.used += talk
        share.afterwords += talk
    else:
        share.kept += talk
    return share


def with_folders(paths: Iterable[str]) -> set[str]:
    """A shell command may remove or move a whole folder."""
    found = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found


_REPLAYS = ("cherry-pick", "revert", "rebase", "am:", "commit (merge)", "commit (cherry-pick)")


class Involved(Struct):
    name: str
    entries: list[Entry]
    committed: set[str]


def involved(repo: Repository, commit: str | None) -> list[Involved]:
    """For a commit, or else for what is staged. The conversation heard last comes first."""
    spool = Spool(repo.git_dir)
    held = {name: spool.read(name) for name in spool.names()}
    edited = {name: {p for entry in held[name] for p in entry.paths} for name in held}
    if not any(edited.values()):
        return []
    files = pending.committed_files(repo, commit) if commit else pending.staged_binding(repo).files
    committed = with_folders(files)
    return [Involved(name, held[name], committed) for name in held if edited[name] & committed]


def is_original(repo: Repository, commit: str | None) -> bool:
    """A merge or a replayed commit changes the same files for other reasons."""
    if pending.is_replaying(repo):
        return False
    if commit is None:
        return not os.path.exists(os.path.join(repo.git_dir, "MERGE_MSG"))
    # Git has cleared up by now, and only the reflog says how the commit came about.
    how = repo.text("log", "--walk-reflogs", "-1", "--format=%gs", "HEAD", "--", ok=(0, 128))
    return not how.startswith(_REPLAYS)


def uncommitted(repo: Repository) -> set[str]:
    """The files that differ from HEAD, or that git does not know."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules")
    rows = repo.run("status", *options).split(b"\0")[:-1]
    return with_folders(decode_path(row[3:]) for row in rows)


_MOST_READ = 16 * MIB  # A commit waits for us, and its reasons are near the end.
_MARKED_CHARACTERS = 200


def written_in(transcript: str, exchanges: list[Exchange]) -> dict[Exchange, list[Turn]]:
    """What the transcript adds to each exchange that is found in it."""
    prompts = {each.prompt.mark or mark_of(each.prompt.text) for each in exchanges if each.prompt}
    passages = _passages(transcript, prompts)
    marks = [mark_of(passage[0].text) for passage in passages]
    written = {}
    # Backwards, since "yes" and "go on" are said many times.
    for exchange in reversed(exchanges):
        if not (prompt := exchange.prompt):
            continue
        if (mark := prompt.mark or mark_of(prompt.text)) in marks:
            at = len(marks) - 1 - marks[::-1].index(mark)
            written[exchange] = passages[at][1:] if prompt.text else passages[at]
            del marks[at:]
        elif passages and exchange is exchanges[-1] and prompt.text.startswith("/"):
            # The host writes a slash command in its own way.
            written[exchange] = [turn for turn in passages[-1] if turn.speaker == "agent"]
    return written


def transcript_named(entries: Iterable[Entry]) -> str | None:
    named = [entry.transcript for entry in entries if entry.transcript]
    return named[-1] if named and os.path.isfile(named[-1]) else None


def mark_of(text: str) -> str:
    return digest(" ".join(text.split())[:_MARKED_CHARACTERS])


def numbered(turns: Iterable[Turn]) -> list[Turn]:
    return [replace(turn, line=line, last_line=None) for line, turn in enumerate(turns, 1)]


def turns_of(exchange: Exchange, written: list[Turn]) -> Iterator[Turn]:
    if exchange.prompt and exchange.prompt.text:
        yield Turn(speaker="person", text=exchange.prompt.text, line=0)
    yield from written
    if paths := sorted(exchange.paths):
        yield Turn(speaker="agent", kind="action", text="", line=0, edited=paths)
    known = {turn.text.strip() for turn in written}
    for reply in exchange.replies:
        if reply not in known:
            yield Turn(speaker="agent", text=reply, line=0)


def _passages(transcript: str, prompts: set[str]) -> list[list[Turn]]:
    """Each prompt, with the words that follow it.

    The person also speaks in mid-turn, by refusing a tool or answering the agent's question.
    """
    passages: list[list[Turn]] = []
    is_in_call = False
    # The spool stands without the transcript, which is the host's to move or reshape.
    with suppress(OSError, LorepipeError):
        for turn in _ending(transcript):
            if turn.speaker == "tool" or turn.kind not in ("speech", "thinking"):
                is_in_call = turn.kind in ("action", "result")
                continue
            turn = replace(turn, text=fit_to_keep(turn.text))
            if turn.speaker == "person" and (mark_of(turn.text) in prompts or not is_in_call):
                passages.append([])
            if passages:
                passages[-1].append(turn)
            is_in_call = is_in_call and turn.speaker == "person"
    return passages


def _ending(transcript: str) -> Conversation:
    if os.path.getsize(transcript) <= _MOST_READ or not transcript.endswith(".jsonl"):
        return open_transcript(transcript)
    with open(transcript, "rb") as file:
        file.seek(-_MOST_READ, os.SEEK_END)
        return transcript_of(decode_document(file.read(_MOST_READ).partition(b"\n")[2]))
