"""Where records go in a message, so that git and every reader find them and what was there."""

from collections.abc import Sequence

from lorepipe.capture.pending.store import Pending
from lorepipe.git.message_file import Stored, comment_mark, insert_trailers, stored_message
from lorepipe.git.repository import Repository
from lorepipe.history.review import rules_of
from lorepipe.protocol.block import Block
from lorepipe.protocol.canonical import MESSAGE_WIDTH, format_block
from lorepipe.protocol.grammar import paragraphs, parse_paragraph, readable_rows
from lorepipe.protocol.messages import read_message
from lorepipe.protocol.validation import check_shape
from lorepipe.wire import Violation


def declared_ids(message: str) -> set[str]:
    return {block.ref for block in read_message(_legible(message))}


def with_records(content: str, captures: Sequence[Pending], repo: Repository) -> str:
    """The message file with each record that it lacks, a paragraph each."""
    stored = stored_message(content, repo.config)
    declared = declared_ids(stored.text)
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
    if _may_join(stored.text, stored_message(joined, repo.config).text, repo):
        return _above(joined, stored.lines[start - 1], earlier)
    return _above(content, stored.lines[start - 1], [*earlier, last])


def with_preview(content: str, captures: Sequence[Pending], repo: Repository) -> str:
    """The message file with a comment that shows the records, if git will strip it."""
    mark = comment_mark(content, repo.config)
    lines = []
    for pending in captures:
        lines.append(f"To be attached, unless you run: commitlore pending drop {pending.short_id}")
        records = "".join(format_block(draft.trailers) for draft in pending.drafts)
        lines += [f"  {line}" for line in records.splitlines()]
    if not lines:
        return content
    comment = _in_commit_encoding("".join(f"{mark} {line}\n" for line in lines), repo)
    shown = insert_trailers(content, comment, repo.config)
    before, after = (stored_message(text, repo.config).text.strip() for text in (content, shown))
    return shown if before == after else content


def _is_all_marked(content: str, stored: Stored, repo: Repository) -> bool:
    """`-m "#12 Fix it"` is a subject, though it looks like a comment."""
    mark = comment_mark(content, repo.config)
    lines = [line for line in stored.text.split("\n") if line.strip()]
    return bool(lines) and all(line.startswith(mark) for line in lines)


def _closing_trailers(stored: Stored) -> int | None:
    """The line on which the last paragraph starts, if git reads it as trailers."""
    found = paragraphs(readable_rows(stored.text), has_subject=True)
    return found[-1][0][0] if found and parse_paragraph(found[-1]) else None


def _may_join(before: str, after: str, repo: Repository) -> bool:
    """Not if two records would become one, or a line such as `Tested: by hand` a violation."""
    held, now = (read_message(_legible(text)) for text in (before, after))
    rules = rules_of(repo)
    faults = [
        sum(isinstance(each, Violation) for each in check_shape(_legible(text), rules).problems)
        for text in (before, after)
    ]
    return len(now) == len(held) + 1 and faults[1] <= faults[0]


def _above(content: str, line: int, blocks: Sequence[str]) -> str:
    """An earlier paragraph is a record too, since each of ours declares its id."""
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


def _legible(text: str) -> str:
    return text.encode(errors="replace").decode()
