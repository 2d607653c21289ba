"""Answer an agent's `git commit`: review it, invite a record, and do skipped git hooks' work."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.files import digest, read_if_present
from lorepipe.git.changes import list_committed
from lorepipe.git.diffs import commit_changes, uncommitted_changes
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_commits
from lorepipe.git.worktree import list_uncommitted
from lorepipe.hooks.agent import Budgets, open_repository
from lorepipe.hooks.ledger import Activity, open_activity
from lorepipe.hosts.events import Event, Host, Reply
from lorepipe.shell import Command, resolve
from lorepipe.text import decode_document, encode_path

_MOST_PASSED = 3
_MOST_COMMITS = 10
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_MESSAGE_OPTION = r"(?s)(?:--(message|file|trailer)(?:=|$)|-[aeinopqsvz]*+([mF]))(.*)"
_EXPANSION = r"\$[\w{(]|`"
_LITERAL = r"(?s)'[^']*+'|\$\(cat <<.*"
_INVITATION = (
    "Commit {commit} has no decision record. Most commits need none. If this work settled a lasting"
    " constraint (Limit), dropped an approach (Ruled-out, as: what | why) or found a trap (Warn),"
    " one call of the MCP tool commitlore_record keeps it, with no amend. It takes commit and"
    " trailers, each with key, value and a word-for-word quote from this conversation{source}."
)
_WITH_NO_TRANSCRIPT = ", and transcript: the messages that hold the quotes"


class _Commit(NamedTuple):
    """A command that commits."""

    repo: Repository
    command: Command
    options: list[str]


def before_commit(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Note where HEAD is. Refuse what a skipped git hook would, or hold the commit for review."""
    commits, warnings = list(_find_commits(event)), []
    for commit in commits:
        text, refuses = _check_message(commit, event) if host.disables_git_hooks else ("", False)
        if denial := text if refuses else _hold(commit, event, budgets):
            return Reply(denial=denial)
        warnings += text.splitlines()
    for repo in _list_watched(host, event, commits):
        with open_activity(repo, event) as activity:
            activity.heads[repo.directory], activity.warnings = repo.head, warnings
    return Reply()


