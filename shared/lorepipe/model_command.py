"""Runs a command of the user's, such as a model's client, and reads its answer."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, TypeVar

import anyio
import msgspec

from lorepipe.errors import LINE_LIMIT, LorepipeError
from lorepipe.files import kill_group
from lorepipe.text import decode, decode_document

Answer = TypeVar("Answer")

NESTED = "LOREPIPE_NESTED"
"""Set for the command. If it is an agent with our hooks, they must not answer or observe it."""

_JSON_START = r'\{(?=\s*+["}])|\[(?=\s*+[\]\["{])'
_MOST_FALSE_STARTS = 64  # Each may cost a pass over the whole answer.
_STDERR_TAIL = 2000


class CommandError(LorepipeError):
    """The command failed, took too long or answered nonsense."""


def ask(command: str, question: bytes, *, timeout: float) -> str:
    """Run a shell command with `question` as its stdin, and return its stdout."""
    return anyio.run(partial(ask_async, command, question, timeout=timeout))


async def ask_async(command: str, question: bytes, *, timeout: float) -> str:
    """Do as `ask`, in a task. Cancelling the task kills the command."""
    # Files, since a command need not read its input, nor keep its complaints short.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
        stdin.write(question)
        stdin.seek(0)
        try:
            status, answer = await _run(command, stdin, stderr, timeout)
        except TimeoutError:
            raise CommandError(f"gave no answer within {timeout:g} seconds") from None
        if status:
            stderr.seek(max(stderr.seek(0, os.SEEK_END) - _STDERR_TAIL, 0))
            complaint = decode(stderr.read()).strip().rpartition("\n")[2][:200]
            raise CommandError(f"exited with {status}" + (f" ({complaint})" if complaint else ""))
    if len(answer) > LINE_LIMIT.size:
        raise CommandError(f"answered at more than {LINE_LIMIT}")
    return decode_document(answer)


def find_json(answer: str, kind: type[Answer]) -> Answer:
    """Find the first value of this type in an answer, which may have fences and remarks."""
    for value in find_json_values(answer):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(value, kind)
    raise CommandError("did not answer with the JSON that it was asked for")


def find_json_values(text: str) -> Iterator[object]:
    """Yield the JSON objects and arrays in a text, in order."""
    end = failures = 0
    for start in re.finditer(_JSON_START, text):
        if start.start() < end:
            continue
        try:
            value, end = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            failures += 1
            if failures > _MOST_FALSE_STARTS:
                raise CommandError("answered with too much broken JSON to search") from None
        else:
            yield value


async def _run(
    command: str, stdin: IO[bytes], stderr: IO[bytes], timeout: float
) -> tuple[int, bytes]:
    process = await anyio.open_process(
        command,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | {NESTED: "1"},
        start_new_session=True,
    )
    answer = bytearray()
    async with process:
        try:
            with anyio.fail_after(timeout):
                assert process.stdout is not None
                async for chunk in process.stdout:
                    answer += chunk
                    if len(answer) > LINE_LIMIT.size:
                        return 0, bytes(answer)
                return await process.wait(), bytes(answer)
        finally:
            # Killing the shell alone would leave the model running.
            kill_group(process.pid)
