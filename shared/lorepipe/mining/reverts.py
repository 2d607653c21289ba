"""Changes that were reverted, and whether they have landed again since."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from zlib import crc32

from msgspec import Struct

from lorepipe.git.changes import Changes, TreeChange, list_between, list_changes_from_first_parent
from lorepipe.git.commits import Commit, find_commits, read_commits, walk
from lorepipe.git.objects import list_files
from lorepipe.git.revisions import find_unreached
from lorepipe.mining.code import (
    Fingerprint,
    LineChanges,
    checksum_file,
    compare,
    is_foreign,
    is_source,
    pick_code,
    split_lines,
)
from lorepipe.mining.records import Mined, Signature, list_paragraphs, make_record, make_ruling
from lorepipe.mining.span import CommitSpan, Files, list_names, subject_key
from lorepipe.protocol.values import may_revert, reverted_commits
from lorepipe.text import decode

_PREFIX = r"(?:\[[^]]{1,40}\] ?|[\w./()-]{1,40}: )?"
_UNDO = r"(?:revert(?:s|ed|ing)?|back(?:ed)? ?out|(?:automated )?roll(?:ed)? ?back|undo)"
_REVERT = rf"(?i){_PREFIX}(?:partial(?:ly)? )?{_UNDO}\b(?:\([\w-]+\))?:? *"
_RELAND = rf"(?i){_PREFIX}re-?(?:apply|land)\b:? *"
_SAYS_SO = re.compile(rb"(?i)revert|back(?:ed)? ?out|roll(?:ed)? ?back|undo|re-?(?:apply|land)")
ID = r"\b[0-9a-f]{7,64}\b"
_CHECKPOINTS = (4, 16, 64, 256, 1024)
"""Code that returns and is then rewritten is gone at the tip, so we also look this far on."""
_FILES_AT_A_CHECKPOINT = 3
_COMMON = 2
"""A line that this many other files hold says nothing about a change."""


class Revert(Struct):
    """A commit that undid a change."""

    record: Mined
    position: int
    """Of the step that landed it."""
    names: list[bytes]
    """The subjects of what it undid."""
    fingerprint: Fingerprint
    relanded_by: str | None = None
    """A commit that says that it lands the change again."""
    sightings: list[list[int]] = []
    """The lines of its code that were back in their files, at each checkpoint."""


class Reverts(Struct):
    """Every revert up to some tip, and which files at that tip hold their lines."""

    reverts: dict[str, Revert] = {}
    holders: dict[str, list[int]] = {}

    def advance(self, span: CommitSpan) -> None:
        """Take in the commits of a span."""
        known = len(self.reverts)
        reader = _Reader(span, self.reverts)
        reader.read_all()
        for revert in self.reverts.values():
            revert.relanded_by = revert.relanded_by or reader.find_second_attempt(revert)
            _visit_checkpoints(span, revert)
        if self.reverts:
            self._find_holders(span, is_whole=len(self.reverts) > known)

    def judge(self, files: Files) -> Iterator[tuple[Revert, Fingerprint, bool]]:
        """Yield each revert, its fingerprint less common lines, and whether it has returned."""
        places: dict[int, list[str]] = {}
        for path, lines in self.holders.items():
            for line in lines:
                places.setdefault(line, []).append(path)
        for revert in self.reverts.values():
            whole = revert.fingerprint
            elsewhere = {
                line: [path for path in places.get(line, ()) if path not in whole.added]
                for line in whole.code
            }
            code = {line for line, paths in elsewhere.items() if len(paths) < _COMMON}
            # A line that another file held all along has not moved there.
            for path in {path for line in code for path in elsewhere[line]}:
                code -= checksum_file(files.read_at(revert.record.sha, path) or b"")
            fingerprint = Fingerprint(sorted(code), whole.added, whole.removed)
            held = {path: set(self.holders.get(path, ())) for path in revert.record.paths}
            seen = [*map(set, revert.sightings), code.intersection(places)]
            is_back = any(map(fingerprint.match_code, seen)) or is_in_place(fingerprint, held)
            yield revert, fingerprint, is_back or revert.relanded_by is not None

    def _find_holders(self, span: CommitSpan, is_whole: bool) -> None:
        prints = [revert.fingerprint for revert in self.reverts.values()]
        by_file = [item for each in prints for item in (*each.added.items(), *each.removed.items())]
        wanted = {line for _, lines in by_file for line in lines}
        kinds = {_name_kind(path) for path, _ in by_file}
        if is_whole or not span.base:
            self.holders, blobs = {}, list_files(span.repo, span.tip)
        else:
            changed = list_between(span.repo, span.base, span.tip)
            blobs = {change.path: change.after for change in changed if not change.is_submodule}
        for path, blob in blobs.items():
            self.holders.pop(path, None)
            if _name_kind(path) in kinds and not is_foreign(path):
                held = wanted.intersection(checksum_file(span.files.read(blob) or b""))
                self.holders |= {path: sorted(held)} if held else {}


def may_concern(commit: Commit) -> bool:
    """Whether a commit may be a revert, or the second landing of a change."""
    return may_revert(commit.message) or bool(_SAYS_SO.search(subject_key(commit.message)))


def is_in_place(fingerprint: Fingerprint, held: dict[str, set[int]]) -> bool:
    """Whether a change is in effect, given the lines that its files hold."""
    if fingerprint.code:
        return bool(fingerprint.match_code(set().union(*held.values())))
    lines = fingerprint.added or fingerprint.removed
    present = [line in held.get(path, ()) for path, own in lines.items() for line in own]
    return bool(present) and (all(present) if fingerprint.added else not any(present))


class _Reader:
    """Reads the reverts of a span into `reverts`, oldest first."""

    def __init__(self, span: CommitSpan, reverts: dict[str, Revert]) -> None:
        self._span = span
        self._reverts = reverts
        self._positions = {sha: step.position for step in span.steps for sha in step.landed}
        self._commits = list(filter(may_concern, span.wanted))
        self._targets = self._find_targets()
        read = [*self._commits, *(c for targets in self._targets.values() for c in targets)]
        self._listing = _list_changes(span, read)

    def read_all(self) -> None:
        for commit in self._commits:
            self._read(commit, self._targets[commit.sha])

    def _read(self, commit: Commit, targets: list[Commit]) -> None:
        undoes, quoted = peel_subject(subject := Signature.of(commit).subject)
        is_declared = quoted != subject
        relanded = [self._reverts[target.sha] for target in targets if target.sha in self._reverts]
        if not undoes:
            name = subject_key(quoted.encode())
            relanded += [revert for revert in self._reverts.values() if name in revert.names]
        for revert in relanded if is_declared else ():
            revert.relanded_by = revert.relanded_by or commit.sha
        if undoes and not relanded and commit.parents and (is_declared or targets):
            self._add(commit, targets, quoted if is_declared else None)

    def _add(self, commit: Commit, targets: list[Commit], quoted: str | None) -> None:
        """Add a revert, if what it changed bears it out. `quoted` follows its subject's verb."""
        by = Signature.of(commit)
        paths, fingerprint, is_complete = self._take_fingerprint(commit, targets)
        is_formula = bool(quoted and re.search(r'"|^revert: ', by.subject))
        if targets:
            # A squashed branch's message also lists the reverts that were made inside the branch.
            is_revert = is_complete or is_formula or (quoted is not None and fingerprint.size > 0)
        else:
            # "Revert to the default" and "Undo button" may as well describe a feature.
            is_revert = is_formula or ("revert" in by.subject.lower() and bool(fingerprint.added))
        if not paths or not is_revert:
            return
        subjects = [peel_subject(_title_of(target))[1] for target in targets]
        what = (
            "; ".join(subjects) or (is_formula and quoted) or f'the change undone by "{by.subject}"'
        )
        body = [text for text in list_paragraphs(commit.message) if not text.startswith("* ")]
        remarks = [f"{by.subject.rstrip('.')}."] if subjects and not is_formula else []
        record = make_record(
            "revert", "", by, [make_ruling(what, " ".join(body or remarks))], paths
        )
        names = [subject_key(name.encode()) for name in subjects or [quoted or ""]]
        self._reverts[by.sha] = Revert(record, self._positions[by.sha], names, fingerprint)

    def find_second_attempt(self, revert: Revert) -> str | None:
        """Return a later commit with the reverted subject that adds some of the reverted lines."""
        span, order = self._span, self._span.order
        namesakes = (sha for name in revert.names for sha in span.by_subject.get(name, ()))
        later = [sha for sha in namesakes if order[sha] > order.get(revert.record.sha, -1)]
        lines = {line for own in revert.fingerprint.added.values() for line in own}
        commits = read_commits(span.repo, later if lines else [])
        listing = _list_changes(span, commits)
        for commit in commits:
            changed = [c for c in listing.of(commit.sha) if c.path in revert.fingerprint.added]
            added = {line for edit in self._compare(changed) for line in edit.added}
            if 3 * len(lines & added) >= len(lines):
                return commit.sha
        return None

    def _find_targets(self) -> dict[str, list[Commit]]:
        """Return what each revert undid: by git's formula, an id in its subject, or the subject."""
        repo, named = self._span.repo, {}
        for commit in self._commits:
            by_formula = [name for name, _ in reverted_commits(decode(commit.message))]
            named[commit.sha] = by_formula or re.findall(ID, _find_quoted(commit))
        ids = find_commits(repo, sorted({name for names in named.values() for name in names}))
        older = [sha for sha in ids.values() if sha not in self._span.order]
        # A rebase leaves the id of a commit that is no part of this history.
        strangers = find_unreached(repo, older, [self._span.tip]) if older else set()
        targets = {}
        for commit in self._commits:
            shas = (ids.get(name) for name in named[commit.sha])
            known = dict.fromkeys(sha for sha in shas if sha and sha not in strangers)
            targets[commit.sha] = list(known) or self._find_namesake(commit)
        wanted = sorted({sha for shas in targets.values() for sha in shas})
        commits = {commit.sha: commit for commit in read_commits(repo, wanted)}
        return {revert: [commits[sha] for sha in shas] for revert, shas in targets.items()}

    def _find_namesake(self, revert: Commit) -> list[str]:
        """Return the latest earlier commit with the subject or number that a revert quotes."""
        if not (name := subject_key(_find_quoted(revert).encode())):
            return []
        name = re.sub(rb"^(?:PR |pull request )?(#\d+)\b.*", rb"\1", name)
        order = self._span.order
        earlier = [s for s in self._span.by_subject.get(name, ()) if order[s] < order[revert.sha]]
        return earlier[-1:] or self._older_subjects.get(name, [])

    @cached_property
    def _older_subjects(self) -> dict[bytes, list[str]]:
        older = walk(self._span.repo, [self._span.base]) if self._span.base else ()
        return {name: [commit.sha] for commit in older for name in list_names(commit)}

    def _take_fingerprint(
        self, revert: Commit, targets: list[Commit]
    ) -> tuple[list[str], Fingerprint, bool]:
        """Return a revert's paths, what it undid, and whether that is most of its targets."""
        paths, undone, code, staying = [], {}, set[int](), set[int]()
        for change, before, after in self._read_changes(self._listing.of(revert.sha)):
            paths.append(change.path)
            undone[change.path] = compare(after, before)
            code |= pick_code(set(before).difference(after)) if is_source(change.path) else set()
            staying.update(map(crc32, after))
        done = [edit for c in targets for edit in self._compare(self._listing.of(c.sha))]
        added = {line for edit in done for line in edit.added}
        removed = {line for edit in done for line in edit.removed}
        fingerprint = Fingerprint([])
        for path, edit in undone.items():
            if own := sorted(edit.added & added if done else edit.added):
                fingerprint.added[path] = own
            if own := sorted(edit.removed & removed if done else edit.removed):
                fingerprint.removed[path] = own
        lines = {line for own in fingerprint.added.values() for line in own}
        fingerprint.code = sorted(lines & (code - staying))
        size = len(lines) + sum(map(len, fingerprint.removed.values()))
        return paths, fingerprint, 2 * size >= len(added) + len(removed) > 0

    def _compare(self, changed: list[TreeChange]) -> Iterator[LineChanges]:
        return (compare(before, after) for _, before, after in self._read_changes(changed))

    def _read_changes(
        self, changed: list[TreeChange]
    ) -> Iterator[tuple[TreeChange, list[bytes], list[bytes]]]:
        """Yield each change with the file's lines before and after, or none if it is not read."""
        for change in changed:
            is_read = not change.is_submodule and not is_foreign(change.path)
            blobs = (change.before, change.after) if is_read else ("", "")
            before, after = map(self._span.files.read, blobs)
            if before is None or after is None:
                before = after = b""
            yield change, split_lines(before), split_lines(after)


