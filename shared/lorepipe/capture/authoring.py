"""Write the records that someone asks for directly: record, amend, retire, allow and endorse.

A `plan_` function checks its input and changes nothing. The caller can then show the plan and ask
whose words they are, before `write` puts it into git.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import count

from msgspec import Struct

from lorepipe.capture.binding import Binding, staged_binding
from lorepipe.capture.drafts import CITED_KEYS, check_statements, excerpt
from lorepipe.capture.pending import Pending, PendingStore, open_store, reconcile
from lorepipe.capture.stage import require_policy, stage_record
from lorepipe.capture.suggestions import check_records
from lorepipe.errors import LorepipeError
from lorepipe.files import read_if_present
from lorepipe.git.commits import read_commits
from lorepipe.git.repository import Repository, read_author
from lorepipe.git.worktree import list_tracked
from lorepipe.history.annotate import annotate
from lorepipe.history.memory import Memory
from lorepipe.history.query import relative_path
from lorepipe.history.read import find_paths
from lorepipe.history.view import read_trust_policy
from lorepipe.protocol.fold import TrustPolicy, in_force, only_retires
from lorepipe.protocol.keys import SINGLE_KEYS, is_ours, split_ruling, values
from lorepipe.protocol.records import Block, RecordAuthor, derive_id
from lorepipe.protocol.values import ROOT, end_of_day, format_scope, parse_scope
from lorepipe.text import counted, decode
from lorepipe.wire import Draft, Line, Notice, Record, Trailer

_NOT_COPIED = frozenset(
    {"Record-Id", "Provenance", "Supersedes", "X-Scope", "X-Because", "X-Decided-By"}
)
_DETAILS = frozenset({"Blast", "Undo", "Certainty", "Expires", "Follows", "Evidence"})
"""The keys that only qualify a decision, and mean nothing once it is gone."""
_MOST_SCOPES = 500
_PATHS_NAMED = 5
_TRUST_YOURSELF = "git config --add commitlore.trustedAuthor YOUR-ADDRESS"


class NewRecord(Struct, kw_only=True):
    """A checked record with its id, and where it will go. It has no Provenance yet."""

    trailers: list[Trailer]
    paths: list[str]
    """The files and folders that it will reach."""
    commit: str | None
    """The commit whose note gets it. Without one, it waits for the commit of `staged`."""
    staged: Binding | None = None
    overrides: Record | None = None
    """The record that it supersedes, or makes an exception to."""

    @property
    def ref(self) -> str:
        return Block(self.trailers).ref


def plan_record(memory: Memory, trailers: Sequence[Trailer], commit: str | None) -> NewRecord:
    """Plan a new record: for `commit`, or else for the staged change, or else for HEAD."""
    repo = memory.repo
    said = check_statements(trailers)
    if CITED_KEYS.isdisjoint(trailer.key for trailer in said):
        raise LorepipeError("the record decides nothing; give it a Limit, Ruled-out or Warn")
    for expiry in values(said, "Expires"):
        _check_expiry(expiry)
    commit, staged = choose_destination(repo, commit)
    paths = list_reach(repo, said, commit, staged)
    if not paths and not values(said, "X-Forbid"):
        raise LorepipeError(
            f"{(commit or '')[:12]} changes no file that this clone can see, so the record would"
            " reach none; name its files with --path"
        )
    said = said if values(said, "Record-Id") else _add_id(memory, said, paths)
    if memory.refs_among([ref := Block(said).ref]):
        raise LorepipeError(f"{ref} is taken; leave Record-Id out, or use commitlore amend")
    check_records(repo, [Draft(said, [])], commit or repo.head)
    return NewRecord(trailers=said, paths=paths, commit=commit, staged=staged)


def plan_amendment(memory: Memory, record: Record, trailers: Sequence[Trailer]) -> NewRecord:
    """Plan a record that says `trailers` in place of `record`. Without a scope, it keeps that."""
    # A line that stays as it was need not be better than its record, which may be in a dialect.
    kept = set(list_statements(record))
    said = [t if t in kept else check_statements([t])[0] for t in trailers]
    check_statements([trailer for trailer in said if trailer.key in SINGLE_KEYS])
    if reserved := {"Record-Id", "Supersedes"}.intersection(trailer.key for trailer in said):
        raise LorepipeError(f"amend writes {min(reserved)} itself; remove that line")
    if _decides_nothing(said):
        raise LorepipeError(f"no decision is left; to end it, run commitlore retire {record.ref}")
    return _plan_successor(memory, record, said)


def plan_retirement(memory: Memory, record: Record, because: str, only: str | None) -> NewRecord:
    """Plan a record that retires `record`, or the one line of it that holds `only`."""
    lines = [] if only is None else list_statements(record)
    if only is not None:
        lines.remove(_find_line(record, only))
    kept = [] if _decides_nothing(lines) else lines
    return _plan_successor(memory, record, [*kept, *check_statements([_because(because)])])


def plan_exception(memory: Memory, record: Record, globs: Sequence[str], because: str) -> NewRecord:
    """Plan a record that waives the matches of `record` in the files that `globs` name."""
    if not (record.values("Ruled-out") or record.values("X-Forbid")):
        raise LorepipeError(f"{record.ref} rules nothing out, so the guard never matches it")
    if any("|" in glob or not glob.strip() for glob in globs):
        raise LorepipeError("a glob is empty or holds a |; write one such as tests/**")
    reason = _because(because).value
    said = check_statements([Trailer("X-Allow", f"{record.ref} | {g} | {reason}") for g in globs])
    paths = sorted({_find_holder(memory, glob) for glob in globs})
    said += (Trailer("X-Scope", format_scope(path)) for path in paths)
    return NewRecord(
        trailers=_add_id(memory, said, paths),
        paths=paths,
        commit=memory.repo.head,
        overrides=record,
    )


def write(memory: Memory, new: NewRecord, *, authored: bool) -> list[Line]:
    """Put a planned record into a note or stage it, and return the lines that report this."""
    repo = memory.repo
    is_directive = authored and can_write_directive(repo, as_note=bool(new.commit))
    for old in memory.by_refs(values(new.trailers, "Supersedes")):
        if old.trust == "directive" and not is_directive:
            raise LorepipeError(
                f"{old.ref} is a directive, so only a directive may change it; "
                + _explain_claim(repo, authored=authored)
            )
    provenance = Trailer("Provenance", "authored" if authored else "drafted")
    draft = Draft([*new.trailers, provenance], [])
    policy = None if authored or new.overrides else require_policy(repo)
    if new.commit and not (policy and policy.mode == "suggest"):
        annotate(repo, {new.commit: [draft.trailers]}, f"Record {new.ref}")
        lines: list[Line] = [*_read_back(repo, new)]
        fate = f"is in a note on {new.commit[:12]}"
    else:
        pending = stage_record(repo, draft, new.commit, new.staged, policy)
        lines, fate = [pending.line()], describe_fate(pending)
    lines.append(Notice("recorded", f"{_describe(new)} {fate}, and {describe_reach(new.paths)}"))
    return [*lines, *_warn(repo, new, authored=authored, is_directive=is_directive)]


def endorse(memory: Memory, ref: str) -> Pending:
    """Stage an authored copy of a record, which supersedes it, for the next commit."""
    repo, record = memory.repo, find_in_force(memory, ref)
    said = [*list_statements(record), Trailer("Supersedes", record.ref), *list_scopes(record)]
    named = [Trailer("Record-Id", derive_id(said)), Trailer("Provenance", "authored")]
    drafts = [Draft([*said, *named], [])]
    check_records(repo, drafts, repo.head)
    pending = Pending(origin="endorsement", binding=Binding(repo.head, {}), drafts=drafts)
    pending.accepted = True
    with open_store(repo.git_dir) as store:
        reconcile(repo, store)
        for held in store.captures:
            if held.phase != "consumed" and held.record_ids == pending.record_ids:
                pending.id = held.id
        return store.save(pending.advance("pass").advance("accept", f"endorses {record.ref}"))


def find_in_force(memory: Memory, ref: str) -> Record:
    """Find the active record that an id names, among the mined ones too."""
    names = [ref, ref.strip().lower()]
    found = memory.by_refs(names)
    if not found and memory.catalog is None:
        with closing(Memory.open(memory.repo, mine=True)) as mined:
            found = mined.by_refs(names)
    if not found:
        waiting = PendingStore(memory.repo.git_dir, is_read_only=True).captures
        if any(ref in each.record_ids and each.phase != "consumed" for each in waiting):
            raise LorepipeError(f"{ref} is not in git yet; run commitlore pending drop {ref}")
        raise LorepipeError(f"no record in this history is named {ref}; cl-context lists them")
    record = found[0]
    if record.lifecycle != "active":
        successor = f" by {record.superseded_by}" if record.superseded_by else ""
        raise LorepipeError(f"{ref} is {record.lifecycle}{successor}; name a record in force")
    if record.trust != "blocked" and only_retires(record.trailers):
        raise LorepipeError(f"{ref} only retires another record; write a new one with cl-record")
    # Equal words on several commits share a ref, and one Supersedes retires them all.
    record.paths = sorted({path for each in found for path in each.paths})
    return record


def list_statements(record: Record) -> list[Trailer]:
    """List the trailers that a successor of `record` restates."""
    if record.trust == "blocked":
        raise LorepipeError(
            f"{record.ref} is withheld, so you cannot have read it; retire it whole, and write a"
            " new record"
        )
    return [t for t in record.trailers if is_ours(t.key) and t.key not in _NOT_COPIED]


def list_scopes(record: Record) -> list[Trailer]:
    """List what a record covers, by today's names. A path narrowed to symbols stays narrowed."""
    symbols: dict[str, list[str | None]] = {}
    for path, symbol in map(parse_scope, record.values("X-Scope")):
        symbols.setdefault(path, []).append(symbol)
    # If one file was renamed, it is plain which of today's paths its symbols are in.
    gone, new = symbols.keys() - set(record.paths), set(record.paths) - symbols.keys()
    if len(gone) == len(new) == 1:
        symbols[new.pop()] = symbols[gone.pop()]
    return [
        Trailer("X-Scope", format_scope(path, symbol))
        for path in record.paths
        for symbol in symbols.get(path, [None])
    ]


