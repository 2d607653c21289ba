"""Recognises what history threw out coming back: reverted code, and dropped dependencies."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec.structs import replace

from lorepipe.git.commits import find_commits
from lorepipe.git.patch import FilePatch
from lorepipe.git.repository import Repository
from lorepipe.guard.packages import find_declared
from lorepipe.mining.catalog import Catalog
from lorepipe.mining.code import Clue, LineChanges, compare, is_foreign, squeeze_line
from lorepipe.mining.manifests import COMPILED, Kind, find_kind, make_key, read_line
from lorepipe.protocol.fold import fold_text, in_force
from lorepipe.protocol.keys import split_ruling
from lorepipe.protocol.screen import shown
from lorepipe.wire import Match, Record

_DELIBERATE_DROP, _UNEXPLAINED_DROP = 0.9, 0.6


class _Sign(NamedTuple):
    """Where and how strongly a change shows a clue."""

    score: float
    evidence: str
    path: str
    line: int | None


class Returns:
    """Holds changes against the clues of a catalog.

    `look_up` gives the records with some refs, and `is_retired` says whether a ref is superseded.
    """

    def __init__(
        self,
        repo: Repository,
        catalog: Catalog,
        look_up: Callable[[Collection[str]], list[Record]],
        is_retired: Callable[[str], bool],
    ) -> None:
        self._repo = repo
        self._clues = (
            msgspec.msgpack.decode(catalog.clues, type=list[Clue]) if catalog.clues else []
        )
        self._look_up = look_up
        self._is_retired = is_retired

    def find(
        self, patches: Sequence[FilePatch], message: str = "", commit: str | None = None
    ) -> list[Match]:
        """Return the matches of one change, best first. A `commit` is held against its own past."""
        if not self._clues:
            return []
        change = _Difference([p for p in patches if not is_foreign(p.path)], self._watched)
        signs = [(clue, sign) for clue in self._clues if (sign := change.show(clue))]
        if not signs:
            return []
        sha = commit and find_commits(self._repo, [commit]).get(commit)
        listed = {r.ref: r for r in self._look_up({clue.ref for clue, _ in signs}) if in_force(r)}
        matches: dict[tuple[str, str], Match] = {}
        for clue, sign in sorted(signs, key=lambda found: -found[1].score):
            record = self._recall(clue) if clue.returned and sha else listed.get(clue.ref)
            if record and self._holds(clue, message, sha):
                for match in _build_matches(record, clue, sign, commit):
                    matches.setdefault((clue.package or clue.ref, match.alternative), match)
        return list(matches.values())

    @cached_property
    def _watched(self) -> set[int]:
        return {line for clue in self._clues if clue.fingerprint for line in clue.fingerprint.code}

    def _recall(self, clue: Clue) -> Record | None:
        """Return a record that is no longer listed, since a commit has brought its subject back."""
        if not clue.returned or self._is_retired(clue.ref):
            return None
        [record] = fold_text([clue.returned.declare()], now=0)
        return replace(record, origin=clue.returned.origin)

    def _holds(self, clue: Clue, message: str, sha: str | None) -> bool:
        if not message and not sha:
            return True
        from lorepipe.mining.past import held_before, says_it_relands

        if says_it_relands(message, clue):
            return False
        return not sha or held_before(self._repo, clue, sha)


class _Difference:
    """What a change adds and removes on balance. A line that only moves is neither."""

    def __init__(self, patches: Sequence[FilePatch], watched: set[int]) -> None:
        self._patches = patches
        self._paths = {patch.path for patch in patches}
        self._places: dict[int, tuple[str, int]] = {}
        balance = Counter[int]()
        for patch in patches if watched else ():
            for line in patch.added:
                if (checksum := crc32(squeeze_line(line.text))) in watched:
                    balance[checksum] += 1
                    self._places.setdefault(checksum, (patch.path, line.number))
            removed = (crc32(squeeze_line(line.text)) for line in patch.removed)
            balance.subtract(filter(watched.__contains__, removed))
        self._new_lines = set(+balance)

    def show(self, clue: Clue) -> _Sign | None:
        """Return the sign of a clue in this change, if there is one."""
        if clue.package:
            sign = self._new_packages.get(clue.package)
            return (
                sign._replace(score=_UNEXPLAINED_DROP) if sign and not clue.is_deliberate else sign
            )
        if not (prints := clue.fingerprint):
            return None
        if found := self._new_lines and prints.match_code(self._new_lines):
            verb = "removed" if clue.alternative else "reverted"
            evidence = (
                f"adds {len(found)} of the {len(prints.code)} lines that {clue.sha[:8]} {verb}"
            )
            score = 0.5 + 0.5 * len(found) / len(prints.code)
            return _Sign(score, evidence, *min(self._places[line] for line in found))
        paths = self._paths.intersection([*prints.added, *prints.removed])
        if paths and prints.is_replayed(self._count_edits(paths, prints.size)):
            first = next(patch for patch in self._patches if patch.path in paths)
            line = next((line.number for line in first.added), None)
            return _Sign(0.9, f"repeats the change that {clue.sha[:8]} reverted", first.path, line)
        return None

    def _count_edits(self, paths: set[str], size: int) -> dict[str, LineChanges]:
        """Return what the change does to some files, unless that is far more than `size` lines."""
        patches = [patch for patch in self._patches if patch.path in paths]
        if sum(len(patch.added) + len(patch.removed) for patch in patches) > 20 * (size + 5):
            return {}
        return {
            patch.path: compare(
                (squeeze_line(line.text) for line in patch.removed),
                (squeeze_line(line.text) for line in patch.added),
            )
            for patch in patches
        }

    @cached_property
    def _new_packages(self) -> dict[str, _Sign]:
        added, removed = {}, set()
        for patch in self._patches:
            kind = find_kind(patch.path)
            if kind and not any(re.search(COMPILED, line.text) for line in patch.added):
                for line in patch.added:
                    for name in _list_declared(kind, patch.path, line.text):
                        evidence = f"declares {name}; line: {line.text.strip()[:120]}"
                        sign = _Sign(_DELIBERATE_DROP, evidence, patch.path, line.number)
                        added[make_key(kind.ecosystem, name)] = sign
                names = (
                    n for line in patch.removed for n in _list_declared(kind, patch.path, line.text)
                )
                removed |= {make_key(kind.ecosystem, name) for name in names}
        return {key: sign for key, sign in added.items() if key not in removed}


def _list_declared(kind: Kind, path: str, line: str) -> list[str]:
    """List the packages on one line of a manifest. A diff shows too little to parse it all."""
    return [*read_line(kind, line), *find_declared(path, line)]


def _build_matches(record: Record, clue: Clue, sign: _Sign, commit: str | None) -> Iterator[Match]:
    for alternative, reason in map(split_ruling, record.values("Ruled-out")):
        if clue.alternative in (None, alternative):
            yield Match(
                record_id=record.ref,
                sha=record.sha,
                alternative=alternative,
                reason=reason,
                score=round(sign.score, 3),
                signals=[shown(sign.evidence)],
                trust=record.trust,
                path=shown(sign.path),
                line=sign.line,
                commit=commit,
                origin=record.origin,
            )
