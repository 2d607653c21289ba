"""Which part of a conversation belongs to a commit, and which part waits for a later one."""

from collections.abc import Iterable, Set

from msgspec import Struct

from lorepipe.capture.observation.spool import Entry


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
