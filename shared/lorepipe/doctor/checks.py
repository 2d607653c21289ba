"""The doctor's checks of git, the index, notes, trust and policy, and the order of all checks.

The index is compared with a second, simpler reading of the commits, kept here on purpose. Remotes
are judged as they were last fetched.
"""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from shlex import quote
from typing import NamedTuple

from lorepipe.cache import FAULTS
from lorepipe.capture.policy import (
    KEYS,
    LOCAL,
    SHARED,
    Policy,
    PolicyKeys,
    format_value,
    load_policy,
    why_no_consent,
)
from lorepipe.cli.memory import make_indexing_bar
from lorepipe.cli.tool import describe
from lorepipe.doctor import hook_checks
from lorepipe.doctor.probe import Finding, failed, passed, select_edits, skipped, warned
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.git.commits import list_signers, read_commits
from lorepipe.git.note_refs import NOTES_REF, check_notes_fetched, list_notes_tips, tracking_ref
from lorepipe.git.repository import Repository, read_author, read_path_setting, read_version
from lorepipe.git.revisions import list_by_date
from lorepipe.git.worktree import find_ignore_pattern
from lorepipe.history.index import Index
from lorepipe.history.memory import Memory
from lorepipe.history.read import find_paths, read_notes
from lorepipe.history.view import View
from lorepipe.protocol.fold import TrustPolicy
from lorepipe.protocol.parse import may_hold_record, read_message, read_note
from lorepipe.protocol.records import Block, Declaration, RecordAuthor, declare, list_rulings
from lorepipe.protocol.secrets import mask
from lorepipe.rewrites.stranded import look_up, select_unsettled
from lorepipe.setup import steps
from lorepipe.setup.capture_policy import exclude_local_file
from lorepipe.setup.edits import Choices, carry_out
from lorepipe.setup.steps import lock_setup
from lorepipe.sync import exchange
from lorepipe.sync.exchange import get_sync_remote
from lorepipe.sync.merge import Merge
from lorepipe.text import counted, decode_document
from lorepipe.wire import Change, Check, Notice

Examination = Callable[[Repository], Iterable[Finding]]


SAMPLE = 1000
"""How many commits are compared: half are the latest, and half are spread over the rest."""
_PATHS_TRIED = 20

OLDEST_GIT = (2, 34)
"""The oldest git that the tests run with, in the nox session `oldest_git`."""


_RECENT_COMMITS = 20
_SYNC = "notes-sync"


class RebuildIndex(NamedTuple):
    cache: Index

    def describe(self) -> Change:
        return Change(self.cache.path, "update", "rebuild the index from git")

    def apply(self) -> None:
        repo = self.cache.repo
        self.cache.rebuild([repo.commit("HEAD")])


def run_checks(repo: Repository, *, fix: bool) -> Iterator[Check | Change | Notice]:
    """Run every check. With `fix`, apply the safe remedies and report the state after them."""
    fixable = 0
    for name in EXAMINATIONS:
        findings = _examine(name, repo)
        if fix and any(finding.remedy for finding in findings):
            yield from _apply_remedies(repo, findings)
            repo = Repository(repo.directory)  # It holds the config as it was.
            findings = _examine(name, repo)
        fixable += sum(finding.remedy is not None for finding in findings)
        for check, _ in findings:
            # Details quote what other programs print.
            yield Check(check.name, check.status, mask(check.detail), check.fix)
    if fixable and not fix:
        yield Notice("mendable", f"commitlore doctor --fix repairs {fixable} of these")


def check_git(repo: Repository) -> Iterator[Finding]:
    version = read_version(repo)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GIT:
        yield passed("git", f"version {version}")
    else:
        wanted = ".".join(map(str, OLDEST_GIT))
        yield failed("git", f"version {version} is too old", f"install git {wanted} or later")


def check_sqlite(repo: Repository) -> Iterator[Finding]:
    """Check that Python's SQLite has the full-text extension, which some builds leave out."""
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute("CREATE VIRTUAL TABLE trial USING fts5(text)")
    except sqlite3.OperationalError:
        detail = f"version {sqlite3.sqlite_version} has no FTS5, so search and why cannot run"
        yield failed("sqlite", detail, "install lorepipe with a Python whose SQLite has FTS5")
    else:
        yield passed("sqlite", f"version {sqlite3.sqlite_version}, with FTS5")


