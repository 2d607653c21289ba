"""Finds the packages and images that a line brings in, and the names that people call them."""

import re
import sys
from collections.abc import Iterator

from lorepipe.english.lexicon import EVERYDAY
from lorepipe.english.terms import stem

_JSON_PAIR = r'"([@\w][\w./-]*+)"\s*+:\s*+"(?:[\^~<>=v ]*+[\d*]|latest|next|npm:|git|workspace:)'
_REQUIREMENT = r"([A-Za-z][\w.-]*+)\s*+(?:\[[\w, -]*+\]\s*+)?"
_TOML_PAIR = (
    r"""^["']?([\w-]++)["']?(?:\.workspace\b|\s*+=\s*+(?:["'][\^~<>= ]*+[\d*]"""
    r"|\{\s*+(?:version|git|workspace|extras|features|default-features)\b))"
    r"|^\[[\w.-]{0,40}dependencies\.([\w-]++)\]"
)
_QUOTED_REQUIREMENT = rf"""["']{_REQUIREMENT}(?:[<>=~!]=|[<>@;(])|^["']{_REQUIREMENT}["'],?$"""
_IMAGE = r"""^(?:FROM\s++(?:--\S++\s++)?|(?:-\s++)?(?:image|uses):\s*+["']?)(\w[\w./-]*+)"""
# Compiled on first use: most changes touch no manifest.
_MANIFESTS = {
    r"(?:package|composer)\.json": _JSON_PAIR,
    r"(?:[\w-]*-)?requirements[\w./-]{0,64}\.(?:txt|in)": rf"^{_REQUIREMENT}(?:[<>=~!@;#]|$)",
    r"setup\.cfg": rf"^{_REQUIREMENT}(?:[<>=~!]=|[<>;]|$)",
    r"pyproject\.toml": f"{_TOML_PAIR}|{_QUOTED_REQUIREMENT}",
    r"setup\.py": _QUOTED_REQUIREMENT,
    r"Cargo\.toml|Pipfile": _TOML_PAIR,
    r"go\.mod": r"^(?:require\s++)?([\w./-]++)\s++v\d\S*+$",
    r"Gemfile|Podfile|[\w-]+\.gemspec": r"""(?:^gem|^pod|_dependency)[ (]++["']([\w/-]++)""",
    r"pom\.xml": r"<artifactId>([\w.-]++)<",
    r"build\.gradle(?:\.kts)?|libs\.versions\.toml": r"""["'][\w.-]++:([\w.-]++)[:"']""",
    r"[\w.-]+\.(?:[cf]sproj|props)": r'<Package(?:Reference|Version) Include="([\w.-]++)',
    r"mix\.exs": r"\{:(\w++),",
    r"pubspec\.yaml": r"""^(\w++):\s*+["']?(?:[\^>]|\d|any$)""",
    r"Package\.swift": r'url:\s*+"https://([\w./-]++)',
    r"CMakeLists\.txt": r"find_package\(\s*+([\w-]++)",
    r"(?:[\w-]+\.)?(?:Docker|Container)file[\w.-]*|[\w.-]+\.ya?ml": _IMAGE,
}
_ANY_MANIFEST = re.compile("(?:^|/)(?:" + "|".join(f"({name})" for name in _MANIFESTS) + ")$")
_LIST = r"\b(?:dependencies|requires|install_requires|dev)\s*+=\s*+\["
_NO_PACKAGE = frozenset({"version", "node", "npm", "php", "python", "edition", "resolver", "sdk"})
_IMPORT = re.compile(
    r"""(?:\b(?:require|import|from)(?:\ |\(\ ?)|\#include\ )["'<]([^"'>\s]++)
    | ^from\ (\w++)[\w.]*+\ import\b
    | ^(?:(?:pub\ )?use|extern\ crate)\ (\w++)
    | ^(?:import|using)\ (?:static\ )?(\w[\w.]*+)(?:;|\*;|$|\ as\ |,\ [\w.]++$)
    | ^(?:import\ )?(?:\w++\ )?"([\w-]++\.[\w.-]++/[\w./-]++)"$  # Go.""",
    re.VERBOSE,
)
_OWN_OR_STANDARD = r"""(?x)[./~#$]|@/|node:|(?:std|core|alloc|crate|self|super|javax?|kotlin
    |System|assert|buffer|child_process|cluster|crypto|events|fs|https?|net|os|path|readline
    |stream|url|util|zlib|worker_threads)(?:$|[./])"""
