"""Arguments that name a symbol or some lines."""

import pytest

from lorepipe.errors import LorepipeError
from lorepipe.history.symbols.target import Target, parse_target


@pytest.mark.parametrize(
    ("argument", "target"),
    [
        ("a.py#Queue.push", Target("a.py", "Queue.push")),
        ("a.js#Queue.#size", Target("a.js", "Queue.#size")),
        ("a.py:7", Target("a.py", lines=(7, 7))),
        ("a.py:7:12:", Target("a.py", lines=(7, 7))),
        ("a.py:7-9", Target("a.py", lines=(7, 9))),
        ("c#/a.cs", Target("c#/a.cs")),
        ("odd#1", Target("odd#1")),
        ("odd#1#run", Target("odd#1", "run")),
        ("odd#1:3", Target("odd#1", lines=(3, 3))),
    ],
)
def test_targets(argument, target):
    assert parse_target(argument, {"odd#1"}.__contains__) == target


@pytest.mark.parametrize("argument", ["a.py#", "a.py:0", "a.py:9-7"])
def test_a_target_that_names_nothing_is_refused(argument):
    with pytest.raises(LorepipeError, match="names no"):
        parse_target(argument)