def replace_text(record: Record, pairs: Sequence[Sequence[str]]) -> list[Trailer]:
    """Return a record's statements with each old text replaced by the new, wherever it occurs."""
    original = lines = list_statements(record)
    for old, new in pairs:
        if not old or not any(old in line.value for line in lines):
            raise LorepipeError(f"no line of {record.ref} holds {excerpt(old)}")
        lines = [Trailer(line.key, line.value.replace(old, new)) for line in lines]
    if lines == original:
        raise LorepipeError(f"that would change nothing in {record.ref}")
    return lines


def make_scope(memory: Memory, argument: str, base: str = ".") -> Trailer:
    """Make an `X-Scope` of a path, or `path#symbol`, that is on disk or was ever in history."""

    def exists(name: str) -> bool:
        return os.path.lexists(os.path.join(base, name))

    name, _, symbol = (argument, "", "") if exists(argument) else argument.partition("#")
    if not name:
        raise LorepipeError("a path is empty; write . for the current folder")
    path = relative_path(memory.repo, name, base)
    if not exists(name) and not memory.ever_held(path):
        advice = _suggest_nearest(path, list_tracked(memory.repo))
        raise LorepipeError(f"{name} is neither on disk nor in history{advice}")
    if symbol and os.path.isfile(file := os.path.join(base, name)):
        # By words, since a scope may name a symbol in a language that we cannot parse.
        words = set(re.findall(r"\w+", decode(read_if_present(file) or b"")))
        if word := next((word for word in re.findall(r"\w+", symbol) if word not in words), None):
            raise LorepipeError(f"{name} has no {word}{_suggest_nearest(word, words)}")
    return Trailer("X-Scope", format_scope(path, symbol))


