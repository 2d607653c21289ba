"""Every speed target, a row each."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass

from timing import hooks, journal, real, rebase, server, squash, symbols
from timing.workload import Workload

BASELINES = {
    "F": f'{shlex.quote(sys.executable)} -c "import msgspec, sqlite3"',
    "git log": "git log",
    "10 MB of it": "cl-harvest --transcript {short_transcript}",
    "a second": "sleep 1",
}


@dataclass
class Row:
    name: str
    about: str
    work: str | Callable[[Workload], float]
    """A command, where {names} are the workload's attributes; or a function that times itself."""
    limit: float
    baseline: str = "F"
    megabytes: int | None = None
    theirs: str | None = None
    """The arguments that ask CommitLore for the same work."""
    before: Callable[[Workload], str | None] | None = None
    """Changes the repository before each run, and may return an id that the answer must hold."""
    stdin: Callable[[Workload], bytes] | None = None
    says: str | None = None
    """What our answer must hold, so that a row cannot pass by doing nothing."""
    goal: float | None = None
    """A lower ratio that tuning aims for. Missing it fails no run."""
    mines: bool = False
    """Whether `commitlore.mine` is on, with history already mined."""


def _query(name, about, limit, path="{typical}", **options):
    return Row(name, about, f"cl-context {path}", limit, theirs=f"context {path}", **options)


def _hook(name, about, limit, event, **options):
    return Row(name, about, "cl-hook claude-code", limit, stdin=event, says="Decisions", **options)


# Rows share one workload, so those that add many commits to it come last.
TABLE = [
    _query("typical", "`cl-context`, typical path", 2, megabytes=40, goal=1.4),
    _query("busiest", "`cl-context`, busiest path", 3, "{busiest}"),
    _query("commit", "first query after a commit", 3, before=Workload.commit),
    _query("amend", "first query after an amend", 3, before=Workload.amend),
    _query("switch", "first query after a branch switch", 3, before=Workload.switch),
    Row(
        "validate",
        "`cl-validate`, references checked",
        "cl-validate --message-file {message}",
        2.2,
        theirs="validate --message-file {message}",
    ),
    Row("stale", "`cl-stale`", "cl-stale", 6, theirs="stale --all-history", goal=4),
    Row("stale-cold", "`cl-stale` after a commit", "cl-stale", 6, before=Workload.commit_plainly),
    Row(
        "rebuild",
        "`cl-index --rebuild`",
        "cl-index --rebuild",
        5,
        "git log",
        megabytes=150,
        theirs="index --rebuild",
        goal=4,
    ),
    Row("parse", "`git log` piped to `cl-parse`", "git log | cl-parse", 2, "git log"),
    Row(
        "parse-pipe",
        "the same, its output read by a pipe",
        "git log | cl-parse | cat",
        2.6,
        "git log",
        goal=1.8,
    ),
    Row(
        "lookup", "one path lookup in an open index, through renames", Workload.time_lookup, 1 / 30
    ),
    Row(
        "lookup-first",
        "a file's first lookup, with moved functions",
        Workload.time_first_lookup,
        1 / 3,
    ),
    Row(
        "proposal",
        "`cl-guard --proposal`",
        "cl-guard --proposal {proposal}",
        3,
        theirs="guard --proposal {proposal}",
    ),
    Row("diff", "`cl-guard --diff`, 2,000 lines", "cl-guard --diff {diff}", 10),
    Row(
        "inject",
        "`cl-inject`, typical path",
        "cl-inject {typical}",
        2,
        theirs="inject --path {typical}",
    ),
    _hook("read-hook", "read hook", 2, hooks.read_event, theirs="inject --hook-input", goal=1.4),
    _hook("edit-hook", "edit hook with its guard", 3, hooks.edit_event),
    _hook("prompt-hook", "prompt hook with its guard", 3, hooks.prompt_event),
    Row(
        "mine",
        "first `cl-mine`",
        "cl-mine",
        10,
        "git log",
        megabytes=300,
        before=real.forget_mining,
    ),
    Row("mine-warm", "`cl-mine` again", "cl-mine", 3),
    _hook("read-mined", "read hook, mining on", 2, hooks.read_event, mines=True),
    _hook("edit-mined", "edit hook, mining on", 3, hooks.edit_event, mines=True),
    Row("why", "`cl-why`, by words", "cl-why --no-semantic {question}", 4, says="reason"),
    Row("why-line", "`cl-why`, one line", "cl-why {typical}:1", 4, says="reason"),
    Row("observe", "observing hook, a prompt", hooks.time_observing_hook, 2),
    Row("observe-reply", "observing hook, a reply", hooks.time_observing_reply, 2),
    Row("unseen-move", "git hooks, after HEAD moved unseen", hooks.time_hooks_after_unseen_move, 5),
    Row("idle-hooks", "git hooks, added to a commit", hooks.time_idle_hooks, 5),
    Row("commit-guard", "the guard, added to a commit", hooks.time_guard_at_commit, 3),
    Row("mcp", "one MCP query", server.time_mcp_query, 1 / 3),
    Row("search", "`cl-search`, by words", "cl-search --no-semantic queue", 2.5, says="score"),
    Row(
        "transcript",
        "`cl-harvest`, a 100 MB transcript",
        "cl-harvest --transcript {long_transcript}",
        12,  # Linear, with the margin that a rebuild has for ten times the commits.
        "10 MB of it",
        megabytes=150,
        says="on call",
    ),
    Row("note", "journal of 100,000 rows, `add`", journal.time_note, 3),
    Row("trace", "the same journal, `trace`", journal.time_trace, 3),
    Row("resolve", "the same journal, `resolve`", journal.time_resolve, 3),
    Row("verify", "the same journal, `verify`", journal.time_verify, 20),
    Row("handoff", "the same journal, `handoff`", journal.time_handoff, 20),
    Row("rebase", "git hooks, added to a rebase of 100", rebase.time_rebase, 20),
    Row("symbol", "symbol query", symbols.time_symbol_query, 3),
    Row("symbol-first", "first symbol query, 50 records", symbols.time_first_symbol_query, 15),
    Row("squash", "squash of 1,000 records", squash.time_squash, 10),
]

_ON_ANY_HISTORY = (
    "typical busiest commit stale rebuild parse-pipe read-hook edit-hook mine mine-warm"
)
_ON_ANY_HISTORY += " read-mined why why-line"

REAL_TABLE = [
    *(row for row in TABLE if row.name in _ON_ANY_HISTORY.split()),
    Row(
        "symbol-first",
        f"first symbol query, `{real.SYMBOL_FILE}`",
        f"cl-context {real.SYMBOL_FILE}#{real.SYMBOL}",
        3,
        "a second",
        before=real.forget_symbols,
    ),
]
"""The rows that are also measured on a clone of git/git."""