_PREFIXES = ("python", "node", "lib", "aio", "io", "py", "go")
_SUFFIXES = ("client", "lib", "sdk", "js", "py", "rs", "db", "ql")
# In a package's name, a language says what the package is for, and not what it is.
_LANGUAGES = ("ts", "typescript", "javascript", "rust", "ruby", "java", "kotlin", "php", "swift")
_PACKAGING = frozenset(
    {*_PREFIXES, *_SUFFIXES, *_LANGUAGES, "types", "core", "com", "org", "github"}
)
_SHORTEST_NAME = 3
_LONGEST_LINE = 1000


def is_manifest(path: str) -> bool:
    """Whether a file may declare dependencies or container images."""
    return bool(_ANY_MANIFEST.search(path))


def find_declared(path: str, line: str) -> list[str]:
    """Find the packages that a line of a manifest asks for."""
    if len(line) > _LONGEST_LINE:  # A whole manifest on one line.
        pieces = re.finditer(rf"[^,]{{1,{_LONGEST_LINE}}}", line)
        return [name for piece in pieces for name in find_declared(path, piece[0])]
    line = line.strip()
    if not (kind := _ANY_MANIFEST.search(path)) or line.startswith(("#", "//", "<!--")):
        return []
    pattern = list(_MANIFESTS.values())[(kind.lastindex or 1) - 1]
    line = line.partition(" #")[0].rstrip()
    names = ["".join(found.groups("")) for found in re.finditer(pattern, line)]
    if re.search(_LIST, line):
        names += re.findall(rf"""["']{_REQUIREMENT}["']""", line)
    return [name for name in names if name not in _NO_PACKAGE and not name.endswith("-version")]


def find_imported(path: str, code: str) -> str | None:
    """Find the package that a line imports, unless it is relative or in the language's core."""
    if not (found := _IMPORT.search(code)):
        return None
    name = "".join(found.groups(""))
    if path.endswith((".py", ".pyi")):
        name = name.partition(".")[0]
        return None if is_standard(path, name) and stem(name) in EVERYDAY else name
    if re.match(_OWN_OR_STANDARD, name):
        return None
    first, *rest = name.split("/")
    return "/".join([first, *rest[: 2 if "." in first else first.startswith("@")]])


def is_standard(path: str, package: str) -> bool:
    """Whether a Python file's import is of the standard library."""
    return path.endswith((".py", ".pyi")) and package in sys.stdlib_module_names


def list_aliases(package: str) -> dict[str, bool]:
    """Map each lower-case name that a package may go by to whether it is the whole name."""
    pieces = re.findall(r"[a-z0-9]++", re.sub(r"^[\w-]++\.[\w.]++/", "", package.lower()))
    core = [piece for piece in pieces if piece not in _PACKAGING] or pieces
    names = {name: len(set(core)) == 1 for piece in core for name in _bare(piece)}
    names |= dict.fromkeys(("".join(core), "".join(pieces)), True)
    names.setdefault("".join(word[0] for piece in core for word in _split(piece)), False)
    return {name: is_whole for name, is_whole in names.items() if len(name) > 1}


def _bare(piece: str) -> Iterator[str]:
    yield piece
    shorter = (
        *map(piece.removeprefix, _PREFIXES),
        *map(piece.removesuffix, _SUFFIXES),
        piece.rstrip("0123456789"),
    )
    yield from (name for name in shorter if len(name) >= _SHORTEST_NAME)


def _split(piece: str) -> list[str]:
    """Split a name such as `filestreamreader` into everyday words, if it holds nothing else."""
    found, rest = [], piece
    while rest:
        sizes = range(min(len(rest), 12), _SHORTEST_NAME - 1, -1)
        if not (size := next((n for n in sizes if stem(rest[:n]) in EVERYDAY), 0)):
            return [piece]
        found.append(rest[:size])
        rest = rest[size:]
    return found