def check_index(repo: Repository) -> Iterator[Finding]:
    """Check that the index agrees with git on a sample of commits."""
    if not repo.head:
        yield skipped("index", "there are no commits yet")
        return
    with make_indexing_bar(repo) as bar:
        memory = Memory.open(repo, progress=bar.advance, mine=False)
    commits = list_by_date(repo, [repo.head])
    sample = _choose_sample(commits)
    if memory.commit_count != len(commits):
        difference: str | None = f"it holds {memory.commit_count:,} of {len(commits):,} commits"
    else:
        difference = next(_find_differences(memory, sample), None)
    if difference:
        detail = f"the index differs from git: {difference}"
        yield failed(
            "index", detail, "commitlore index --rebuild", lambda: [RebuildIndex(memory.index)]
        )
    elif fault := memory.index.fault:
        detail = f"it cannot be stored, so each query reads git afresh: {describe(fault)}"
        yield warned("index", detail, f"chmod -R u+rwX {quote(memory.index.folder)}")
    else:
        yield passed("index", f"equals a scan of {len(sample):,} of {len(commits):,} commits")


def check_history(repo: Repository) -> Iterator[Finding]:
    """Check that this clone has every object that holds a record."""
    memory = Memory.open(repo, mine=False)
    unseen = [gap for gap in memory.gaps if gap.reason != "notes-unfetched"]
    for gap in unseen:
        cause, _, fix = gap.detail.rpartition("; ")
        yield warned("history", cause or fix, fix.removeprefix("run ") if cause else "")
    if not unseen:
        yield passed("history", "nothing that holds a record is missing from this clone")


def check_stranded(repo: Repository) -> Iterator[Finding]:
    """Check that no rewrite has left a record behind. Restoring one is for the user to decide."""
    name = "stranded-records"
    found = look_up(repo)
    stranded = select_unsettled(repo, found.stranded)
    for each in stranded:
        yield warned(name, each.describe(), "commitlore recover")
    for notice in found.notices:
        yield skipped(name, notice.detail)
    if not (stranded or found.notices):
        yield passed(name, "no rewrite has left a record behind")


def check_notes(repo: Repository) -> Iterator[Finding]:
    """Check that `git fetch` brings the remotes' notes, and has done so."""
    remotes = repo.config.subsections("remote", "url")
    edits = select_edits(steps.fetch_notes(repo, Choices()))
    if not remotes:
        yield skipped("notes", "there is no remote to fetch notes from")
    elif needs := [change.detail for edit in edits if (change := edit.describe())]:
        detail = f"git fetch should {', and '.join(needs)}"
        yield warned("notes", detail, "commitlore doctor --fix", lambda: edits)
    elif check_notes_fetched(repo):
        remote = "origin" if "origin" in remotes else remotes[0]
        yield warned("notes", f"{remote}'s notes were never fetched", f"git fetch {quote(remote)}")
    else:
        yield passed("notes", "git fetch brings the records that are kept in notes")


def check_notes_sync(repo: Repository) -> Iterator[Finding]:
    """Check that the sync remote has this clone's notes on its commits."""
    remote, remotes = get_sync_remote(repo), repo.config.subsections("remote", "url")
    if not remotes:
        yield skipped(_SYNC, "there is no remote to share notes with")
    elif remote not in remotes:
        fix = f"git config commitlore.syncRemote {quote(remotes[0])}"
        yield warned(_SYNC, f"no push shares the notes, since no remote is named {remote}", fix)
    elif waiting := _count_unpublished(repo, remote):
        detail = f"{remote} lacks your changes to {counted(waiting, 'note')} on its commits"
        yield warned(_SYNC, detail, f"commitlore sync {quote(remote)}")
    else:
        yield passed(_SYNC, f"no note is waiting to be sent to {remote}")


def check_trusted_author(repo: Repository) -> Iterator[Finding]:
    """Check that the user's records can be directives. `--fix` never decides whom to trust."""
    name = "trusted-author"
    authors = set(filter(None, repo.config.all("commitlore.trustedauthor")))
    # Unlike user.email, this heeds author.email and the environment, as a commit does.
    identity = read_author(repo)
    address = identity.rpartition("<")[2].removesuffix(">")
    if not address:
        yield warned(name, "git does not know who you are", "git config user.email ADDRESS")
    elif TrustPolicy(authors).trusts(RecordAuthor(identity, "")):
        yield passed(name, f"records authored by {address} can be directives")
    else:
        whose = f"{address} is not trusted, so your" if authors else "nobody is trusted, so all"
        trust = f"git config --add commitlore.trustedAuthor {quote(address)}"
        yield warned(name, f"{whose} records are claims", trust)


