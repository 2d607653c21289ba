"""Dependencies that left every manifest, and the commits that dropped them."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from lorepipe.git.changes import TreeChange
from lorepipe.git.commits import Commit
from lorepipe.mining.manifests import (
    INDIRECT,
    UnreadableManifestError,
    find_kind,
    read_manifest,
)
from lorepipe.mining.records import Mined, Signature, list_paragraphs, make_record, make_ruling
from lorepipe.mining.span import CommitSpan, Files, Step
from lorepipe.text import decode
from lorepipe.wire import Gap

_VERSION = re.compile(rb"\.\d++")
_NAMELESS_PARTS = {"go", "py", "python", "js", "node", "rs", "core", "api", "lib", "types"}


class Drop(Struct):
    """A dependency that a commit took out of the last manifest that had it."""

    record: Mined
    key: str
    is_named: bool
    """The commit's message names it, so that dropping it was more likely a decision."""


class ManifestReader:
    """Parses manifests. One that differs from an earlier one only in versions is not parsed."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._parsed: dict[tuple[str, int], dict[str, str]] = {}

    def read(self, path: str, blob: str) -> dict[str, str] | None:
        """Return a manifest's dependencies, or None if the clone lacks it."""
        if not (kind := find_kind(path)) or (content := self._files.read(blob)) is None:
            return None
        shape = kind.name, hash(_VERSION.sub(b"", content))
        if shape not in self._parsed:
            self._parsed[shape] = read_manifest(kind, content)
        return self._parsed[shape]

    def declares(self, key: str, path: str, blob: str) -> bool:
        """Whether a manifest asks for a package directly. One that cannot be read does not."""
        with suppress(UnreadableManifestError):
            return key in _list_direct(self.read(path, blob) or {})
        return False


class Dependencies(Struct):
    """The manifests at some tip, and every drop on the way there."""

    manifests: dict[str, dict[str, str]] = {}
    unreadable: dict[str, str] = {}
    """Why a manifest could not be parsed. Its last readable version stays in `manifests`."""
    drops: list[Drop] = []

    def take(
        self, span: CommitSpan, reader: ManifestReader, step: Step, changed: list[TreeChange]
    ) -> None:
        """Take in what one step did to manifests."""
        left: dict[str, tuple[str, list[str]]] = {}
        arrived: set[str] = set()
        for change in (change for change in changed if find_kind(change.path)):
            before = _list_direct(self.manifests.get(change.path, {}))
            self._update(reader, change)
            after = _list_direct(self.manifests.get(change.path, {}))
            arrived |= after.keys() - before.keys()
            # What goes with its whole manifest, or with all of a list, was moved and not dropped.
            for key in before.keys() - after.keys() if _is_kept(change, before, after) else ():
                left.setdefault(key, (before[key], []))[1].append(change.path)
        if not left:
            return
        declared = self._list_declared()
        for key, (name, paths) in sorted(left.items()):
            if key not in declared and not any(_is_renamed(key, new) for new in arrived):
                commit = _find_dropper(span, reader, step, key)
                is_named = bool(_find_mention(name, decode(commit.message)))
                is_still_needed = any(key in self.manifests[path] for path in paths)
                if is_named or not is_still_needed:
                    self.drops.append(Drop(_describe(commit, key, name, paths), key, is_named))

    def judge(self) -> Iterator[tuple[Drop, bool]]:
        """Yield each drop, and whether its dependency has returned since."""
        declared = self._list_declared()
        later = Counter(drop.key for drop in self.drops)
        for drop in self.drops:
            later[drop.key] -= 1
            yield drop, drop.key in declared or later[drop.key] > 0

    def list_successors(self, path: str) -> list[str]:
        """Return the manifests that took the place of one that is gone, as pyproject.toml may."""
        if path in self.manifests or not (kind := find_kind(path)):
            return []
        kin = [p for p in self.manifests if (k := find_kind(p)) and k.ecosystem == kind.ecosystem]
        return [p for p in kin if f"/{path}".startswith(posixpath.dirname(f"/{p}"))]

    def list_gaps(self) -> Iterator[Gap]:
        for path, why in sorted(self.unreadable.items()):
            detail = f"{path} cannot be parsed ({why}), so what it dropped is unknown; correct it"
            yield Gap("unreadable-manifest", detail)

    def _update(self, reader: ManifestReader, change: TreeChange) -> None:
        self.unreadable.pop(change.path, None)
        if change.status == "D":
            self.manifests.pop(change.path, None)
            return
        try:
            if (names := reader.read(change.path, change.after)) is not None:
                self.manifests[change.path] = names
        except UnreadableManifestError as error:
            self.unreadable[change.path] = str(error)

    def _list_declared(self) -> set[str]:
        return {key for names in self.manifests.values() for key in _list_direct(names)}


def _list_direct(names: dict[str, str]) -> dict[str, str]:
    return {key: name for key, name in names.items() if not name.endswith(INDIRECT)}


def _is_kept(change: TreeChange, before: dict[str, str], after: dict[str, str]) -> bool:
    return change.status != "D" and (bool(after) or len(before) <= 3)


def _is_renamed(old: str, new: str) -> bool:
    """Whether two keys differ only in a scope or owner, as `babel-cli` and `@babel/cli` do."""
    (ecosystem, one), (other_ecosystem, other) = old.split(" ", 1), new.split(" ", 1)
    if ecosystem != other_ecosystem or other.startswith("@types/"):
        return False
    same_end = one.rpartition("/")[2] == other.rpartition("/")[2]
    return same_end or re.findall(r"\w+", one) == re.findall(r"\w+", other)


def _find_dropper(span: CommitSpan, reader: ManifestReader, step: Step, key: str) -> Commit:
    def drops(change: TreeChange) -> bool:
        had = reader.declares(key, change.path, change.before)
        return had and not reader.declares(key, change.path, change.after)

    return span.find_author(step, drops)


def _find_mention(name: str, text: str) -> re.Match[str] | None:
    """Find a package in prose, where its scope, owner or language is mostly left out."""
    parts = re.findall(r"[^\W_]+", re.split(r"[/:]", re.sub(r"[/.]v\d+$", "", name))[-1].lower())
    parts = [part for part in parts if part not in _NAMELESS_PARTS] or parts
    return re.search(rf"(?i)(?<![^\W_]){'[ _.-]?'.join(parts)}(?![^\W_])", text)


def _describe(commit: Commit, key: str, name: str, paths: list[str]) -> Mined:
    """Make a drop's record. Its reason is what the message says where it names the package."""
    by = Signature.of(commit)
    # A squash lists its commits' subjects, and few of them concern the package.
    paragraphs = [
        text.removeprefix("* ")
        for text in list_paragraphs(commit.message)
        if not text.startswith("* ") or (_find_mention(name, text) and text[2:] not in by.subject)
    ]
    if _find_mention(name, by.subject):
        reason = " ".join([f"{by.subject.rstrip('.')}.", *paragraphs]) if paragraphs else ""
    else:
        reason = " ".join(text for text in paragraphs if _find_mention(name, text))
    reason = reason or f'no reason was given beyond "{by.subject}"'
    return make_record("dependency", key, by, [make_ruling(name, reason)], paths)
