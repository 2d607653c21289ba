"""The examinations in order, and mending what is safe to mend.

Git itself, and whether this clone holds all the records.

Whether this clone's notes reach the team. The remote is judged as it was last fetched.

Whether any record can be a directive. Whom to trust is never for `--fix` to decide.

The capture policy: whether its files can be used, and where one overrides the other.

Whether the index says what git says.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from shlex import quote
from typing import NamedTuple

from lorepipe.capture.policy import (
    KEYS,
    LOCAL,
    SHARED,
    Policy,
    Rules,
    load_policy,
    spelt,
    why_no_consent,
)
from lorepipe.cli.memory import indexing_bar
from lorepipe.cli.tool import describe
from lorepipe.doctor import hook_checks
from lorepipe.doctor.probe import Finding, edits_among, failed, passed, skipped, warned
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.git.commits import read_commits
from lorepipe.git.notes import NOTES_REF, notes_tips, tracking_ref
from lorepipe.git.repository import Repository
from lorepipe.history import index
from lorepipe.history.index import FAULTS, Index
from lorepipe.history.ingest import paths_of
from lorepipe.history.memory import Memory, View
from lorepipe.history.read import note_texts
from lorepipe.protocol.fold import TrustPolicy
from lorepipe.protocol.parse import may_hold_record, read_message, read_note
from lorepipe.protocol.records import Block, Declaration, Writer, declare, rulings_in
from lorepipe.protocol.secrets import mask
from lorepipe.setup import steps
from lorepipe.setup.edits import Choices, carry_out
from lorepipe.setup.steps import exclude_local_file, exclusive
from lorepipe.sync import exchange
from lorepipe.sync.exchange import sync_remote
from lorepipe.sync.merge import Merge
from lorepipe.text import counted, decode_document
from lorepipe.wire import Change, Check, Notice

_OLDEST_GIT = (2, 30)  # For `git config --fixed-value`.


def git_version(repo: Repository) -> Iterator[Finding]:
    version = repo.text("version").removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_GIT:
        yield passed("git", f"version {version}")
    else:
        wanted = ".".join(map(str, _OLDEST_GIT))
        yield failed("git", f"version {version} is too old", f"install git {wanted} or later")


def history(repo: Repository) -> Iterator[Finding]:
    memory = Memory.open(repo)
    unseen = [gap for gap in memory.gaps if gap.reason != "notes-unfetched"]
    for gap in unseen:
        cause, _, mend = gap.detail.rpartition("; ")
        yield warned("history", cause or mend, mend.removeprefix("run ") if cause else "")
    if not unseen:
        yield passed("history", "nothing that holds a record is missing from this clone")


def notes(repo: Repository) -> Iterator[Finding]:
    remotes = repo.config.subsections("remote", "url")
    edits = edits_among(steps.fetch_notes(repo, Choices()))
    if not remotes:
        yield skipped("notes", "there is no remote to fetch notes from")
    elif needs := [change.detail for edit in edits if (change := edit.describe())]:
        detail = f"git fetch should {', and '.join(needs)}"
        yield warned("notes", detail, "commitlore doctor --fix", lambda: edits)
    elif index.unfetched_notes(repo):
        remote = "origin" if "origin" in remotes else remotes[0]
        yield warned("notes", f"{remote}'s notes were never fetched", f"git fetch {quote(remote)}")
    else:
        yield passed("notes", "git fetch brings the records that are kept in notes")


_NAME = "notes-sync"


def notes_sync(repo: Repository) -> Iterator[Finding]:
    remote, remotes = sync_remote(repo), repo.config.subsections("remote", "url")
    if not remotes:
        yield skipped(_NAME, "there is no remote to share notes with")
    elif remote not in remotes:
        mend = f"git config commitlore.syncRemote {quote(remotes[0])}"
        yield warned(_NAME, f"no push shares the notes, since no remote is named {remote}", mend)
    elif waiting := _unpublished(repo, remote):
        detail = f"{remote} lacks your changes to {counted(waiting, 'note')} on its commits"
        yield warned(_NAME, detail, f"commitlore sync {quote(remote)}")
    else:
        yield passed(_NAME, f"no note is waiting to be sent to {remote}")


def _unpublished(repo: Repository, remote: str) -> int:
    if NOTES_REF not in repo.refs:
        return 0
    outgoing = Merge(repo, repo.refs[NOTES_REF], repo.refs.get(tracking_ref(remote))).outgoing
    tips = exchange.tracked_branches(repo, remote).values()
    return len(exchange.reached(repo, outgoing, tips))


_RECENT_COMMITS = 20


def trusted_author(repo: Repository) -> Iterator[Finding]:
    name = "trusted-author"
    authors = set(filter(None, repo.config.all("commitlore.trustedauthor")))
    # Unlike user.email, this heeds author.email and the environment, as a commit does.
    identity = repo.text("var", "GIT_AUTHOR_IDENT", ok=(0, 128)).rpartition("> ")[0]
    address = identity.rpartition("<")[2]
    if not address:
        yield warned(name, "git does not know who you are", "git config user.email ADDRESS")
    elif TrustPolicy(authors).trusts(Writer(f"{identity}>", "")):
        yield passed(name, f"records authored by {address} can be directives")
    else:
        whose = f"{address} is not trusted, so your" if authors else "nobody is trusted, so all"
        trust = f"git config --add commitlore.trustedAuthor {quote(address)}"
        yield warned(name, f"{whose} records are claims", trust)


def signatures(repo: Repository) -> Iterator[Finding]:
    name = "signatures"
    if not repo.config.flag("commitlore.requiresigneddirective"):
        yield skipped(name, "not required, so whoever forges a trusted address is trusted")
        return
    signers = set(filter(None, repo.config.all("commitlore.trustedsigner")))
    verified = _verified_keys(repo)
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
        mend = "git verify-commit HEAD" if is_signing else "git config commit.gpgSign true"
        yield warned(name, detail, mend)


def _verified_keys(repo: Repository) -> list[str]:
    if not repo.head:
        return []
    recent = (f"--max-count={_RECENT_COMMITS}", "--format=%G? %GF", repo.head, "--")
    # The rev-list of git 2.39 reads no `gpg.*` setting, and so verifies no SSH signature.
    report = repo.text("log", "--encoding=UTF-8", *recent, ok=(0, 128))
    return [line[2:] for line in report.split("\n") if line.startswith("G ")]


def _has_allowed_signers(repo: Repository) -> bool:
    path = repo.text("config", "--type=path", "gpg.ssh.allowedSignersFile", ok=(0, 1))
    return os.path.isfile(os.path.join(repo.directory, path))


def capture_policy(repo: Repository) -> Iterator[Finding]:
    policy = load_policy(repo)
    if policy.error:
        cause, _, _ = policy.error.rpartition("; ")
        yield failed("policy", f"{cause}; the defaults apply", "mend the file, or delete it")
    else:
        names = " over ".join(file.name for file in reversed(policy.files)) or "the defaults"
        state = "on" if policy.unattended else "off"
        yield passed("policy", f"mode {policy.mode}, unattended capture {state}, from {names}")
    if policy.local:
        if not policy.error:
            yield _overlay(policy)
        yield _local_file(repo)


def _overlay(policy: Policy) -> Finding:
    """To differ is what the local file is for, so it is told and is no fault."""
    shared = policy.shared.values if policy.shared else {}
    differences = []
    for key in KEYS:
        here, beneath = policy.values[key], shared.get(key, getattr(Rules(), key))
        if here != beneath:
            there = f"in {SHARED}" if key in shared else f"by default ({SHARED} does not set it)"
            differences.append(f"{key} is {spelt(here)} by {LOCAL}, but {spelt(beneath)} {there}")
    return passed("policy-overlay", "; ".join(differences) or f"{LOCAL} changes nothing")


def _local_file(repo: Repository) -> Finding:
    name = "policy-local"
    if objection := why_no_consent(repo):
        return warned(name, f"{objection.cause}, so it is not this clone's consent", objection.fix)
    if repo.text("--no-literal-pathspecs", "check-ignore", "--", LOCAL, ok=(0, 1)):
        return passed(name, f"{LOCAL} is untracked and ignored")
    detail = f"{LOCAL} is not ignored, so git add would share it"
    if edits := exclude_local_file(repo):
        return warned(name, detail, "commitlore doctor --fix", lambda: edits)
    return warned(name, detail, "remove the ! pattern that names it from .gitignore")


SAMPLE = 1000
"""Commits: the latest half, and half spread over the rest."""
_PATHS_TRIED = 20


class Rebuild(NamedTuple):
    cache: Index

    def describe(self) -> Change:
        return Change(self.cache.path, "update", "rebuild the index from git")

    def apply(self) -> None:
        repo = self.cache.repo
        self.cache.rebuild([repo.commit("HEAD")])


def check_index(repo: Repository) -> Iterator[Finding]:
    if not repo.head:
        yield skipped("index", "there are no commits yet")
        return
    with indexing_bar(repo) as bar:
        memory = Memory.open(repo, progress=bar.advance)
    commits = repo.text("rev-list", repo.head, "--").split()
    sample = _sample(commits)
    if memory.commit_count != len(commits):
        difference: str | None = f"it holds {memory.commit_count:,} of {len(commits):,} commits"
    else:
        difference = next(_differences(memory, sample), None)
    if difference:
        detail = f"the index differs from git: {difference}"
        yield failed("index", detail, "commitlore index --rebuild", lambda: [Rebuild(memory.index)])
    elif fault := memory.index.fault:
        detail = f"it cannot be stored, so each query reads git afresh: {describe(fault)}"
        yield warned("index", detail, f"chmod -R u+rwX {quote(memory.index.folder)}")
    else:
        yield passed("index", f"equals a scan of {len(sample):,} of {len(commits):,} commits")


def _sample(commits: list[str]) -> list[str]:
    if len(commits) <= SAMPLE:
        return commits
    half = SAMPLE // 2
    older = commits[half:]
    return commits[:half] + [older[step * len(older) // half] for step in range(half)]


def _differences(memory: Memory, shas: Sequence[str]) -> Iterator[str]:
    stored = memory.declared_by(shas)
    repo = memory.repo
    if unequal := _facts(repo, stored) ^ _facts(repo, _scan(repo, shas)):
        yield f"it misreads the records of {min(str(fact[0]) for fact in unequal)[:12]}"
    rulings = {(ruling.ref, ruling.alternative) for ruling in memory.rulings()}
    for declared in stored:
        for ruling in rulings_in(declared.ref, declared.trailers):
            if (ruling.ref, ruling.alternative) not in rulings:
                yield f"the guard cannot find a ruling of {(declared.sha or '')[:12]}"
    for sha in memory.ask(lambda view: _lost_to_paths(view, shas)):
        yield f"a record of {sha[:12]} is not found by its path"


def _lost_to_paths(view: View, shas: Sequence[str]) -> list[str]:
    placed = [record for record in view.of_commits(set(shas)) if record.paths][:_PATHS_TRIED]
    found = {record.ref for record in view.for_paths([record.paths[0] for record in placed])}
    return [record.sha or "" for record in placed if record.ref not in found]


def _scan(repo: Repository, shas: Sequence[str]) -> list[Declaration]:
    commits = read_commits(repo, shas)
    blocks: list[tuple[str, bool, Block]] = []
    for commit in commits:
        if len(commit.message) <= MESSAGE_LIMIT.size and may_hold_record(commit.message):
            message = decode_document(commit.message)
            blocks += [(commit.sha, False, block) for block in read_message(message)]
    for sha, texts in (note_texts(repo, shas) or {}).items():
        for text in texts:
            if text and len(text) <= MESSAGE_LIMIT.size:
                blocks += [(sha, True, block) for block in read_note(decode_document(text))]
    declaring = {sha for sha, _, _ in blocks}
    paths = paths_of(repo, [commit for commit in commits if commit.sha in declaring])
    return [
        declare(block, sha=sha, source="note" if is_note else "commit", paths=paths.get(sha, ()))
        for sha, is_note, block in blocks
    ]


def _facts(repo: Repository, declarations: Iterable[Declaration]) -> set[tuple[object, ...]]:
    # Notes that several clones have edited are merged, and then equal no one text.
    has_one_text = len(notes_tips(repo)) < 2
    # What a partial clone can tell of paths depends on what it had fetched at the time.
    has_paths = not repo.is_partial
    return {
        (d.sha, d.source, *(d.paths if has_paths else ()), *((t.key, t.value) for t in d.trailers))
        for d in declarations
        if has_one_text or d.source == "commit"
    }


Examination = Callable[[Repository], Iterable[Finding]]

EXAMINATIONS: dict[str, Examination] = {
    "git": git_version,
    "index": check_index,  # Early: on a cold index, the hooks would run out of time.
    "history": history,
    "notes": notes,
    "notes-sync": notes_sync,
    "git-hooks": hook_checks.git_hooks,
    "agents": hook_checks.agents,
    "policy": capture_policy,
    "trusted-author": trusted_author,
    "signatures": signatures,
}


def checkup(repo: Repository, *, fix: bool) -> Iterator[Check | Change | Notice]:
    """Each check once: with `fix`, as it stands after the changes."""
    mendable = 0
    for name in EXAMINATIONS:
        findings = _examine(name, repo)
        if fix and any(finding.remedy for finding in findings):
            yield from _mend(repo, findings)
            repo = Repository(repo.directory)  # It holds the config as it was.
            findings = _examine(name, repo)
        mendable += sum(finding.remedy is not None for finding in findings)
        for check, _ in findings:
            # Details quote what other programs print.
            yield Check(check.name, check.status, mask(check.detail), check.fix)
    if mendable and not fix:
        yield Notice("mendable", f"commitlore doctor --fix mends {mendable} of these")


def _examine(name: str, repo: Repository) -> list[Finding]:
    """A link that cannot be tried has failed, and does not keep the rest from being tried."""
    findings: list[Finding] = []
    try:
        findings.extend(EXAMINATIONS[name](repo))
    except (LorepipeError, *FAULTS) as error:
        cause, _, mend = describe(error).partition("; ")
        findings.append(failed(name, f"could not be tried: {cause}", mend.removeprefix("run ")))
    return findings


def _mend(repo: Repository, findings: Iterable[Finding]) -> Iterator[Change | Notice]:
    for check, remedy in findings:
        if remedy is None:
            continue
        try:
            with exclusive(repo):
                yield from carry_out(remedy(), dry_run=False)
        except (LorepipeError, *FAULTS) as error:
            yield Notice("not-mended", f"could not mend {check.name}: {describe(error)}")