def choose_destination(repo: Repository, commit: str | None) -> tuple[str | None, Binding | None]:
    """Return the commit whose note gets a new record, or else the staged change that it joins."""
    if commit is None and repo.root and (staged := staged_binding(repo)).files:
        if repo.is_replaying:
            raise LorepipeError(
                "the commit that ends a merge, rebase or cherry-pick takes no new record;"
                " finish it first, or name a commit with --commit"
            )
        return None, staged
    if not (commit := commit or repo.head):
        raise LorepipeError("there is no commit to record for, and nothing is staged; run git add")
    return commit, None


def list_reach(
    repo: Repository, trailers: Sequence[Trailer], commit: str | None, staged: Binding | None
) -> list[str]:
    """List the paths that a record will cover: its scopes, or else what its commit changes."""
    if scopes := values(trailers, "X-Scope"):
        return sorted({parse_scope(scope)[0] for scope in scopes})
    if commit:
        return find_paths(repo, read_commits(repo, [commit])).get(commit, [])
    return sorted(staged.files if staged else ())


def describe_reach(paths: Sequence[str]) -> str:
    names = [path or "the whole repository" for path in paths[:_PATHS_NAMED]]
    more = f" and {counted(len(paths) - len(names), 'other')}" if len(paths) > len(names) else ""
    return f"reaches {', '.join(names) or 'no file'}{more}"


def describe_fate(pending: Pending) -> str:
    """Say where a stored capture's record is, as the rest of a sentence about it."""
    if pending.phase == "suggested":
        return f"waits for commitlore pending accept {pending.short_id} ({pending.detail})"
    if pending.commit:
        return f"is in a note on {pending.commit[:12]}"
    return "goes into your next commit's message"


def can_write_directive(repo: Repository, *, as_note: bool = False) -> bool:
    """Whether this user's authored record can be a directive. We do not sign notes."""
    policy = read_trust_policy(repo)
    is_trusted = TrustPolicy(policy.authors).trusts(RecordAuthor(author=read_author(repo), sha=""))
    return is_trusted and not (as_note and policy.is_signed)


