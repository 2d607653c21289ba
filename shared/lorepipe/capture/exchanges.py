"""Work out which parts of the spooled conversations belong to a commit, and read their turns.

Hooks hear an agent only when its turn ends, and it often commits before that, so the host's
transcript fills in the rest. It is read only from a prompt that was observed, so nothing said while
observation was off is drafted from.
"""

import os
from collections.abc import Iterable, Iterator, Set

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.capture.binding import committed_binding, includes_edit, list_stashes, staged_binding
from lorepipe.capture.spool import Spool, SpoolEntry, mask_and_shorten
from lorepipe.errors import MIB, LorepipeError
from lorepipe.files import digest
from lorepipe.git.changes import list_committed, list_staged
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import read_reflog
from lorepipe.git.worktree import list_uncommitted
from lorepipe.protocol.secrets import strip_private
from lorepipe.text import decode_document
from lorepipe.transcripts.read import open_transcript, transcript_of
from lorepipe.transcripts.turns import Conversation, Turn, split_prompt
from lorepipe.wire import Gap

_REPLAYS = ("cherry-pick", "revert", "rebase", "am:", "commit (merge)", "commit (cherry-pick)")

_MOST_READ = 16 * MIB  # A commit waits for us, and its reasons are near the end.
_MARKED_CHARACTERS = 200


class Exchange(Struct, eq=False):
    """A prompt and all that followed it. The prompt is missing if it was not observed."""

    entries: list[SpoolEntry]
    stashed: set[str] = set()
    """The paths whose edits are in a stash, and so wait for a later commit."""

    @property
    def prompt(self) -> SpoolEntry | None:
        return self.entries[0] if self.entries[0].kind == "prompt" else None

    @property
    def paths(self) -> set[str]:
        return {path for entry in self.entries for path in entry.paths}

    @property
    def replies(self) -> list[str]:
        return [entry.text for entry in self.entries if entry.kind == "reply"]


class CommitShare(Struct):
    """The exchanges that a commit uses, and those kept for later. One may be both."""

    used: list[Exchange] = []
    abandoned: list[Exchange] = []
    """The used exchanges whose edits did not survive."""
    kept: list[Exchange] = []
    trailing: list[Exchange] = []
    """The used exchanges that followed the last edit, and may be about the next one."""


class SpooledConversation(Struct):
    """A conversation that edited some of the paths that a commit changes."""

    name: str
    entries: list[SpoolEntry]
    committed: set[str]


def split_exchanges(entries: Iterable[SpoolEntry]) -> list[Exchange]:
    """Group spool entries into exchanges, one for each prompt."""
    exchanges: list[Exchange] = []
    for entry in entries:
        if entry.kind == "drafted":
            continue
        if entry.kind == "prompt" or not exchanges:
            exchanges.append(Exchange([]))
        exchanges[-1].entries.append(entry)
    return exchanges


def split_for_commit(
    exchanges: list[Exchange], committed: Set[str], uncommitted: Set[str]
) -> CommitShare:
    """Divide exchanges between this commit and later ones.

    Talk goes with the edit that it led to. Both sets of paths include their folders.
    """
    share = CommitShare()
    last = next((e for e in reversed(exchanges) if (e.paths - e.stashed) & committed), None)
    talk: list[Exchange] = []
    is_past_last, was_committed = last is None, False
    for exchange in exchanges:
        paths = exchange.paths
        # Without a prompt or an edit, it is what the agent said after an earlier commit.
        if paths or (exchange.prompt and exchange.prompt.text):
            talk.append(exchange)
        if not paths:
            continue
        was_committed = bool((paths - exchange.stashed) & committed)
        waits = is_past_last or bool(paths & uncommitted or exchange.stashed)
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
        share.trailing += talk
    else:
        share.kept += talk
    return share


def with_folders(paths: Iterable[str]) -> set[str]:
    """Add every parent folder, since a shell command may remove or move a whole folder."""
    found = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found


def involved(repo: Repository, commit: str | None) -> list[SpooledConversation]:
    """Find the conversations that edited a commit's files, or the staged ones, latest first."""
    spool = Spool(repo.git_dir)
    held = {name: spool.read(name) for name in spool.names()}
    edited = {name: {p for entry in held[name] for p in entry.paths} for name in held}
    if not any(edited.values()):
        return []
    changes = list_committed(repo, commit) if commit else list_staged(repo)
    committed = with_folders(change.path for change in changes)
    return [
        SpooledConversation(name, held[name], committed)
        for name in held
        if edited[name] & committed
    ]


def is_original(repo: Repository, commit: str | None) -> bool:
    """Whether the commit, or the one being made, is new work and not a merge or a replay."""
    if repo.is_replaying:
        return False
    if commit is None:
        return not repo.has_proposed_message
    # Git has cleared up by now, and only the reflog says how the commit came about.
    return not any(move.action.startswith(_REPLAYS) for move in read_reflog(repo, limit=1))


