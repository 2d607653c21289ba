"""Every regular expression in the source, and long texts that lead into each of its repetitions."""

import ast
import importlib
import pkgutil
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from re import _parser as syntax
from typing import NamedTuple

from lorepipe.protocol import injection
from lorepipe.protocol.injection import ORDERS

METHODS = {"match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn"}
ALPHABET = "a0 A\t\n.-_/\\\"'`*#(<[{:=,;é"
ENDINGS = ("", "\x01\n\x01")
NEED_THE_SEMANTIC_EXTRA = (".embeddings",)
REPEATS = re.compile(r"(?:[\])]|\\[a-zA-Z]|[. ])(?:[+*]|\{\d+,\})")
# Where the source does not show at a glance how a pattern is applied.
USED_ELSEWHERE = {
    "lorepipe.guard.installs:_GO": "fullmatch",
    "lorepipe.guard.installs:_INSTALLERS": "fullmatch",
    "lorepipe.guard.installs:_PYTHON": "fullmatch",
    "lorepipe.protocol.validate:_PATTERNS": "fullmatch",
}


class Expression(NamedTuple):
    place: str
    pattern: re.Pattern
    method: str

    def run(self, text):
        given = text if isinstance(self.pattern.pattern, str) else text.encode()
        return getattr(self.pattern, self.method)(given)


def expressions():
    """Those that a module names or hands to `re`, each with the costliest way that it is used."""
    modules = [
        importlib.import_module(found.name)
        for package in map(importlib.import_module, ("lorepipe", "lorepipe_tools"))
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        if not found.name.endswith(NEED_THE_SEMANTIC_EXTRA)
    ]
    uses, places = defaultdict(set), {}
    for module in modules:
        for place, value, method in _mentions(module):
            for pattern in _patterns_in(_as_used(value, module)):
                places.setdefault(pattern, f"{module.__name__}:{place}")
                uses[pattern].add(method)
    for order in ORDERS:
        places[injection._compile(order.pattern)] = "lorepipe.protocol.injection:ORDERS"
    for pattern, place in places.items():
        methods = {USED_ELSEWHERE.get(place), *uses[pattern]} - {None}
        if methods and methods <= {"match", "fullmatch"}:
            yield Expression(place, pattern, min(methods))
        else:
            yield Expression(place, pattern, "findall")


def pumps(pattern):
    """Triples of a start, a unit to repeat and an ending."""
    source = pattern.pattern
    tree = syntax.parse(source, pattern.flags)
    found = set()
    for start, unit in _entrances(tree, ""):
        found |= {(start, unit), ("", start + unit), ("", start + unit + " ")}
    return [(start, unit, end) for start, unit in sorted(found) if unit for end in ENDINGS]


def _mentions(module):
    names = vars(module)
    tree = ast.parse(Path(module.__file__).read_text(encoding="utf-8"))
    is_part = {
        name.id
        for text in ast.walk(tree)
        if isinstance(text, ast.FormattedValue | ast.BinOp)
        for name in ast.walk(text.right if isinstance(text, ast.BinOp) else text)
        if isinstance(name, ast.Name)
    }
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and target.id not in is_part:
                yield target.id, names[target.id], None
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        method = getattr(call.func, "attr", None)
        if method in METHODS and ast.unparse(call.func.value) != "re":
            given = call.func.value
            if isinstance(value := _value(given, names), re.Pattern):
                yield ast.unparse(given), value, method
        elif call.args and (method in METHODS or ast.unparse(call.func) in ("re.compile", "has")):
            yield call.lineno, _value(call.args[0], names), method if method in METHODS else None


def _as_used(value, module):
    """The distiller looks for its cues as whole words."""
    is_cue = ".distiller" in module.__name__ and isinstance(value, str)
    return rf"(?<![\w`/-])(?:{value})(?![\w`/-])" if is_cue else value


def _value(node, names):
    if any(isinstance(part, ast.Call) for part in ast.walk(node)):
        return None
    try:
        return eval(compile(ast.Expression(node), "<pattern>", "eval"), dict(names))
    except NameError:
        return None  # Made at run time: only the parsers' own pumping reaches it.


def _patterns_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _patterns_in(member)
    elif isinstance(value, str | bytes) and REPEATS.search(repr(value).replace("\\\\", "\\")):
        with suppress(re.error), warnings.catch_warnings(action="ignore"):
            yield re.compile(value)


def _entrances(items, start):
    """Each repetition's shortest way in, with texts that it repeats."""
    for item in items:
        kind, value = item
        is_repeat = str(kind).endswith("_REPEAT")
        if is_repeat and value[1] > 1:
            yield from ((start, unit) for unit in _examples(value[2])[:6])
        for inner in _branches(item):
            yield from _entrances(inner, start)
        start += "" if is_repeat and not value[0] else _examples([item])[0]


def _branches(item):
    kind, value = item
    match str(kind):
        case "BRANCH":
            return value[1]
        case "ATOMIC_GROUP":
            return [value]
        case "GROUPREF_EXISTS":
            return [branch for branch in value[1:] if branch]
        case "SUBPATTERN" | "ASSERT" | "ASSERT_NOT":
            return [value[-1]]
    return [value[2]] if str(kind).endswith("_REPEAT") else []


def _examples(items):
    """Some texts that the items match, varying one item at a time."""
    choices = [_choices(item) or [""] for item in items]
    first = [options[0] for options in choices]
    varied = (
        "".join([*first[:at], option, *first[at + 1 :]])
        for at, options in enumerate(choices)
        for option in options[1:]
    )
    return ["".join(first), *varied][:12]


def _choices(item):
    kind, value = item
    if kind is syntax.LITERAL:
        return [chr(value)]
    if kind in (syntax.IN, syntax.ANY, syntax.NOT_LITERAL):
        accepts = re._compiler.compile(syntax.SubPattern(syntax.State(), [item])).match
        members = value if kind is syntax.IN else []
        own = [chr(v if k is syntax.LITERAL else v[0]) for k, v in members if _is_named(k)]
        return [letter for letter in dict.fromkeys([*ALPHABET, *own]) if accepts(letter)]
    if kind in (syntax.ASSERT, syntax.ASSERT_NOT):
        return []
    times = max(value[0], 1) if str(kind).endswith("_REPEAT") else 1
    return [text * times for branch in _branches(item) for text in _examples(branch)]


def _is_named(kind):
    return kind in (syntax.LITERAL, syntax.RANGE)