def _plan_successor(memory: Memory, record: Record, said: list[Trailer]) -> NewRecord:
    commit, scopes = memory.repo.head, list_scopes(record)
    if values(said, "X-Scope"):
        scopes = []
    elif not record.values("X-Scope") and not 0 < len(scopes) <= _MOST_SCOPES and record.sha:
        # In a note on the same commit, it covers the same files without listing them.
        commit, scopes = record.sha, []
    said = [*said, Trailer("Supersedes", record.ref), *scopes]
    paths = list_reach(memory.repo, said, commit, None)
    return NewRecord(
        trailers=_add_id(memory, said, paths), paths=paths, commit=commit, overrides=record
    )


def _add_id(memory: Memory, said: list[Trailer], paths: Sequence[str]) -> list[Trailer]:
    """Add an id derived from the words and the paths, so that a repeated command is noticed."""
    for attempt in count():
        ref = derive_id([*said, Trailer("X-For", "\n".join([str(attempt), *paths]))])
        if not (held := memory.by_refs([ref])):
            break
        if in_force(held[0]):
            raise LorepipeError(f"{ref} already says this of the same files")
    return [*said, Trailer("Record-Id", ref)]


def _because(text: str) -> Trailer:
    if not text.strip():
        raise LorepipeError("--because is empty; say why")
    return Trailer("X-Because", text)


def _decides_nothing(trailers: Sequence[Trailer]) -> bool:
    return all(trailer.key in _DETAILS | _NOT_COPIED for trailer in trailers)


def _find_line(record: Record, text: str) -> Trailer:
    """Find the one line that holds `text`. Of several, take the one that is about exactly it."""

    def subject(line: Trailer) -> str:
        before, after = split_ruling(line.value)
        return after if line.key == "X-Forbid" else before

    lines, text = list_statements(record), text.strip()
    found = [line for line in lines if text in f"{line.key}: {line.value}"]
    found = found or [line for line in lines if text.casefold() in line.value.casefold()]
    exact = [line for line in found if text in (subject(line), line.value)]
    if text and len(exact or found) == 1:
        return (exact or found)[0]
    if not text or not found:
        raise LorepipeError(f"no line of {record.ref} holds {excerpt(text)}")
    example = excerpt(f"{found[0].key}: {found[0].value}")
    raise LorepipeError(
        f"{len(found)} lines of {record.ref} hold {excerpt(text)}; give more, as in {example}"
    )


def _find_holder(memory: Memory, glob: str) -> str:
    """Return the folder or file that holds everything a glob matches, or else the root."""
    parts = [part for part in glob.strip().split("/") if part not in ("", ".")]
    wild = (at for at, part in enumerate(parts) if not set(part).isdisjoint("*?[{\\"))
    path = "/".join(parts[: next(wild, len(parts))])
    return path if os.path.lexists(os.path.join(memory.repo.directory, path)) else ROOT


def _read_back(repo: Repository, new: NewRecord) -> list[Record]:
    """Return the written record as queries will, with its trust."""
    fresh = Repository(repo.directory)
    with closing(Memory.open(fresh, tips=[new.commit or ""], mine=False)) as memory:
        return memory.by_refs([new.ref])


def _describe(new: NewRecord) -> str:
    if new.overrides is None:
        return new.ref
    if not values(new.trailers, "Supersedes"):
        return f"{new.ref}, an exception to {new.overrides.ref},"
    verb = "retires" if only_retires(new.trailers) else "replaces"
    return f"{new.ref}, which {verb} {new.overrides.ref},"


def _warn(
    repo: Repository, new: NewRecord, *, authored: bool, is_directive: bool
) -> Iterator[Notice]:
    old = new.overrides
    if old and old.trust == "directive" and old.values("X-Forbid") and not is_directive:
        detail = f"it does not lift the tripwires of {old.ref}, which is a directive; "
        yield Notice("not-a-directive", detail + _explain_claim(repo, authored=authored))


def _explain_claim(repo: Repository, *, authored: bool) -> str:
    if not authored:
        return "a person must run this on a terminal and confirm it"
    if can_write_directive(repo):
        return "directives must be signed here, so write its trailers in a signed commit"
    return f"you are not a trusted author here ({_TRUST_YOURSELF})"


def _check_expiry(text: str) -> None:
    """Raise for a date that has passed, or one that would be taken for a condition."""
    if (end := end_of_day(text)) is None and re.fullmatch(r"\d+[-/.]\d+(?:[-/.]\d+)?", text):
        raise LorepipeError(f"write the date {text} as YYYY-MM-DD")
    if end is not None and end < time.time():
        raise LorepipeError(f"{text} has passed, so the record would never hold")


def _suggest_nearest(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f"; the nearest is {each}" for each in get_close_matches(name, known, n=1))