def uncommitted(repo: Repository) -> set[str]:
    """List the paths that differ from HEAD or are untracked, with their folders."""
    return with_folders(list_uncommitted(repo, submodules=False))


def read_host_turns(
    transcript: str, exchanges: list[Exchange]
) -> tuple[dict[Exchange, list[Turn]], list[Gap]]:
    """Return the turns that the host's transcript adds to each exchange, and any gaps."""
    prompts = {each.prompt.mark or make_mark(each.prompt.text) for each in exchanges if each.prompt}
    try:
        conversation = _open_tail(transcript)
        passages = _split_at_prompts(conversation, prompts)
    except (OSError, LorepipeError) as error:
        return {}, [Gap("unreadable-transcript", f"{transcript} was not read: {error}")]
    marks = [make_mark(passage[0].text) for passage in passages]
    written = {}
    # Backwards, since "yes" and "go on" are said many times.
    for exchange in reversed(exchanges):
        if not (prompt := exchange.prompt):
            continue
        if (mark := prompt.mark or make_mark(prompt.text)) in marks:
            at = len(marks) - 1 - marks[::-1].index(mark)
            written[exchange] = passages[at][1:] if prompt.text else passages[at]
            del marks[at:]
        elif passages and exchange is exchanges[-1] and prompt.text.startswith("/"):
            # The host writes a slash command in its own way.
            written[exchange] = [turn for turn in passages[-1] if turn.speaker == "agent"]
    # The host is still at work, so its last row may well be half written.
    return written, [gap for gap in conversation.gaps if gap.reason != "transcript-cut"]


def find_transcript(entries: Iterable[SpoolEntry]) -> str | None:
    """Return the latest transcript that the entries name, if it still exists."""
    named = [entry.transcript for entry in entries if entry.transcript]
    return named[-1] if named and os.path.isfile(named[-1]) else None


def make_mark(text: str) -> str:
    """Digest a text's start, to recognise it later without keeping it."""
    return digest(" ".join(text.split())[:_MARKED_CHARACTERS])


def renumber(turns: Iterable[Turn]) -> list[Turn]:
    return [replace(turn, line=line, last_line=None) for line, turn in enumerate(turns, 1)]


def list_turns(exchange: Exchange, written: list[Turn]) -> Iterator[Turn]:
    """Yield an exchange's turns: its prompt, the transcript's turns, its edits and replies."""
    if exchange.prompt and exchange.prompt.text:
        # An earlier release spooled private text, and what a wrapper added to the prompt.
        yield from split_prompt(0, strip_private(exchange.prompt.text))
    yield from written
    if paths := sorted(exchange.paths):
        yield Turn(speaker="agent", kind="action", text="", line=0, edited=paths)
    known = {turn.text.strip() for turn in written}
    for reply in exchange.replies:
        if reply not in known:
            yield Turn(speaker="agent", text=strip_private(reply), line=0)


def mark_stashed(repo: Repository, exchanges: Iterable[Exchange], commit: str | None) -> None:
    """Note which edits a stash took, and the commit, or else the staged change, does not have."""
    if not (stashes := list_stashes(repo)):
        return
    change = committed_binding(repo, commit) if commit else staged_binding(repo)
    for exchange in exchanges:
        exchange.stashed = {
            path
            for entry in exchange.entries
            for stash in stashes[entry.stashes :]
            for path in stash.files.keys() & entry.paths
            if not includes_edit(repo, change, stash, path)
        }


def _split_at_prompts(conversation: Conversation, prompts: set[str]) -> list[list[Turn]]:
    """Read a transcript's speech, as a list of turns for each prompt.

    The person also speaks in mid-turn, by refusing a tool or answering the agent's question.
    """
    passages: list[list[Turn]] = []
    is_in_call = False
    for turn in conversation:
        if turn.speaker == "tool" or turn.kind not in ("speech", "thinking"):
            is_in_call = turn.kind in ("action", "result")
            continue
        turn = replace(turn, text=mask_and_shorten(turn.text))
        if turn.speaker == "person" and (make_mark(turn.text) in prompts or not is_in_call):
            passages.append([])
        if passages:
            passages[-1].append(turn)
        is_in_call = is_in_call and turn.speaker == "person"
    return passages


def _open_tail(transcript: str) -> Conversation:
    if os.path.getsize(transcript) <= _MOST_READ or not transcript.endswith(".jsonl"):
        return open_transcript(transcript)
    with open(transcript, "rb") as file:
        file.seek(-_MOST_READ, os.SEEK_END)
        return transcript_of(decode_document(file.read(_MOST_READ).partition(b"\n")[2]))
