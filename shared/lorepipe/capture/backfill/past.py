"""Past commits as sources: which of them lack a record, and what each says."""

from collections.abc import Collection, Iterator, Sequence

from lorepipe.capture.binding import diff_of
from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.git.commits import Commit, read_commits
from lorepipe.git.ranges import shallow_edge
from lorepipe.history.memory import Memory
from lorepipe.transcripts.turns import Said, Turn
from lorepipe.wire import Gap

_BATCH = 1000


class Past:
    """`gaps` fills as messages and diffs turn out to be out of reach."""

    def __init__(self, memory: Memory) -> None:
        self.gaps: list[Gap] = []
        self._memory = memory
        self._edge = shallow_edge(memory.repo)

    def unrecorded(self, shas: Sequence[str], skipping: Collection[str] = ()) -> Iterator[Commit]:
        """In the order given. A record in the message or a note counts, in any dialect."""
        wanted = [sha for sha in shas if sha not in skipping]
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            recorded = {declaration.sha for declaration in self._memory.declared_by(batch)}
            yield from read_commits(self._memory.repo, [s for s in batch if s not in recorded])

    def said(self, commit: Commit) -> Said:
        """The message, as one turn of the person."""
        if len(commit.message) > MESSAGE_LIMIT.size:
            self._miss("oversized", f"the message of {commit.sha[:12]} is over {MESSAGE_LIMIT}")
            return Said([])
        text = decode_document(commit.message).rstrip()
        return Said([Turn(speaker="person", text=text, line=1, last_line=text.count("\n") + 1)])

    def diff(self, commit: Commit) -> str:
        unread = f"the diff of {commit.sha[:12]} was not read"
        if commit.sha in self._edge:
            # Git would show it as adding every file.
            self._miss("shallow-clone", f"{unread}; run git fetch --unshallow")
            return ""
        try:
            return diff_of(self._memory.repo, commit.sha)
        except LorepipeError as error:
            self._miss("unreadable-diff", f"{unread}: {error}")
            return ""

    def _miss(self, reason: str, detail: str) -> None:
        self.gaps.append(Gap(reason, detail))


def is_bare_merge(commit: Commit) -> bool:
    """Its message says nothing, and its diff belongs to the commits that it brings in."""
    return len(commit.parents) > 1 and b"\n" not in commit.message.strip()
