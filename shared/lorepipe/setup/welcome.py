"""What `init` tells a new user about their own history, and a first question to ask of it."""

import re
from collections.abc import Iterator
from shlex import quote

from lorepipe.git.changes import list_changes
from lorepipe.git.commits import read_commits
from lorepipe.git.objects import has_path
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_by_date
from lorepipe.history.memory import Memory
from lorepipe.mining.records import NO_REASON, list_paragraphs
from lorepipe.protocol.records import list_rulings
from lorepipe.text import counted
from lorepipe.wire import Record

_NOUNS = {
    "revert": "reverted change",
    "dependency": "dropped dependency",
    "adr": "decision document",
}
# Such words mean nothing to a shell inside double quotes, and history's text is anyone's.
_PLAIN_WORD = re.compile(r"[\w@][\w./+-]*")
_MOST_WORDS = 8
_RECENT_COMMITS = 50


def count_mined(memory: Memory) -> str:
    """Count the mined records in words, such as `3 reverted changes, 1 decision document`."""
    counts = memory.catalog.count() if memory.catalog else {}
    parts = (counted(counts[origin], noun) for origin, noun in _NOUNS.items() if counts.get(origin))
    return ", ".join(parts).replace("dependencys", "dependencies")


def suggest_question(memory: Memory) -> str | None:
    """Return a `commitlore why` command that this history answers, if there is one."""
    active = [record for record in memory.mined() if record.lifecycle == "active"]
    # A dropped dependency makes the shortest question, and a reverted change the longest.
    active.sort(key=lambda record: ("dependency", "adr", "revert").index(record.origin or ""))
    for record in active:
        if words := _PLAIN_WORD.findall(_find_topic(record))[:_MOST_WORDS]:
            return f'commitlore why "{" ".join(words)}"'
    path = memory.repo.if_held(lambda: next(_list_explained_files(memory.repo), None))
    return f"commitlore why {quote(path)}" if path else None


def _find_topic(record: Record) -> str:
    """Return the words by which to ask about a mined record, or none if it gives no reason."""
    if record.origin == "adr":
        return (record.subject or "") if record.trailers else ""
    rulings = list_rulings(record.ref, record.trailers)
    explained = (each.alternative for each in rulings if NO_REASON not in (each.reason or ""))
    prefix = "not " if record.origin == "dependency" else ""
    return next((prefix + alternative for alternative in explained), "")


def _list_explained_files(repo: Repository) -> Iterator[str]:
    """Yield files that recent commits changed, those of commits with a body first."""
    if not repo.head:
        return
    recent = read_commits(repo, list_by_date(repo, [repo.head], limit=_RECENT_COMMITS))
    recent.sort(key=lambda commit: not list_paragraphs(commit.message))
    listing = list_changes(repo, [commit.sha for commit in recent])
    for commit in recent:
        for change in listing.of(commit.sha)[:1]:
            if _PLAIN_WORD.fullmatch(change.path) and has_path(repo, repo.head, change.path):
                yield change.path
