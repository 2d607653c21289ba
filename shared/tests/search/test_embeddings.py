"""Search by meaning, with the real model in LOREPIPE_TEST_MODEL. `nox -s semantic` sets it."""

import json
import os
from contextlib import closing

import pytest

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.search.find import Query, find
from lorepipe.search.model import open_model

MODEL = os.environ.get("LOREPIPE_TEST_MODEL")
PARAPHRASE = "purchase an automobile"

pytestmark = pytest.mark.skipif(not MODEL, reason="LOREPIPE_TEST_MODEL names no model")


@pytest.fixture
def repo(repo):
    repo.git("config", "commitlore.embeddingModel", MODEL)
    others = ["tabs", "YAML", "threads", "Redis", "polling", "regexes", "cron", "XML", "forks"]
    repo.record("r-aother", "a.py", says="\n".join(f"Ruled-out: {one} | no" for one in others))
    repo.record("r-zcar01", "b.py", says="Ruled-out: buying cars | they cost too much")
    return repo


def test_a_paraphrase_is_found_and_an_unrelated_record_is_not(repo):
    assert repo.run("cl-search", PARAPHRASE).refs == ["r-zcar01"]
    assert repo.run("cl-search", PARAPHRASE, "--no-semantic").refs == []


def test_embedding_stops_in_time_says_so_and_is_not_done_twice(repo):
    def search(seconds):
        meaning = open_model(None, MODEL)
        meaning.allow(seconds)
        with closing(Memory.open(Repository(str(repo.path)))) as memory:
            found = find(memory, Query(PARAPHRASE), limit=5, meaning=meaning)
        return [record.ref for record in found], [gap.reason for gap in meaning.gaps]

    assert search(-1) == ([], ["embedding-unfinished"])
    assert search(600) == search(-1) == (["r-zcar01"], [])


def test_the_judge_is_sent_the_ruling_that_is_nearest_in_meaning(repo, tmp_path):
    answer = json.dumps({"verdicts": [{"index": 1, "revives": True}]})
    judge = f"cat > {tmp_path}/asked; echo '{answer}'"
    result = repo.run("cl-guard", "--proposal", PARAPHRASE, "--judge", judge)
    assert [match["alternative"] for match in result.of("match")] == ["buying cars"]


def test_a_damaged_model_is_named(repo, tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("rubbish")
    result = repo.run("cl-search", "cars", "--model", str(tmp_path))
    assert result.status == 2
    assert f"the model in {tmp_path} does not work" in result.stderr
