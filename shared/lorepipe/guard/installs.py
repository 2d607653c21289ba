"""Finds the packages that a shell command installs. A hook asks this of every command."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from lorepipe.shell import Command, commands_run_by


class Install(NamedTuple):
    """A package that is being installed, and the line that would declare it in a manifest."""

    name: str
    manifest: str
    line: str


class _Ecosystem(NamedTuple):
    manifest: str
    line: str
    """A manifest's line, with `{}` for the name."""
    argument: str
    """A pattern for an argument that names a package, as against a file or a URL."""
    valued_options: str
    """The options that take the next argument as their value."""


_PYTHON = _Ecosystem(
    "requirements.txt",
    "{}",
    r"^(?!.*\.(?:whl|gz|zip)$)([A-Za-z][\w.-]*+)\s*+(?:[\[<>=~!@;].*)?",
    "-r --requirement --requirements -c --constraint --constraints -e -i --index --index-url"
    " --extra-index-url --default-index -f --find-links -t --target --prefix --root --src -p"
    " --python --platform --python-version --only-binary --no-binary --upgrade-strategy --proxy"
    " --cache-dir --trusted-host --group -G --optional --extra --package --project --directory"
    " --script --tag --branch --rev --marker --source --progress-bar --root-user-action",
)
_NPM = _Ecosystem(
    "package.json",
    '"{}": "*",',
    r"^(?!.*\.tgz$)(?:[\w.-]++@npm:)?((?:@[\w.-]++/)?\w[\w.-]*+)(?:@.*)?",
    "--prefix --registry --tag --workspace --filter -F --dir -C --cwd --omit --include --cache"
    " --loglevel",
)
_CARGO = _Ecosystem(
    "Cargo.toml",
    '{} = "*"',
    r"(\w[\w-]*+)(?:@.*)?",
    "-F --features --rename -p --package --manifest-path --path --git --branch --tag --rev"
    " --registry --target --version --vers --root --bin --profile",
)
# On the large forges a module is the first three parts of a package's path.
_GO = _Ecosystem(
    "go.mod",
    "require {} v0.0.0",
    r"^(?!.*@none$)((?:github\.com|bitbucket\.org|golang\.org)(?:/[\w.-]++){2}(?:/v\d++\b)?"
    r"|[\w-]++\.[\w.-]++(?:/\w[\w.-]*+)++)[\w./-]*+(?:@.*)?",
    "-C -tags -ldflags -modfile",
)
_RUBY = _Ecosystem(
    "Gemfile",
    'gem "{}"',
    r"([A-Za-z][\w.-]*+)(?::.*)?",
    "-v --version -g --group -s --source -r --require --path --git --github --branch --ref",
)
_INSTALLERS = {
    "pip": (_PYTHON, "install"),
    "uv": (_PYTHON, "add, pip install, tool install"),
    "pipx": (_PYTHON, "install"),
    "poetry": (_PYTHON, "add"),
    "npm": (_NPM._replace(valued_options=f"{_NPM.valued_options} -w"), "install, i, add"),
    "pnpm": (_NPM, "add, install, i"),
    "yarn": (_NPM, "add, global add, workspace * add"),
    "bun": (_NPM, "add, install, i"),
    "cargo": (_CARGO, "add, install"),
    "go": (_GO, "get, install"),
    "bundle": (_RUBY, "add"),
    "gem": (_RUBY, "install"),
}


def find_installs(script: str) -> list[Install]:
    """Find the packages that a script installs by name."""
    return list(dict.fromkeys(each for run in commands_run_by(script) for each in _read(run)))


def _read(command: Command) -> Iterator[Install]:
    program, arguments = (
        command.program.removesuffix(".exe").rstrip("0123456789."),
        command.arguments,
    )
    if program in ("python", "py") and "-m" in arguments[:-1]:
        program, *arguments = arguments[arguments.index("-m") + 1 :]
    if program not in _INSTALLERS:
        return
    ecosystem, verbs = _INSTALLERS[program]
    operands = _drop_options(arguments, ecosystem.valued_options.split())
    named = []
    if program == "uv":
        extras = (value for option, value in pairwise(arguments) if option == "--with")
        named += [name for value in extras for name in value.split(",")]
    for verb in map(str.split, verbs.split(", ")):
        if all(wanted in (word, "*") for wanted, word in zip(verb, operands, strict=False)):
            named += operands[len(verb) :]
    for operand in named:
        if found := re.fullmatch(ecosystem.argument, operand):
            yield Install(found[1], ecosystem.manifest, ecosystem.line.format(found[1]))


def _drop_options(arguments: list[str], valued: list[str]) -> list[str]:
    pairs = pairwise(["", *arguments])
    return [word for before, word in pairs if before not in valued and word[:1] not in "-+"]
