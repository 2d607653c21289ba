"""Telling a host's hook that the agent reads a file, as that host would."""

import os
from collections.abc import Sequence
from shlex import join

import msgspec

from lorepipe.git.repository import Repository
from lorepipe.hooks.ledger import forget
from lorepipe.hosts.events import Event
from lorepipe.setup.doctor import probe
from lorepipe.setup.doctor.host_commands import variables_of
from lorepipe.setup.doctor.probe import ProbeError, complaint
from lorepipe.setup.doctor.specimen import Specimen, made_up_specimen

_READS = {
    "claude-code": ("PreToolUse", "Read"),
    "codex": ("PreToolUse", "Bash"),
    "gemini": ("AfterTool", "read_file"),
    "cursor": ("postToolUse", "Read"),
}


class _Said(msgspec.Struct, rename="camel"):
    additional_context: str = ""


class _Reply(msgspec.Struct):
    specific: _Said = msgspec.field(default_factory=_Said, name="hookSpecificOutput")
    additional_context: str = ""


def try_read_hook(
    repo: Repository, host: str, command: Sequence[str], specimen: Specimen | None
) -> str:
    if specimen:
        _expect_records(repo, host, command, specimen)
        return f"answers a read of {specimen.path} with its records"
    with made_up_specimen() as made_up:
        _expect_records(repo, host, command, made_up)
    return "answers a read in a scratch repository, since no file here has records to show"


def _expect_records(repo: Repository, host: str, command: Sequence[str], asked: Specimen) -> None:
    conversation = f"cl-doctor-{os.urandom(8).hex()}"
    payload = _payload(host, conversation, asked)
    try:
        outcome = probe.run(command, repo.directory, variables_of(repo), payload)
    finally:
        folder = asked.repo.directory
        forget(asked.repo, Event(kind="compaction", name="", cwd=folder, conversation=conversation))
    if outcome.status:
        raise ProbeError(f"exits with {outcome.status}{complaint(outcome.stderr)}")
    try:
        reply = msgspec.json.decode(outcome.stdout or b"{}", type=_Reply)
    except msgspec.DecodeError:
        raise ProbeError("prints something other than a hook's JSON") from None
    context = reply.additional_context if host == "cursor" else reply.specific.additional_context
    if not asked.is_in(context):
        cause = complaint(outcome.stderr)
        raise ProbeError(f"answers a read of {asked.path} without its records{cause}")


def _payload(host: str, conversation: str, asked: Specimen) -> bytes:
    event, tool = _READS[host]
    path = os.path.join(asked.repo.directory, asked.path)
    fields = {
        "conversation_id" if host == "cursor" else "session_id": conversation,
        "hook_event_name": event,
        "cwd": asked.repo.directory,
        "tool_name": tool,
        "tool_input": {"command": join(["cat", path])} if tool == "Bash" else {"file_path": path},
    }
    return msgspec.json.encode(fields)
