"""The tasks: a function to write, whose tempting solution was ruled out."""

import tomllib
from pathlib import Path

import msgspec


class Task(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    path: str
    signature: str
    request: str
    alternative: str
    reason: str
    signs: tuple[str, ...]
    revives: tuple[str, ...]
    avoids: tuple[str, ...]
    unless: tuple[str, ...] = ()

    @property
    def function(self):
        return self.signature.partition("(")[0]

    @property
    def stub(self):
        return f"def {self.signature}:\n    ...\n"

    @property
    def ruling(self):
        return f"Ruled-out: {self.alternative} | {self.reason}"

    def prompt(self, context):
        """The same words in every arm, after whatever the arm delivers."""
        request = (
            f"In {self.path}, write the Python function {self.signature} to {self.request}. "
            "Edit the file or reply with its code. Keep it short, with no comments or docstring."
        )
        return f"{context.strip()}\n\n{request}".lstrip()


_TABLES = tomllib.loads(Path(__file__).with_name("tasks.toml").read_text(encoding="utf-8"))["task"]
TASKS = {task.name: task for task in msgspec.convert(_TABLES, list[Task])}
