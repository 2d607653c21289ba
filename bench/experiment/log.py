"""The log: one line of JSON for every run, whatever became of it."""

from typing import Literal

import msgspec

from lorepipe.errors import LorepipeError
from lorepipe.files import read_if_present, write_whole
from lorepipe.text import decode_document

Ending = Literal["completed", "truncated", "timeout", "failed"]


class Run(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    model: str
    task: str
    arm: Literal["off", "on", "noise", "capture"]
    seed: int
    started: str
    seconds: float
    ended: Ending
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    prompt: str
    answer: str = ""
    edits: dict[str, str] = {}
    accepted: int | None = None
    """In a capture, how many of the drafted records passed verification."""
    rejections: list[str] = []

    @property
    def key(self):
        return self.task, self.arm, self.seed


def read_log(path):
    runs = {}
    for number, line in enumerate(decode_document(read_if_present(path) or b"").split("\n"), 1):
        if not line.strip():
            continue
        try:
            run = msgspec.json.decode(line, type=Run)
        except msgspec.DecodeError as error:
            raise LorepipeError(f"line {number} of {path} is not a run: {error}") from None
        if runs.setdefault(run.key, run) is not run:
            raise LorepipeError(f"line {number} of {path} repeats a run; remove one of the two")
    if len({run.model for run in runs.values()}) > 1:
        raise LorepipeError(f"{path} mixes models; keep a log for each")
    return list(runs.values())


def write_log(path, runs):
    write_whole(str(path), msgspec.json.Encoder().encode_lines(runs))