def _list_changes(span: CommitSpan, commits: list[Commit]) -> Changes:
    pairs = {commit.sha: next(iter(commit.parents), None) for commit in commits}
    return list_changes_from_first_parent(span.repo, list(pairs.items()))


def _find_quoted(commit: Commit) -> str:
    """Return what follows `Revert` or `Reapply` in a commit's subject, if it begins so."""
    subject = Signature.of(commit).subject
    quoted = peel_subject(subject)[1]
    return quoted if quoted != subject else ""


def peel_subject(subject: str) -> tuple[bool, str]:
    """Take `Revert` and `Reapply` off a subject. Say if it is no reland, and what is left."""
    turns = 0
    while verb := re.match(_REVERT, subject) or re.match(_RELAND, subject):
        turns += 1 if verb.re.pattern == _REVERT else 2
        subject = subject[verb.end() :]
        if quoted := re.match(r'"(.*)"|"(.*)', subject):
            subject = quoted[1] or quoted[2] or ""
    return turns % 2 == 1 or turns == 0, subject


def _title_of(commit: Commit) -> str:
    """Return a commit's subject, or the title of the pull request that it merges."""
    subject = Signature.of(commit).subject
    is_merge = subject.startswith("Merge pull request")
    return next(iter(list_paragraphs(commit.message) if is_merge else ()), subject)


def _visit_checkpoints(span: CommitSpan, revert: Revert) -> None:
    code = set(revert.fingerprint.code)
    added = revert.fingerprint.added
    paths = sorted(added, key=lambda path: -len(code.intersection(added[path])))
    for distance in _CHECKPOINTS if code and span.steps else ():
        if 0 <= (place := revert.position + distance - span.steps[0].position) < len(span.steps):
            sha = span.steps[place].sha
            contents = (span.files.read_at(sha, path) for path in paths[:_FILES_AT_A_CHECKPOINT])
            if seen := code & checksum_file(b"\n".join(filter(None, contents))):
                revert.sightings.append(sorted(seen))


def _name_kind(path: str) -> str:
    """Return a file's suffix, or its name if it has none."""
    return os.path.splitext(path)[1] or os.path.basename(path)
