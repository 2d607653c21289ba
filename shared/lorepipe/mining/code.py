"""Code that was taken out, remembered by the checksums of its lines, and how it is recognised."""

import re
from collections import Counter
from collections.abc import Iterable, Set
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from lorepipe.mining.records import Mined

_SPACE = b" \t\r"
_SHORTEST_LINE = 4
_SHORTEST_CODE = 12
_BINARY_PROBE = 8000  # As in git.
_COMMENT = (b"#", b"//", b"/*", b"*", b"--", b"<!--", b";", b'"""', b"'''")
_PREAMBLE = rb'(?:import|from[\w.]+import|use[\w:{]+[;,]|using|package)|"[\w./-]+"$'
_FOREIGN = (
    r"(?i)(?:^|/)(?:vendor|vendored|third[_-]?party|node_modules|dist)/"
    r"|\.lock$|[.-]lock\.(?:json|yaml)$|go\.sum$|\.min\.\w+$|\.pb\.\w+$|_pb2\.py$"
    r"|\.(?:map|svg|png|jpe?g|gif|pdf|zip|gz|tgz|jar|woff2?|ttf|mp4)$"
)
_NOT_CODE = (
    r"(?i)(?:^|/)(?:t|tests?|__tests__|specs?|testdata|fixtures?|docs?|documentation|\.\w+)/"
    r"|(?:^|[/_.-])(?:tests?|spec)[_.]|\.(?:md|rst|txt|adoc|po|snap)$"
    r"|(?:^|/)(?:change(?:s|log)|history|news|readme|\.\w+\.ya?ml|package\.json|cargo\.toml|go\.mod"
    r"|pyproject\.toml|pom\.xml|gemfile)(?:\.md)?$"
)
_SHARE_OF_CODE = 0.5
_SHARE_OF_REPLAY = 0.75


class LineChanges(NamedTuple):
    """The lines that a change added to one file and removed from it, by checksum."""

    added: set[int]
    removed: set[int]


class Fingerprint(Struct, array_like=True):
    """What a change would do if it were made again."""

    code: list[int]
    """Its distinctive lines, which give it away in any file."""
    added: dict[str, list[int]] = {}
    removed: dict[str, list[int]] = {}
    """All of its lines, by file. They give away only a replay of the whole change."""

    @property
    def size(self) -> int:
        return sum(map(len, [*self.added.values(), *self.removed.values()]))

    def match_code(self, new_lines: Set[int]) -> set[int]:
        """Return its distinctive lines among a change's new ones, if they are half or more."""
        found = {line for line in self.code if line in new_lines}
        return found if len(found) >= _SHARE_OF_CODE * len(self.code) else set()

    def is_replayed(self, edits: dict[str, LineChanges]) -> bool:
        """Whether a change does to its files nearly all that it did, and nearly nothing else."""
        shared = either = 0
        for path in self.added.keys() | self.removed.keys():
            theirs = edits.get(path, LineChanges(set(), set()))
            for ours, lines in zip((self.added, self.removed), theirs, strict=True):
                own = set(ours.get(path, ()))
                shared += len(own.intersection(lines))
                either += len(own.union(lines))
        return shared > 0 and shared >= _SHARE_OF_REPLAY * either


class Clue(Struct, array_like=True):
    """How the guard recognises that what a record rules out is coming back."""

    ref: str
    sha: str
    fingerprint: Fingerprint | None = None
    package: str | None = None
    """The key of a dropped dependency."""
    is_deliberate: bool = True
    alternative: str | None = None
    """Which ruling of a written record this is about."""
    returned: Mined | None = None
    """The record, if it is no longer listed. It still holds for commits before the return."""
    relanded_by: str | None = None


def is_foreign(path: str) -> bool:
    """Whether a file is vendored, locked, generated or binary, and so is nobody's design."""
    return bool(re.search(_FOREIGN, path))


def is_source(path: str) -> bool:
    """Whether a file is the product's own code: no test, document, manifest or CI file."""
    return not is_foreign(path) and not re.search(_NOT_CODE, path)


def split_lines(content: bytes) -> list[bytes]:
    """Return a text file's lines without their spaces, which formatters change."""
    return [] if b"\0" in content[:_BINARY_PROBE] else content.translate(None, _SPACE).split(b"\n")


def checksum_file(content: bytes) -> set[int]:
    """Return the checksum of each line of a file."""
    return set(map(crc32, split_lines(content)))


def squeeze_line(line: str) -> bytes:
    """Return one line of a diff as `split_lines` would give it."""
    return line.encode(errors="replace").translate(None, _SPACE)


def compare(before: Iterable[bytes], after: Iterable[bytes]) -> LineChanges:
    """Return what differs between two lists of lines. One that only moved is in neither half."""
    old, new = Counter(before), Counter(after)
    edit = LineChanges(set(), set())
    for line, _ in old.items() ^ new.items():
        if len(line) >= _SHORTEST_LINE:
            (edit.added if new[line] > old[line] else edit.removed).add(crc32(line))
    return edit


def pick_code(lines: Iterable[bytes]) -> set[int]:
    """Return the checksums of the lines that are long enough, and no comment or import."""
    return {
        crc32(line)
        for line in lines
        if len(line) >= _SHORTEST_CODE
        and (not line.startswith(_COMMENT) or line.startswith(b"#define"))
        and not re.match(_PREAMBLE, line)
    }
