"""Vouching for a record: a copy of one's own, which supersedes it."""

from lorepipe.capture.binding import Binding
from lorepipe.capture.pending.settling import check_records
from lorepipe.capture.pending.store import Pending, open_store
from lorepipe.capture.pending.sweep import reconcile
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.policy import trust_policy
from lorepipe.protocol.block import derived_id
from lorepipe.protocol.declaration import Writer
from lorepipe.protocol.scope import format_scope, parse_scope
from lorepipe.protocol.trust import TrustPolicy
from lorepipe.protocol.vocabulary import is_ours
from lorepipe.wire import Draft, Record, Trailer

_NOT_COPIED = frozenset({"Record-Id", "Provenance", "Supersedes", "X-Scope"})


def endorse(memory: Memory, ref: str) -> Pending:
    """Stage the copy for the next commit, whatever that changes."""
    repo, record = memory.repo, _endorsable(memory, ref)
    said = [t for t in record.trailers if is_ours(t.key) and t.key not in _NOT_COPIED]
    said += [Trailer("Supersedes", record.ref), *(Trailer("X-Scope", s) for s in _scopes(record))]
    named = [Trailer("Record-Id", derived_id(said)), Trailer("Provenance", "authored")]
    drafts = [Draft([*said, *named], [])]
    check_records(repo, drafts, repo.head)
    pending = Pending(origin="endorsement", binding=Binding(repo.head, {}), drafts=drafts)
    pending.accepted = True
    with open_store(repo.git_dir) as store:
        reconcile(repo, store)
        for held in store.captures:
            if held.phase != "consumed" and held.record_ids == pending.record_ids:
                pending.id = held.id
        return store.save(pending.enter("staged", f"endorses {record.ref}"))


def is_author_trusted(repo: Repository) -> bool:
    """Whether the next commit's author can make a directive, signatures aside."""
    author = repo.text("var", "GIT_AUTHOR_IDENT", ok=(0, 128)).rpartition("> ")[0] + ">"
    return TrustPolicy(trust_policy(repo).authors).trusts(Writer(author=author, sha=""))


def _endorsable(memory: Memory, ref: str) -> Record:
    record = next(iter(memory.by_refs([ref, ref.strip().lower()])), None)
    if record is None:
        raise LorepipeError(f"no record in this history is named {ref}; cl-context lists them")
    if record.lifecycle != "active":
        heir = f" by {record.superseded_by}" if record.superseded_by else ""
        raise LorepipeError(f"{ref} is {record.lifecycle}{heir}; endorse a record that is in force")
    if record.trust == "blocked":
        raise LorepipeError(f"{ref} is withheld, so you cannot have read it; write a new record")
    return record


def _scopes(record: Record) -> list[str]:
    """Today's names of what it covers. A path that it narrowed to symbols stays narrowed."""
    symbols: dict[str, list[str | None]] = {}
    for path, symbol in map(parse_scope, record.values("X-Scope")):
        symbols.setdefault(path, []).append(symbol)
    return [
        format_scope(path, symbol) for path in record.paths for symbol in symbols.get(path, [None])
    ]
