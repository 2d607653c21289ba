"""Add staged records to the message of the commit that they were drafted for.

The git hooks call `attach`, `attach_awaiting` and `consume`, in that order.
"""

import os
from collections.abc import Sequence
from hashlib import sha256

from lorepipe.capture.binding import (
    Binding,
    committed_binding,
    holds_change,
    is_same_change,
    is_stashed,
    staged_binding,
)
from lorepipe.capture.pending import (
    Pending,
    PendingStore,
    announce,
    describe_drift,
    find_landing,
    open_store,
    reconcile,
    remove_expired,
    resolve_target,
)
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.files import write_whole
from lorepipe.git.commits import read_commits
from lorepipe.git.message_file import (
    StoredMessage,
    clean_message,
    find_comment_mark,
    insert_trailers,
)
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import read_ref
from lorepipe.git.worktree import find_hooks_folder
from lorepipe.history.validate import read_rules
from lorepipe.protocol.parse import read_message
from lorepipe.protocol.records import Block
from lorepipe.protocol.trailers import (
    MESSAGE_WIDTH,
    format_block,
    paragraphs,
    parse_paragraph,
    readable_rows,
)
from lorepipe.protocol.validate import check_shape
from lorepipe.text import decode
from lorepipe.wire import Violation


def attach(repo: Repository, path: str, *, is_new: bool = True, is_template: bool = False) -> None:
    """Add the staged records in prepare-commit-msg. `is_new` is false for an amend or a revert.

    Git aborts on an empty message or an untouched template, and trailers would defeat that. Such a
    message gets a comment now, and its records from `attach_awaiting`.
    """
    content = _read(path)
    stored = clean_message(content, repo.config).text
    with open_store(repo.git_dir) as store:
        chosen = _choose(repo, store, staged_binding(repo), _list_ids(stored), is_new=is_new)
        is_unwritten = is_template or _says_nothing(stored)
        for pending in chosen:
            pending.advance("apply")
            if is_unwritten:
                pending.awaits, pending.untouched = os.path.realpath(path), _hash(stored)
            store.save(pending)
        _write(
            path, content, (_add_preview if is_unwritten else _add_records)(content, chosen, repo)
        )


def attach_awaiting(repo: Repository, path: str) -> None:
    """Add in commit-msg, once the editor has closed, what `attach` held back."""
    with open_store(repo.git_dir) as store:
        awaiting = [each for each in store.captures if each.awaits == os.path.realpath(path)]
        if not awaiting or repo.is_replaying:
            return
        content, now = _read(path), staged_binding(repo)
        stored = clean_message(content, repo.config).text
        if not _says_nothing(stored):
            due = [
                each
                for each in awaiting
                if each.untouched != _hash(stored)
                and (each.origin == "endorsement" or each.binding == now)
            ]
            _write(path, content, _add_records(content, due, repo))
        for pending in awaiting:
            store.save(pending.advance("apply"))


def consume(repo: Repository) -> list[str]:
    """Settle the captures in post-commit, and return a line for each new suggestion."""
    with open_store(repo.git_dir) as store:
        reconcile(repo, store)
        remove_expired(store)
        unannounced = [e for e in store.captures if e.phase == "suggested" and not e.announced]
        for pending in unannounced:
            pending.announced = True
            resolve_target(repo, store, pending)
            store.save(pending)
    return [announce(pending) for pending in unannounced if pending.phase == "suggested"]


def attach_as_note(repo: Repository, commit: str) -> list[str]:
    """Write in a note what `attach` would have added to a commit that ran no hooks.

    Returns a line for each record.
    """
    from lorepipe.history.annotate import annotate

    declared = _list_ids(decode(read_commits(repo, [commit])[0].message))
    with open_store(repo.git_dir) as store:
        chosen = _choose(repo, store, committed_binding(repo, commit), declared, is_new=True)
        lacking = [each for each in chosen if declared.isdisjoint(each.record_ids)]
        if records := [draft.trailers for pending in lacking for draft in pending.drafts]:
            annotate(repo, {commit: records}, "Capture")
        for pending in lacking:
            pending.commit = commit
            store.save(pending.advance("note", "written as a note"))
    return [f"lorepipe: recorded {ref} in a note" for each in lacking for ref in each.record_ids]


