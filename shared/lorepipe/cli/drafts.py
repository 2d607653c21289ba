"""Reading the drafts that a user gives a tool, in a file or on stdin."""

import os

from lorepipe.capture import drafts
from lorepipe.capture.drafts import is_stream, read_drafts, screen_rejection
from lorepipe.cli.input import read_stream, read_text
from lorepipe.cli.tool import Output
from lorepipe.errors import MIB, Limit, LorepipeError
from lorepipe.wire import Draft, Rejection

_DRAFTS_LIMIT = Limit("drafts", 64 * MIB)


def load_drafts(name: str, out: Output) -> list[Draft | Rejection]:
    """Read the drafts in a file. Any that has the wrong shape comes back as a rejection."""
    return parse_draft_input(read_draft_text(name), out)


def read_draft_text(name: str) -> str:
    """Read a file of drafts, and refuse an empty file or a terminal."""
    if name == "-" and os.isatty(0):
        raise LorepipeError("pipe a draft in, or name its file with --draft")
    text = read_text(name, _DRAFTS_LIMIT)
    if name != "-" and not text.strip():
        raise LorepipeError(f'{name} is empty; a draft of no records is {{"records": []}}')
    return text


def parse_draft_input(text: str, out: Output) -> list[Draft | Rejection]:
    """Parse JSON drafts or a stream, whose gaps, errors and exit status pass on to `out`."""
    if text.startswith(("draft\n", "draft for ", "rejected [")):
        raise LorepipeError("the drafts came as text; give --json to the command that prints them")
    if not is_stream(text):
        return read_drafts(text)
    return [
        drafts.check(line) if isinstance(line, Draft) else screen_rejection(line)
        for line in read_stream([text.encode()], out)
        if isinstance(line, Draft | Rejection)
    ]
