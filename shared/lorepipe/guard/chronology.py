"""Which rules a commit could have known of, and did not set aside on purpose."""

from lorepipe.git.commits import Commit, existing_commits, read_commits
from lorepipe.history.memory import Memory
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.times import parse_moment
from lorepipe.protocol.vocabulary import split_ruling, values
from lorepipe.wire import Record, Trailer


class Chronology:
    def __init__(self, memory: Memory, names: set[str]) -> None:
        """`names` are the commits that will be asked about, as the proposal writes them."""
        self._memory = memory
        shas = existing_commits(memory.repo, sorted(names))
        found = {commit.sha: commit for commit in read_commits(memory.repo, list(shas.values()))}
        self._commits = {name: found[sha] for name, sha in shas.items()}

    def binds(self, record: Record, rule: Trailer, name: str | None) -> bool:
        """Every rule binds a change that is no commit of this repository."""
        if name is None or not (commit := self._commits.get(name)):
            return True
        for declaration in self._memory.declared_by([commit.sha]):
            if record.ref in (declaration.ref, *values(declaration.trailers, "Supersedes")):
                return False
        return any(self._is_older(sha, time, commit) for sha, time in self._origins(record, rule))

    def _origins(self, record: Record, rule: Trailer) -> list[tuple[str | None, float | None]]:
        """Where and when the rule was stated. Its record may have been declared again since."""
        stated: list[tuple[str | None, float | None]] = [
            (declaration.sha, declaration.time)
            for declaration in self._memory.declarations([record.ref])
            for value in map(mask, values(declaration.trailers, rule.key))
            if rule.value in (value, split_ruling(value)[0])
        ]
        time = parse_moment(record.committed_at) if record.committed_at else None
        return stated or [(record.sha, time)]

    def _is_older(self, sha: str | None, time: float | None, commit: Commit) -> bool:
        if sha == commit.sha:
            return False
        if sha and len(self._memory.held([sha, commit.sha])) == 2:
            if self._memory.precedes(sha, commit.sha):
                return True
            if self._memory.precedes(commit.sha, sha):
                return False
        return time is None or time < commit.time