def commit_with_records(repo: Repository, message: str) -> str | None:
    """Run `git commit` with the staged records added, whether or not our hooks are installed.

    Returns the new commit, or None if git refused, having said why on stderr.
    """
    import subprocess

    path = os.path.join(repo.git_dir, "COMMIT_EDITMSG")
    write_whole(path, _encode(f"{message}\n"), durable=False)
    if not repo.is_replaying:
        attach(repo, path)
    # With the user's own settings and terminal, which hooks and signing may need.
    command = ["git", "-C", repo.directory, "commit", "--quiet", "--file", path]
    return (
        None if subprocess.call(command, env=repo.environment, stdout=2) else read_ref(repo, "HEAD")
    )


def _list_ids(message: str) -> set[str]:
    return {block.ref for block in read_message(_without_surrogates(message))}


def _add_records(content: str, captures: Sequence[Pending], repo: Repository) -> str:
    """Return the message file with each record that it lacks, as a paragraph of its own."""
    stored = clean_message(content, repo.config)
    declared = _list_ids(stored.text)
    records = {Block(d.trailers).ref: d.trailers for each in captures for d in each.drafts}
    lacking = [
        format_block(trailers, width=MESSAGE_WIDTH)
        for ref, trailers in records.items()
        if ref not in declared
    ]
    if not lacking:
        return content
    blocks = _in_commit_encoding("\n".join(lacking), repo)
    start = _closing_trailers(stored)
    if start is None and _is_all_marked(content, stored, repo):
        return f"{content.rstrip()}\n\n{blocks}"
    if start is None:
        return insert_trailers(content, blocks, repo.config)
    # Sign-offs and co-authors count only in the last paragraph, so they stay in it.
    *earlier, last = blocks.split("\n\n")
    joined = insert_trailers(content, last, repo.config, joins_last=True)
    if _may_join(stored.text, clean_message(joined, repo.config).text, repo):
        return _insert_above(joined, stored.lines[start - 1], earlier)
    return _insert_above(content, stored.lines[start - 1], [*earlier, last])


def _add_preview(content: str, captures: Sequence[Pending], repo: Repository) -> str:
    """Return the message file with a comment that shows the records, if git will strip it."""
    mark = find_comment_mark(content, repo.config)
    lines = []
    for pending in captures:
        lines.append(f"To be attached, unless you run: commitlore pending drop {pending.short_id}")
        records = "".join(format_block(draft.trailers) for draft in pending.drafts)
        lines += [f"  {line}" for line in records.splitlines()]
    if not lines:
        return content
    comment = _in_commit_encoding("".join(f"{mark} {line}\n" for line in lines), repo)
    shown = insert_trailers(content, comment, repo.config)
    before, after = (clean_message(text, repo.config).text.strip() for text in (content, shown))
    return shown if before == after else content


def _is_all_marked(content: str, stored: StoredMessage, repo: Repository) -> bool:
    """Whether every line looks like a comment, as the subject of `-m "#12 Fix it"` does."""
    mark = find_comment_mark(content, repo.config)
    lines = [line for line in stored.text.split("\n") if line.strip()]
    return bool(lines) and all(line.startswith(mark) for line in lines)


def _closing_trailers(stored: StoredMessage) -> int | None:
    """Return the line on which the last paragraph starts, if git reads it as trailers."""
    found = paragraphs(readable_rows(stored.text), has_subject=True)
    return found[-1][0][0] if found and parse_paragraph(found[-1]) else None


def _may_join(before: str, after: str, repo: Repository) -> bool:
    """Whether joining the last paragraph kept the records apart and made no violation."""
    held, now = (read_message(_without_surrogates(text)) for text in (before, after))
    rules = read_rules(repo)
    faults = [
        sum(
            isinstance(each, Violation)
            for each in check_shape(_without_surrogates(text), rules).problems
        )
        for text in (before, after)
    ]
    return len(now) == len(held) + 1 and faults[1] <= faults[0]


