"""The manual's examples work, its links lead somewhere, and what it names exists."""

import re
import tomllib
from pathlib import Path

import pytest

from lorepipe.cli.completion import walk_commands
from lorepipe_tools.completion import programs
from testing.examples import examples, run_page
from testing.shop import open_shop

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in sorted((ROOT / "docs").glob("**/*.md"))}
FOLDERS = (".", "bench", "bench/experiment", "conformance", "integrations")
OTHER_PAGES = [*(ROOT / folder / "README.md" for folder in FOLDERS), ROOT / "bench/figures.md"]
FOR_USERS = {name: page.read_text() for name, page in PAGES.items() if name != "contributing"}
COMMANDS = dict(walk_commands(programs()))
GIT_FLAGS = """--abbrev-commit --allow-empty --amend --apply --date --decorate --file --graph
--local --mirror --mixed --name-only --name-status --no-commit --no-divider --no-expand-tabs
--no-verify --notes --numstat --parents --parse --prune --quiet --quit --raw --rebase --ref
--reset-author --show-signature --skip --soft --squash --stat --stdout --verbose --word-diff
--add --git-common-dir --trailer"""
FENCE = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
CALL = re.compile(r"(?<![\w=/])(?:cl-[a-z-]++(?= |$)|commitlore [a-z])[^|&#`]*")


def flags_of(command):
    return {name for flag in COMMANDS[command].flags for name in flag.names}


def code_in(text):
    """Each code span, and each line of a code block."""
    lines = [line for block in FENCE.findall(text) for line in block.splitlines()]
    return lines + re.findall(r"`([^`]+)`", FENCE.sub("", text))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


def first_cells(page, heading):
    """The code in the first column of the tables under a heading."""
    section = PAGES[page].read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([^`]+)`", cell)}


def config_keys(text):
    found = re.findall(r"(?<![\w/.-])commitlore\.([A-Za-z]+)", text)
    return {key.lower() for key in found} - {"bash", "zsh", "fish"}  # Completion's files.


@pytest.mark.parametrize("name", [n for n, page in PAGES.items() if [*examples(page.read_text())]])
def test_the_examples_do_what_the_page_says(name, tmp_path):
    run_page(PAGES[name], open_shop(tmp_path).path)


def test_every_link_leads_somewhere():
    broken = []
    for page in [*PAGES.values(), *OTHER_PAGES]:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchors(target).count(anchor) != 1):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_the_index_leads_to_every_page():
    listed = {link.partition("#")[0] for link in links(PAGES["README"])}
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in PAGES.values()}
    assert pages - listed == {"README.md"}


@pytest.mark.parametrize(
    ("pages", "most"), [("README.md", 900), ("docs/guide.md", 6000), ("docs/reference/*", 16000)]
)
def test_the_manual_stays_short(pages, most):
    assert 0 < sum(len(page.read_text().split()) for page in ROOT.glob(pages)) <= most


def test_every_flag_that_is_named_exists():
    known = {flag for command in COMMANDS for flag in flags_of(command)} | set(GIT_FLAGS.split())
    unknown = []
    for name, text in FOR_USERS.items():
        for code in code_in(text):
            ours = re.sub(r"'[^']*\b(?:claude|codex|gemini) [^']*'", "", code)
            unknown += [f"{name}: {flag}" for flag in FLAG.findall(ours) if flag not in known]
            for call in CALL.findall(code):
                unknown += [f"{name}: {call}"] * is_mistyped(call)
    assert unknown == []


def is_mistyped(call):
    command, *words = call.split()
    if command not in COMMANDS:
        return True
    while words and f"{command} {words[0]}" in COMMANDS:
        command += f" {words.pop(0)}"
    return command == "commitlore" or not set(FLAG.findall(call)) <= flags_of(command)


def test_the_settings_are_those_that_the_code_reads():
    sources = [*ROOT.glob("shared/lorepipe/**/*.py"), *ROOT.glob("tools/lorepipe_tools/*.py")]
    read = config_keys("\n".join(source.read_text() for source in sources))
    assert config_keys(" ".join(first_cells("settings", "Git config"))) == read
    named = config_keys("\n".join(FOR_USERS.values()))
    assert named - read == {"bin"}  # CommitLore's, which the page on moving says is not used.


def test_every_package_and_check_is_described():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    assert first_cells("architecture", "Layers") == set(re.findall(r"\w+", " ".join(layers)))
    sessions = re.findall(r"^def ([a-z]\w*)\(session", (ROOT / "noxfile.py").read_text(), re.M)
    assert first_cells("contributing", "Checks") == set(sessions)