def check_signatures(repo: Repository) -> Iterator[Finding]:
    """Check, if signatures are required, that git verifies one by a trusted key."""
    name = "signatures"
    if not repo.config.flag("commitlore.requiresigneddirective"):
        yield skipped(name, "not required, so whoever forges a trusted address is trusted")
        return
    signers = set(filter(None, repo.config.all("commitlore.trustedsigner")))
    verified = list_signers(repo, repo.head, limit=_RECENT_COMMITS) if repo.head else []
    add_signer = "git config --add commitlore.trustedSigner"
    if signers.intersection(verified):
        yield passed(name, "git verifies a recent commit as signed by a trusted key")
    elif repo.config.get("gpg.format") == "ssh" and not _has_allowed_signers(repo):
        detail = "git cannot verify SSH signatures without a file of allowed signers"
        yield failed(name, detail, "git config gpg.ssh.allowedSignersFile FILE")
    elif not signers:
        # The key is left for the user to name: the latest signer need not be one to trust.
        detail = "signatures are required but no key is trusted, so all records are claims"
        yield failed(name, detail, f"{add_signer} FINGERPRINT")
    elif verified:
        detail = f"recent commits are signed by {verified[0]}, which is not a trusted key"
        yield warned(name, detail, f"{add_signer} FINGERPRINT")
    else:
        detail = f"none of the last {_RECENT_COMMITS} commits has a signature that git verifies"
        is_signing = repo.config.flag("commit.gpgsign")
        fix = "git verify-commit HEAD" if is_signing else "git config commit.gpgSign true"
        yield warned(name, detail, fix)


def check_policy(repo: Repository) -> Iterator[Finding]:
    """Check that the capture policy's files can be used."""
    policy = load_policy(repo)
    if policy.error:
        cause, _, _ = policy.error.rpartition("; ")
        yield failed("policy", f"{cause}; the defaults apply", "fix the file, or delete it")
    else:
        names = " over ".join(file.name for file in reversed(policy.files)) or "the defaults"
        state = "on" if policy.unattended else "off"
        yield passed("policy", f"mode {policy.mode}, unattended capture {state}, from {names}")
    if policy.local:
        if not policy.error:
            yield _compare_policies(policy)
        yield _check_local_policy(repo)


def _count_unpublished(repo: Repository, remote: str) -> int:
    if NOTES_REF not in repo.refs:
        return 0
    outgoing = Merge(repo, repo.refs[NOTES_REF], repo.refs.get(tracking_ref(remote))).outgoing
    tips = exchange.list_tracked_branches(repo, remote).values()
    return len(exchange.reached(repo, outgoing, tips))


def _has_allowed_signers(repo: Repository) -> bool:
    path = read_path_setting(repo, "gpg.ssh.allowedSignersFile")
    return os.path.isfile(os.path.join(repo.directory, path))


def _compare_policies(policy: Policy) -> Finding:
    """Report where the local policy overrides the shared one, which is no fault."""
    shared = policy.shared.values if policy.shared else {}
    differences = []
    for key in KEYS:
        here, beneath = policy.values[key], shared.get(key, getattr(PolicyKeys(), key))
        if here != beneath:
            there = f"in {SHARED}" if key in shared else f"by default ({SHARED} does not set it)"
            differences.append(
                f"{key} is {format_value(here)} by {LOCAL}, but {format_value(beneath)} {there}"
            )
    return passed("policy-overlay", "; ".join(differences) or f"{LOCAL} changes nothing")


def _check_local_policy(repo: Repository) -> Finding:
    name = "policy-local"
    if objection := why_no_consent(repo):
        return warned(name, f"{objection.cause}, so it is not this clone's consent", objection.fix)
    if find_ignore_pattern(repo, LOCAL)[:1] not in ("", "!"):
        return passed(name, f"{LOCAL} is untracked and ignored")
    detail = f"{LOCAL} is not ignored, so git add would share it"
    if edits := exclude_local_file(repo):
        return warned(name, detail, "commitlore doctor --fix", lambda: edits)
    return warned(name, detail, "remove the ! pattern that names it from .gitignore")


