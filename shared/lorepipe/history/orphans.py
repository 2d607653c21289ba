"""Records whose files are all gone.

The tips' trees decide. The index's events cannot: a merge that keeps a file which one side deleted,
or drops one that a side added, equals one of its parents there and so leaves no event.
"""

from collections.abc import Collection, Mapping, Sequence

from lorepipe.git.listing import Listing
from lorepipe.git.process import GitError
from lorepipe.git.repository import Repository
from lorepipe.history.gaps import PARTIAL
from lorepipe.history.graph import Reach
from lorepipe.history.renames import Renames
from lorepipe.history.store import Store
from lorepipe.protocol.scope import parse_scope, with_folders
from lorepipe.wire import Record

_COVERED = "SELECT DISTINCT name FROM handles WHERE kind = 'path'"
_OF_NAMES = """FROM handles JOIN declarations ON id = declaration
    WHERE kind = 'path' AND name IN ({})"""
_LATEST = f"SELECT name, max(number) {_OF_NAMES} GROUP BY name"
_COVERING = f"SELECT ref {_OF_NAMES}"
_PERHAPS_RENAMED = """SELECT path, number FROM events JOIN gaps USING (number)
    WHERE kind = 'lost' AND reason = ? AND path IN ({})"""


class Orphans:
    def __init__(
        self, repo: Repository, tips: Sequence[str], store: Store, reach: Reach, renames: Renames
    ) -> None:
        self._is_partial = repo.is_partial
        self._listing = Listing(repo, tips)
        self._store = store
        self._reach = reach
        self._renames = renames

    def among(
        self, records: Sequence[Record], former: Mapping[str, set[str]], asked: Collection[str] = ()
    ) -> list[Record]:
        """`former` has, by ref, the declared names that were moved since.

        One file that lives clears a record. Most often that is an `asked` one, or else its first.
        """
        if not (suspects := [record for record in records if record.paths]):
            return []
        likely = with_folders(asked) if asked else {record.paths[0] for record in suspects}
        alive = likely - self.gone(likely)
        suspects = [record for record in suspects if alive.isdisjoint(record.paths)]
        gone = self.gone({path for record in suspects for path in record.paths})
        suspects = [record for record in suspects if gone.issuperset(record.paths)]
        left = {name for record in suspects for name in former.get(record.ref, ())}
        # A merge may have discarded the rename, and then the file lives under its old name.
        stayed = {name for name in left - self.gone(left) if self._renames.successors(name)}
        return [
            record
            for record in suspects
            if stayed.isdisjoint(former.get(record.ref, ())) and not self._looks_ahead(record)
        ]

    def candidates(self) -> set[str]:
        """The refs of every orphan, and of other records that lost a file."""
        names = {name for (name,) in self._store.run(_COVERED)}
        latest = self._store.among(_LATEST, self.gone(names) | self._renames.moved(names))
        # Most absent names were only moved. That is settled by name, and not for each record.
        outcomes = {name: self._renames.outcomes(name, number) for name, number in latest}
        gone = self.gone(set().union(*outcomes.values()))
        doubtful = (name for name, today in outcomes.items() if not gone.isdisjoint(today))
        return {ref for (ref,) in self._store.among(_COVERING, doubtful)}

    def gone(self, paths: set[str]) -> set[str]:
        """Those of `paths` that no tip holds, leaving out any that this clone cannot judge."""
        try:
            absent = paths - self._listing.holding(paths)
        except GitError:
            if not self._is_partial:
                raise
            return set()
        if self._is_partial:
            rows = self._store.among(_PERHAPS_RENAMED, absent, PARTIAL.reason)
            absent -= {path for path, number in rows if number in self._reach}
        return absent

    def _looks_ahead(self, record: Record) -> bool:
        """A scope may name an ignored file, or one still to be written. Neither is gone."""
        scopes = (parse_scope(value)[0] for value in record.values("X-Scope") if value)
        return not all(map(self._renames.ever_held, scopes))