def after_commit(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Do a skipped git hook's work, and invite a record for a commit of the agent's own edits."""
    reply, commits = Reply(), list(_find_commits(event))
    for repo in _list_watched(host, event, commits):
        with open_activity(repo, event) as activity:
            was_seen = repo.directory in activity.heads
            old_head = activity.heads.get(repo.directory)
            activity.heads[repo.directory] = repo.head
            warnings, activity.warnings = activity.warnings, []
        if repo.head in (None, old_head) or not (was_seen or commits):
            continue
        old_head = old_head if was_seen else repo.find_commit("HEAD^")
        if host.disables_git_hooks:
            from lorepipe.hooks.git.skipped import catch_up

            lines = "\n".join(catch_up(repo, old_head)).splitlines()
            lines += [line for line in warnings if line not in lines]
            reply = reply.followed_by(Reply(context="\n".join(lines)))
            repo = Repository(repo.directory, inherit_location=False)  # To see the new notes.
        if commits:
            left = budgets.after(reply.context)
            reply = reply.followed_by(_invite(repo, old_head, was_seen, host, event, left))
    return reply


def _find_commits(event: Event) -> Iterator[_Commit]:
    for command in event.commands:
        if command.program not in ("git", "commitlore"):
            continue
        folder, words = command.folder, iter(command.arguments)
        for word in words:
            if word in _GIT_OPTIONS_WITH_A_VALUE:
                value = next(words, "")
                folder = resolve(value, folder) if word == "-C" else folder
            elif not word.startswith("-"):
                if word == "commit" and (repo := open_repository(folder)):
                    yield _Commit(repo, command, list(words))
                break


def _list_watched(host: Host, event: Event, commits: list[_Commit]) -> list[Repository]:
    """List the repositories in which the command may move HEAD and we have to know."""
    repos = [commit.repo for commit in commits]
    if not repos and host.disables_git_hooks:
        repos += filter(None, [open_repository(event.commands[-1].folder)])
    return list({repo.directory: repo for repo in repos}.values())


def _check_message(commit: _Commit, event: Event) -> tuple[str, bool]:
    """Return what the commit-msg hook would say of a visible message, and whether it refuses."""
    if not (message := _read_message(commit, event)):
        return "", False
    from lorepipe.hooks.git.skipped import check_message

    return check_message(commit.repo, message, is_amend="--amend" in commit.options)


def _read_message(commit: _Commit, event: Event) -> str:
    command, paragraphs, trailers = commit.command, [], []
    if any(re.search(_EXPANSION, re.sub(_LITERAL, "", each)) for each in command.spellings):
        return ""
    words = iter(commit.options)
    for word in words:
        if option := re.fullmatch(_MESSAGE_OPTION, word):
            name, value = option[1] or option[2], option[3] or next(words, "")
            if name == "trailer":
                trailers.append(re.sub(r"^([\w-]++)=", r"\1: ", value))
            elif name in ("m", "message"):
                paragraphs.append(value)
            else:
                paragraphs.append(_read_message_file(value, command, event))
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(trailers)])) if any(paragraphs) else ""


def _read_message_file(name: str, command: Command, event: Event) -> str:
    if name == "-":
        return command.stdin or ""
    path = resolve(name, command.folder)
    if path in event.changed_paths:
        return [touch for touch in event.files if touch.path == path][-1].content or ""
    return decode_document(read_if_present(path) or b"") if os.path.isfile(path) else ""


def _hold(commit: _Commit, event: Event, budgets: Budgets) -> str:
    from lorepipe.hooks import review

    repo = commit.repo
    if review.read_mode(repo) != "ask" or repo.is_replaying:
        return ""
    from lorepipe.guard.proposal import Proposal
    from lorepipe.history.memory import Memory

    proposal = Proposal.from_staged(repo)
    adds = any(each.program == "git" and "add" in each.arguments for each in event.commands)
    takes_all = any(re.match(r"--all$|-[einopqsvz]*+a", word) for word in commit.options)
    if adds or takes_all or not proposal.files:
        proposal = Proposal("the uncommitted changes", files=uncommitted_changes(repo).files)
    memory = Memory.open(repo, budget=budgets.index_seconds)
    matches = review.find_matches(memory, proposal)
    occasion = f"commit {repo.directory} {repo.head}"
    return review.hold("This commit", memory, event, proposal, matches, occasion)


def _invite(
    repo: Repository,
    old_head: str | None,
    was_seen: bool,
    host: Host,
    event: Event,
    budgets: Budgets,
) -> Reply:
    from lorepipe.capture.policy import load_policy

    if load_policy(repo).mode == "off" or repo.is_replaying:
        return Reply()
    is_amend = any("--amend" in command.arguments for command in event.commands)
    with open_activity(repo, event) as activity:
        own = _take_own_commits(repo, old_head, was_seen, activity)
        if is_amend and repo.head and activity.invited == (repo.directory, old_head):
            activity.invited = repo.directory, repo.head
            return Reply()
        commit = _choose_invited(repo, own, activity) if own else None
    if not commit:
        return Reply()
    from lorepipe.guard.proposal import Proposal
    from lorepipe.history.memory import Memory
    from lorepipe.hooks import review

    source = "" if event.transcript else _WITH_NO_TRANSCRIPT
    reply = Reply(context=_INVITATION.format(commit=commit[:12], source=source))
    if review.read_mode(repo) == "off":
        return reply
    memory = Memory.open(repo, budget=budgets.index_seconds)
    proposal = Proposal("the commit", files=commit_changes(repo, [commit]).files)
    left = budgets.after(reply.context)
    return reply.followed_by(review.tell("this commit", memory, proposal, host, event, left))


def _take_own_commits(
    repo: Repository, old_head: str | None, was_seen: bool, activity: Activity
) -> list[str]:
    """List the new commits that hold the agent's edits, newest first, and strike those edits."""
    if not (activity.edited and repo.head):
        return []

    def digests(paths: list[str]) -> set[str]:
        names = (os.fsdecode(encode_path(path)) for path in paths)
        return {digest(os.path.realpath(os.path.join(repo.directory, name))) for name in names}

    unfinished = digests(list_uncommitted(repo))
    # Where the start of the command was missed, only finished edits show that it made the commit.
    edited = activity.edited if was_seen else activity.edited - unfinished
    hidden = [old_head] if old_head else []
    own = []
    for sha in list_commits(repo, [repo.head], hidden, limit=_MOST_COMMITS, first_parent=True):
        if held := edited & digests([change.path for change in list_committed(repo, sha)]):
            activity.edited = activity.edited - (held - unfinished)
            own.append(sha)
    return own


def _choose_invited(repo: Repository, own: list[str], activity: Activity) -> str | None:
    """Choose the newest commit with no record, unless too many invitations have been passed."""
    from lorepipe.capture.pending import has_record

    bare = [sha for sha in own if not has_record(repo, sha)]
    if activity.invited:
        root, earlier = activity.invited
        was_taken = root == repo.directory and has_record(repo, earlier)
        activity.invited, activity.passed = None, 0 if was_taken else activity.passed + 1
    if len(bare) < len(own):
        activity.passed = 0
    if not bare or activity.passed >= _MOST_PASSED:
        return None
    activity.invited = repo.directory, bare[0]
    return bare[0]
