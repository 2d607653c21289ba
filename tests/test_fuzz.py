"""No bytes break a parser. This is the quick, seeded form of `nox -s fuzz`."""

import random
from itertools import islice

import pytest

from testing.fuzzing import damaged, nested
from testing.parsers import PARSERS

ROUNDS = 120
JSON_PARSERS = ["draft", "event", "journal", "json_settings", "policy", "stream", "transcript"]


def survives(name, raw):
    try:
        PARSERS[name].survive(raw)
    except Exception as error:
        pytest.fail(f"{error!r:.200} from {raw!r:.3000}")


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_sample_is_read_or_refused(name):
    parser, chance = PARSERS[name], random.Random(name)
    understood = [sample for sample in parser.samples if parser.read(sample)]
    assert understood
    for _ in range(ROUNDS):
        survives(name, damaged(chance.choice(parser.samples), chance))


# Python's recursion limit, the decoder's own from 3.12, and what would overflow C's stack.
@pytest.mark.parametrize("depth", [900, 1400, 60_000])
@pytest.mark.parametrize("name", JSON_PARSERS)
def test_deep_nesting_in_any_field_is_read_or_refused(name, depth):
    every = 1 if depth < 10_000 else 7
    for sample in PARSERS[name].samples:
        for raw in islice(nested(sample, depth), 0, None, every):
            survives(name, raw)
