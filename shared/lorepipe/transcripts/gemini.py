"""Read Gemini CLI's chats: a log in which later rows rewrite earlier ones, or one object."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing

from lorepipe.transcripts.source import Extent, MessageList, Row, Rows
from lorepipe.transcripts.turns import (
    Turn,
    as_dict,
    as_list,
    make_action,
    make_result,
    split_prompt,
    strings_in,
    text_of,
)

_MESSAGE_TYPES = ("user", "gemini", "info", "warning", "error")
_HOST_OPENINGS = ("System: ", "I ran the following shell command:", "This is the Gemini CLI.")
_REFERENCED_FILES = "--- Content from referenced files ---"
_SET = re.compile(rb'\s*+\{\s*+"\$set"')
_UNFINISHED = ("Command was cancelled", "Command was automatically", "Command moved to background")
_FAILURE = re.compile(r"(?m)^(?:Exit Code|Signal): (?!0$)(?!\(none\)$)|^Exit Code: \(none\)$")


def recognises(row: Row) -> bool:
    """Whether a row is in this format."""
    match row:
        case {"projectHash": _} | {"$set": _} | {"$rewindTo": _} | {"type": "gemini"}:
            return True
        case {"type": "user", "content": _}:
            return "message" not in row
    return False


def read(rows: Rows) -> Iterator[Turn]:
    """Yield a chat's turns."""
    header = next(iter(Rows(rows.source)), (1, {}))[1]
    for span in _locate_messages(rows):
        message = rows.decode(span)
        if message.get("type") not in _MESSAGE_TYPES:
            rows.skip(span.line, message)
        for turn in read_message(span.line, message):
            is_brief = turn.speaker == "person" and header.get("kind") == "subagent"
            yield make_action(turn.line, turn.text) if is_brief else turn


def read_message(line: int, message: Row) -> Iterator[Turn]:
    """Yield the turns of one message."""
    if message.get("type") == "user":
        yield from _prompt(line, message)
    elif message.get("type") == "gemini":
        for thought in map(as_dict, as_list(message.get("thoughts"))):
            text = text_of(thought.get("description") or thought.get("subject"))
            yield Turn(speaker="agent", kind="thinking", text=text, line=line)
        parts = as_list(message.get("content"))
        thinking = text_of([part for part in parts if as_dict(part).get("thought")])
        speech = text_of([part for part in parts if not as_dict(part).get("thought")])
        yield Turn(speaker="agent", kind="thinking", text=thinking, line=line)
        yield Turn(speaker="agent", text=speech, line=line)
        for call in map(as_dict, as_list(message.get("toolCalls"))):
            yield from _call(line, call)


def _locate_messages(rows: Rows) -> Iterator[Extent]:
    """Yield where each message was last written, in order, without those that were rewound."""
    # A database with no name spills to disk, so a million messages take no more memory than ten.
    with closing(sqlite3.connect("")) as places:
        places.execute("CREATE TABLE message (id UNIQUE, line, start, end)")

        def keep(span: Extent, row: Row) -> None:
            if "type" in row:
                places.execute(
                    "INSERT INTO message VALUES (?1, ?2, ?3, ?4)"
                    " ON CONFLICT (id) DO UPDATE SET line = ?2, start = ?3, end = ?4",
                    (str(row["id"]) if row.get("id") else None, *span),
                )

        for span in rows.lines():
            if replacement := _replacement(rows, span):
                places.execute("DELETE FROM message")
                for message in replacement:
                    keep(message, rows.decode(message))
            elif "$rewindTo" in (row := rows.decode(span)):
                places.execute(
                    "DELETE FROM message WHERE rowid >= (SELECT rowid FROM message WHERE id = ?)",
                    (str(row["$rewindTo"]),),
                )
            elif "type" in row:
                keep(span, row)
            elif not row.keys() & {"$set", "$patch"}:
                # A `$patch` restates messages, or drops compacted ones that were still said.
                rows.skip(span.line, row)
        in_order = places.execute("SELECT line, start, end FROM message ORDER BY rowid")
        yield from map(Extent._make, in_order)


def _replacement(rows: Rows, span: Extent) -> MessageList | None:
    """Return the messages that a `$set` row puts in place of all others, unless it is torn."""
    if not _SET.match(rows.source.read(span.start, span.start + 32)):
        return None
    trial = MessageList(rows.source, span, depth=2)
    if not trial.is_found:
        return None
    for _ in trial:
        pass
    return MessageList(rows.source, span, depth=2) if trial.is_whole else None


def _prompt(line: int, message: Row) -> Iterator[Turn]:
    content = message.get("content")
    text, shown = text_of(content), text_of(message.get("displayContent"))
    if not shown and text.rstrip().endswith("</state_snapshot>"):
        yield Turn(speaker="agent", kind="summary", text=text, line=line)
        return
    words, _, added = (shown, "", text) if shown else text.partition(_REFERENCED_FILES)
    yield from split_prompt(line, words, _HOST_OPENINGS)
    yield make_result(line, "" if added == words else added)
    yield make_result(line, _responses(content))


def _call(line: int, call: Row) -> Iterator[Turn]:
    tool, given = call.get("name"), as_dict(call.get("args"))
    command = given.get("command") if tool == "run_shell_command" else None
    path = given.get("file_path") if tool in ("write_file", "replace") else None
    yield (turn := make_action(line, given, command=command, path=path))
    text = _responses(call.get("result")) or text_of(call.get("result"))
    succeeded = None
    # The status is the tool's: a shell that ran a failing command is still a `success`.
    if call.get("status") in ("error", "cancelled") or (command and _FAILURE.search(text)):
        succeeded = False
    elif call.get("status") == "success":
        succeeded = None if given.get("is_background") or text.startswith(_UNFINISHED) else True
    yield make_result(line, text or text_of(call.get("resultDisplay")), turn.command, succeeded)


def _responses(parts: object) -> str:
    responses = (as_dict(as_dict(part).get("functionResponse")) for part in as_list(parts))
    return strings_in([response.get("response") for response in responses])
