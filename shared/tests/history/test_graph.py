import random

import pytest

from lorepipe.git.commits import Commit
from lorepipe.git.repository import Repository
from lorepipe.history.graph import Graph
from lorepipe.history.index import Index


@pytest.mark.parametrize("seed", range(2))
def test_ancestry_equals_a_plain_walk_however_many_commits_were_abandoned(repo, seed):
    rng = random.Random(seed)
    graph = Graph(Index(Repository(str(repo.path)), shared=False).store)
    ancestors: dict[str, set[str]] = {}
    for number in range(600):
        sha = f"{number:040x}"
        recent = list(ancestors)[-rng.choice([1, 2, 2, 2, 8]) :]
        parents = rng.sample(recent, min(len(recent), rng.choice([1] * 30 + [2, 3])))
        ancestors[sha] = {sha}.union(*(ancestors[parent] for parent in parents))
        graph.add([Commit(sha, parents, 0, "", b"")])
    numbers = graph.numbers(ancestors)
    assert numbers == {sha: int(sha, 16) + 1 for sha in ancestors}
    for sha, expected in ancestors.items():
        reach = graph.ancestors(numbers[sha])
        assert {other for other, number in numbers.items() if number in reach} == expected
        other = rng.choice(list(ancestors))
        difference = reach.without(graph.ancestors(numbers[other]))
        assert set(difference) == {numbers[name] for name in expected - ancestors[other]}
        spans = reach.differing(graph.ancestors(numbers[other]))
        differing = {number for span in spans for number in range(*span)}
        assert differing == {numbers[name] for name in expected ^ ancestors[other]}
    assert max(len(graph.ancestors(number).spans) for number in numbers.values()) > 32
