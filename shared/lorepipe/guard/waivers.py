"""Waives false alarms, by a comment on the line or by an exception record."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from lorepipe.guard.proposal import Proposal
from lorepipe.protocol.screen import shown
from lorepipe.protocol.values import Allowance
from lorepipe.text import clip, escape_controls
from lorepipe.wire import Match, Notice, Record

COMMENT = re.compile(r"lorepipe:[ \t]*+allow[ \t]++(\w[\w-]*+)[:,]?(.{0,400})")

_COMMENT_END = re.compile(r"(?:\*/\}?|--%?>|[#%]\}|\*\)).*")
_LONGEST_REASON = 200
_MOST_NOTICES = 1000


class _Waiver(NamedTuple):
    ref: str
    """The record whose match it waives."""
    reason: str
    by: Record | None = None
    """The exception record, or None for a comment."""


class Waivers:
    """The comments in one change, and the exception records, that may waive its matches.

    `list_exceptions` and `list_names` are called only once there is a match. The second gives a
    record's ref and those that it superseded, so that a waiver outlives a correction. `paths`
    are what a proposal in words is about.
    """

    def __init__(
        self,
        change: Proposal,
        list_exceptions: Callable[[], Sequence[Record]],
        list_names: Callable[[str], Collection[str]],
        paths: Sequence[str] = (),
    ) -> None:
        self.notices: list[Notice] = []
        self._change = change
        self._list_exceptions = list_exceptions
        self._list_names = list_names
        self._paths = paths

    def drop_waived(self, matches: Iterable[Match], *, by_file: bool = False) -> Iterator[Match]:
        """Yield the matches that nothing waives, and add a notice for each of the others.

        With `by_file`, a comment counts on any added line of the match's file.
        """
        for match in matches:
            offered = list(self._find_waivers(match, by_file))
            refusals = [_find_refusal(waiver, match) for waiver in offered]
            if None in refusals:
                waiver = offered[refusals.index(None)]
                source = waiver.by.ref if waiver.by else "a comment"
                reason = shown(clip(waiver.reason, _LONGEST_REASON))
                self._notify("waived", match, f"is waived by {source}: {reason}")
                continue
            if refusals:
                self._notify("not-waived", match, f"is not waived, since {refusals[0]}")
            yield match

    def remove_waived(self, ref: str, *, by_file: bool = False) -> Proposal:
        """Return the change without the lines and files in which a record is waived."""
        names = self._list_names(ref)
        files = []
        for file in self._change.files:
            comments = self._comments.get(file.path, {}).items()
            lines = {n for n, own in comments if any(w.ref in names and w.reason for w in own)}
            is_excepted = any(self._find_exceptions(names, [file.path]))
            if is_excepted or (lines and by_file):
                files.append(replace(file, added=[], hunks=b""))
            else:
                files.append(file.without(lines) if lines else file)
        return replace(self._change, words="", files=files)

    def _find_waivers(self, match: Match, by_file: bool) -> Iterator[_Waiver]:
        if not (self._allowances or self._has_comments):
            return  # Listing a record's names would fold it again.
        names = self._list_names(match.record_id)
        if self._change.words:
            paths, comments = self._paths or [""], self._comments[""][0]
        else:
            # A judge may name no line, and then its match is about the whole change.
            paths = self._paths_shown_as(match.path) if match.path else list(self._paths_changed)
            lines = [self._comments.get(path, {}) for path in paths]
            if by_file or not match.line:
                comments = [waiver for each in lines for own in each.values() for waiver in own]
            else:
                comments = [waiver for each in lines for waiver in each.get(match.line, ())]
        yield from (waiver for waiver in comments if waiver.ref in names)
        yield from self._find_exceptions(names, paths)

    def _find_exceptions(self, names: Collection[str], paths: Sequence[str]) -> Iterator[_Waiver]:
        for record, allowance in self._allowances:
            if allowance.ref in names and all(map(allowance.covers, paths)):
                yield _Waiver(allowance.ref, allowance.reason, record)

    def _paths_shown_as(self, name: str) -> list[str]:
        """Return the paths behind a match's, which may have been masked."""
        if name in self._paths_changed:
            return [name]
        return [path for path in self._paths_changed if shown(path) == name] or [name]

    def _notify(self, reason: str, match: Match, outcome: str) -> None:
        if len(self.notices) < _MOST_NOTICES:
            place = ":".join(str(part) for part in (match.path, match.line) if part)
            subject = f'{match.record_id} ("{match.alternative}") {outcome}'
            is_placed = place and self._change.is_in_files
            detail = f"{place}: {subject}" if is_placed else subject
            self.notices.append(Notice(reason, escape_controls(detail)))

    @cached_property
    def _paths_changed(self) -> dict[str, None]:
        return dict.fromkeys(file.path for file in self._change.files)

    @cached_property
    def _allowances(self) -> list[tuple[Record, Allowance]]:
        values = ((r, value) for r in self._list_exceptions() for value in r.values("X-Allow"))
        return [(record, parsed) for record, value in values if (parsed := Allowance.parse(value))]

    @cached_property
    def _has_comments(self) -> bool:
        return any(any(lines.values()) for lines in self._comments.values())

    @cached_property
    def _comments(self) -> dict[str, dict[int, list[_Waiver]]]:
        """The comments by file and line. A proposal in words counts as one line."""
        found = {"": {0: _read_comments(self._change.words)}}
        for file in self._change.files:
            for number, text in file.find_added("lorepipe:"):
                found.setdefault(file.path, {})[number] = _read_comments(text)
        return found


def _read_comments(text: str) -> list[_Waiver]:
    found = filter(None, (COMMENT.match(text, at.start()) for at in re.finditer("lorepipe:", text)))
    reasons = ((each[1], each[2].partition("lorepipe:")[0]) for each in found)
    return [_Waiver(ref, _COMMENT_END.sub("", reason).strip(" \t-#/")) for ref, reason in reasons]


def _find_refusal(waiver: _Waiver, match: Match) -> str | None:
    """Say why a waiver does not hold for a match, if it does not."""
    if match.basis == "tripwire" and match.trust == "directive":
        if waiver.by is None:
            return "a comment cannot lift a directive's tripwire"
        if waiver.by.trust != "directive":
            return f"{waiver.by.ref} is no directive, and so cannot lift a directive's tripwire"
    return None if waiver.reason or waiver.by else "the comment gives no reason"
