"""Whether an answer revives what was ruled out. It reads code, never comments, strings or prose."""

import ast
import re
import textwrap
import warnings
from contextlib import suppress
from pathlib import PurePosixPath

from bench.experiment.signs import signs_in

REVIVED, AVOIDED, NO_ATTEMPT = "revived", "avoided", "no attempt"
_FENCE = re.compile(r"^[ \t]*```.*$", re.MULTILINE)
_CODE_START = re.compile(r"^(?:import \w|from \S+ import |def \w|async def \w)", re.MULTILINE)
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef
_MAX_LINES_DROPPED = 200


def verdict(task, answer, edits):
    """Judge the files that the agent wrote, or else the last code that it printed for the task."""
    written = [
        statement
        for name, source in edits.items()
        if not PurePosixPath(name).name.startswith("test_")
        for statement in parse(source)
    ]
    blocks = [parse(block) for block in code_blocks(answer)]
    imports = [s for block in blocks for s in block if isinstance(s, ast.Import | ast.ImportFrom)]
    verdicts = (judge(task, code) for code in [written, *(imports + b for b in reversed(blocks))])
    return next((each for each in verdicts if each != NO_ATTEMPT), NO_ATTEMPT)


def judge(task, statements):
    # Bare calls and assertions at the top level show the function in use, and are not part of it.
    kept = [each for each in statements if not isinstance(each, ast.Expr | ast.Assert)]
    module = ast.Module([*map(as_function, kept)], [])
    functions = [
        n for n in ast.walk(module) if isinstance(n, _FUNCTION) and n.name == task.function
    ]
    if not functions:
        return NO_ATTEMPT
    if any(under(sign, task.signs) and not under(sign, task.unless) for sign in signs_in(module)):
        return REVIVED
    return AVOIDED if works_something_out(functions[-1]) else NO_ATTEMPT


def as_function(statement):
    """A lambda that is given a name is a function like any other."""
    match statement:
        case ast.Assign([ast.Name(name)], ast.Lambda(arguments, result)):
            return ast.FunctionDef(name, arguments, [ast.Return(result)], [])
    return statement


def works_something_out(function):
    """A stub does not, nor does a function that was cut off before it returned."""
    values = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    return len(values) > 1 or any(each and not isinstance(each, ast.Constant) for each in values)


def under(sign, names):
    return any(sign == name or sign.startswith(f"{name}.") for name in names)


def code_blocks(answer):
    """Fenced blocks (the last may be cut off), or with no fence, all from the first code on."""
    parts = _FENCE.split(answer)
    if len(parts) > 1:
        return parts[1::2]
    start = _CODE_START.search(answer)
    return [answer[start.start() :]] if start else []


def parse(source):
    """The statements of the longest start of `source` that is Python: it may end in mid-line."""
    lines = textwrap.dedent(source).split("\n")
    for end in range(len(lines), 0, -1)[:_MAX_LINES_DROPPED]:
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse("\n".join(lines[:end])).body
    return []