def _choose_sample(commits: list[str]) -> list[str]:
    if len(commits) <= SAMPLE:
        return commits
    half = SAMPLE // 2
    older = commits[half:]
    return commits[:half] + [older[step * len(older) // half] for step in range(half)]


def _find_differences(memory: Memory, shas: Sequence[str]) -> Iterator[str]:
    stored = memory.declared_by(shas)
    repo = memory.repo
    if unequal := _list_facts(repo, stored) ^ _list_facts(repo, _scan(repo, shas)):
        yield f"it misreads the records of {min(str(fact[0]) for fact in unequal)[:12]}"
    rulings = {(ruling.ref, ruling.alternative) for ruling in memory.rulings()}
    for declared in stored:
        for ruling in list_rulings(declared.ref, declared.trailers):
            if (ruling.ref, ruling.alternative) not in rulings:
                yield f"the guard cannot find a ruling of {(declared.sha or '')[:12]}"
    for sha in memory.ask(lambda view: _find_unreachable(view, shas)):
        yield f"a record of {sha[:12]} is not found by its path"


def _find_unreachable(view: View, shas: Sequence[str]) -> list[str]:
    """Return the commits whose records a query for their own path does not find."""
    placed = [record for record in view.of_commits(set(shas)) if record.paths][:_PATHS_TRIED]
    found = {record.ref for record in view.for_paths([record.paths[0] for record in placed])}
    return [record.sha or "" for record in placed if record.ref not in found]


def _scan(repo: Repository, shas: Sequence[str]) -> list[Declaration]:
    """Read the records of these commits from git, without the index's code."""
    commits = read_commits(repo, shas)
    blocks: list[tuple[str, bool, Block]] = []
    for commit in commits:
        if len(commit.message) <= MESSAGE_LIMIT.size and may_hold_record(commit.message):
            message = decode_document(commit.message)
            blocks += [(commit.sha, False, block) for block in read_message(message)]
    for sha, text in (read_notes(repo, shas) or {}).items():
        if text and len(text) <= MESSAGE_LIMIT.size:
            blocks += [(sha, True, block) for block in read_note(decode_document(text))]
    declaring = {sha for sha, _, _ in blocks}
    paths = find_paths(repo, [commit for commit in commits if commit.sha in declaring])
    return [
        declare(block, sha=sha, source="note" if is_note else "commit", paths=paths.get(sha, ()))
        for sha, is_note, block in blocks
    ]


def _list_facts(repo: Repository, declarations: Iterable[Declaration]) -> set[tuple[object, ...]]:
    # Notes that several clones have edited are merged, and then equal no one text.
    has_one_text = len(list_notes_tips(repo)) < 2
    # What a partial clone can tell of paths depends on what it had fetched at the time.
    has_paths = not repo.is_partial
    return {
        (d.sha, d.source, *(d.paths if has_paths else ()), *((t.key, t.value) for t in d.trailers))
        for d in declarations
        if has_one_text or d.source == "commit"
    }


def _examine(name: str, repo: Repository) -> list[Finding]:
    """Run one group of checks. If it raises, it has failed, and the other groups still run."""
    findings: list[Finding] = []
    try:
        findings.extend(EXAMINATIONS[name](repo))
    except (LorepipeError, *FAULTS) as error:
        cause, _, fix = describe(error).partition("; ")
        findings.append(failed(name, f"could not be tried: {cause}", fix.removeprefix("run ")))
    return findings


def _apply_remedies(repo: Repository, findings: Iterable[Finding]) -> Iterator[Change | Notice]:
    for check, remedy in findings:
        if remedy is None:
            continue
        try:
            with lock_setup(repo):
                yield from carry_out(remedy(), dry_run=False)
        except (LorepipeError, *FAULTS) as error:
            yield Notice("not-mended", f"could not fix {check.name}: {describe(error)}")


EXAMINATIONS: dict[str, Examination] = {
    "git": check_git,
    "sqlite": check_sqlite,
    "index": check_index,  # Early: on a cold index, the hooks would run out of time.
    "history": check_history,
    "stranded-records": check_stranded,
    "notes": check_notes,
    "notes-sync": check_notes_sync,
    "git-hooks": hook_checks.check_git_hooks,
    "agents": hook_checks.check_hosts,
    "policy": check_policy,
    "trusted-author": check_trusted_author,
    "signatures": check_signatures,
}