def _insert_above(content: str, line: int, blocks: Sequence[str]) -> str:
    """Insert records above a line. There they are still read, since each declares its id."""
    lines = content.split("\n")
    ending = "\r" if lines[line - 1].endswith("\r") else ""
    added = [row + ending for block in blocks for row in (*block.rstrip("\n").split("\n"), "")]
    return "\n".join([*lines[: line - 1], *added, *lines[line - 1 :]])


def _in_commit_encoding(text: str, repo: Repository) -> str:
    try:
        raw = text.encode(repo.config.get("i18n.commitencoding") or "utf-8", "backslashreplace")
    except LookupError:
        return text
    return raw.decode(errors="surrogateescape")


def _without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()


def _choose(
    repo: Repository, store: PendingStore, now: Binding, declared: set[str], *, is_new: bool
) -> list[Pending]:
    """Choose the newest captures that the policy allows, and note why the others were left out."""
    policy = load_policy(repo)
    for pending in store.captures:
        if pending.is_displaced and is_same_change(repo, pending.binding, now):
            pending.advance("resume").announced = False
    staged = [each for each in store.captures if each.is_staged]
    # A retry's message may already hold a capture, which then keeps its place.
    staged.sort(key=lambda e: (declared.isdisjoint(e.record_ids), e.origin == "observation"))
    room = policy.max_records_per_commit
    chosen: list[Pending] = []
    for pending in staged:
        size = 0 if pending.accepted else len(pending.drafts)
        reason = _find_obstacle(repo, pending, now, policy, is_new=is_new)
        is_namesake = any(set(pending.record_ids) & set(each.record_ids) for each in chosen)
        if reason or is_namesake or size > room:
            pending.detail, pending.awaits = reason or "the commit had its share of records", None
            store.save(pending)
        else:
            room -= size
            if pending.origin != "endorsement":
                pending.binding = now
            chosen.append(pending)
    return chosen


def _find_obstacle(
    repo: Repository, pending: Pending, now: Binding, policy: Policy, *, is_new: bool
) -> str | None:
    if pending.has_expired:
        return "it expired"
    if not is_new and not pending.binding.files:
        return "the commit was an amend or a revert"
    if not _is_for(repo, pending, now):
        return describe_drift(pending, now, policy)
    if not pending.accepted and policy.identity != pending.policy:
        return "the policy changed"
    if pending.origin not in ("endorsement", "record"):
        return None
    from lorepipe.capture.suggestions import fault_in

    # These wait long enough to meet a branch that lacks what they refer to.
    if find_landing(repo, pending):
        return "it is already committed"
    return fault_in(repo, pending.drafts, repo.head)


def _says_nothing(stored: str) -> bool:
    lines = stored.split("\n")
    return all(not line.strip() or line.startswith("Signed-off-by: ") for line in lines)


def _hash(text: str) -> str:
    return sha256(_encode(text.strip())).hexdigest()


def _read(path: str) -> str:
    """Read a message file so that its bytes can be written back, whatever its encoding."""
    with open(path, "rb") as file:
        return file.read().decode(errors="surrogateescape")


def _write(path: str, before: str, after: str) -> None:
    if after != before:
        write_whole(path, _encode(after), durable=False)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _is_for(repo: Repository, pending: Pending, now: Binding) -> bool:
    """Whether the staged change is the one that a capture waits for."""
    bound = pending.binding
    if pending.origin == "endorsement" or is_same_change(repo, bound, now):
        return True
    # A pre-commit hook may have staged more, such as a lock file.
    has_hook = os.access(os.path.join(find_hooks_folder(repo), "pre-commit"), os.X_OK)
    if has_hook and holds_change(repo, bound, now):
        return True
    # Someone who wrote a record may go on working on its files.
    is_continued = pending.origin == "record" and not bound.files.keys().isdisjoint(now.files)
    return is_continued and not is_stashed(repo, bound)
