"""The section of AGENTS.md that teaches the protocol to an agent without hooks."""

from collections.abc import Iterator
from importlib.resources import files

from lorepipe.git.repository import Repository
from lorepipe.setup.choices import Choices, Proposal, edit_or_problem
from lorepipe.setup.sections import Section
from lorepipe.setup.shared_file import SharedFile

_NAME = "AGENTS.md"
_SECTION = Section("<!-- commitlore:begin -->", "<!-- commitlore:end -->")


def install(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    if choices.agents_md:
        text = files("lorepipe.setup").joinpath("agents_section.md").read_text("utf-8")
        file, detail = SharedFile(repo, _NAME, _SECTION.cut), "tell agents about the records"
        yield edit_or_problem(_NAME, lambda: file.change(lambda c: _SECTION.put(c, text), detail))


def remove(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    file = SharedFile(repo, _NAME, _SECTION.cut)
    yield edit_or_problem(_NAME, lambda: file.restore("take out our section"))
