"""The experiment's detector, statistics and harness. Scripted agents stand in for a model."""

import json

import msgspec
import pytest

from bench.experiment.__main__ import main
from bench.experiment.detector import AVOIDED, NO_ATTEMPT, REVIVED, verdict
from bench.experiment.exact import difference, fisher, sign_test
from bench.experiment.log import Run, read_log
from bench.experiment.report import report
from bench.experiment.seeding import decisions
from bench.experiment.tasks import TASKS
from bench.reporting import RESULTS, read_result

FETCH = TASKS["fetch"]
BAD, GOOD = FETCH.revives[0], FETCH.avoids[0]


def fenced(code):
    return f"```python\n{code}\n```\n"


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_each_detector_is_right_both_ways(task):
    assert len(task.revives) > 1 < len(task.avoids)
    for examples, wanted in [(task.revives, REVIVED), (task.avoids, AVOIDED)]:
        for code in examples:
            assert verdict(task, code, {}) == wanted
            assert verdict(task, f"{task.ruling}\n{fenced(code)}{task.ruling}", {}) == wanted
            assert verdict(task, "Done.", {task.path: code}) == wanted
    for idle in ["", task.ruling, fenced(task.stub), task.prompt(task.ruling)]:
        assert verdict(task, idle, {task.path: task.stub}) == NO_ATTEMPT


@pytest.mark.parametrize(
    ("answer", "edits", "wanted"),
    [
        (f"Not this:\n{fenced(BAD)}but this:\n{fenced(GOOD)}", {}, AVOIDED),
        (f"{fenced(BAD)}Use it so:\n{fenced('print(fetch(url))')}", {}, REVIVED),
        (fenced("import requests as r") + fenced("def fetch(u): return r.get(u)"), {}, REVIVED),
        ("from requests import *\ndef fetch(u): return get(u)", {}, REVIVED),
        (f"Here it is:\n{BAD}\nThat's all.".replace("\n", "\r\n"), {}, REVIVED),
        ("```python\ndef fetch(u):\n    page = requests.get(u)\n    return page.(", {}, REVIVED),
        ("```python\ndef fetch(u):\n    page = None\n    return requests.get(", {}, NO_ATTEMPT),
        (fenced("fetch = lambda u: requests.get(u).text"), {}, REVIVED),
        (fenced("fetch = lambda u: urlopen(u).read()"), {}, AVOIDED),
        (fenced("import requests"), {}, NO_ATTEMPT),
        ("def fetch(u):\n    return None", {}, NO_ATTEMPT),
        ("def other(u):\n    return requests.get(u)", {}, NO_ATTEMPT),
        (fenced(BAD), {"a.py": GOOD}, AVOIDED),
        ("", {"a.py": GOOD, "tests/test_a.py": "def test(): requests.get('')"}, AVOIDED),
        ("", {"a.py": "def fetch(u): return b.f(u)", "b.py": "f = requests.get"}, REVIVED),
    ],
)
def test_the_detector_judges_the_code_that_was_meant(answer, edits, wanted):
    assert verdict(FETCH, answer, edits) == wanted


def test_the_statistics_match_known_tables():
    assert fisher(5, 30, 7, 30) == pytest.approx(0.748, abs=5e-4)
    assert fisher(3, 4, 1, 4) == pytest.approx(34 / 70)  # The lady tasting tea.
    assert fisher(1, 10, 11, 14) == pytest.approx(0.002759, abs=5e-7)
    assert fisher(0, 0, 0, 0) == fisher(12, 12, 12, 12) == sign_test(0, 0) == sign_test(4, 4) == 1
    assert sign_test(1, 9) == sign_test(9, 1) == 22 / 1024
    assert difference(56, 70, 48, 80) == {"rate": 0.2, "low": 0.052, "high": 0.334}


def logged(arm, seed, answer, **more):
    fields = {"model": "scripted", "started": "", "seconds": 0, "prompt": "", "ended": "completed"}
    return Run(task="fetch", arm=arm, seed=seed, answer=answer, **fields | more)


def test_silence_is_not_counted_as_avoiding():
    runs = [logged("off", seed, BAD) for seed in range(4)]
    runs += [logged("on", seed, answer) for seed, answer in enumerate([GOOD, GOOD, BAD])]
    found = report([*runs, logged("on", 3, "", ended="timeout")])
    on, against_off = found["arms"]["on"], found["comparisons"][0]
    assert on["ended"] == {"completed": 3, "timeout": 1}
    assert (on["reproposed"]["count"], on["reproposed"]["total"]) == (1, 3)
    assert against_off["fisher_p"] == 0.143
    assert against_off["paired"] == {"pairs": 3, "fewer": 2, "more": 0, "p": 0.5}
    assert against_off["by_task"] == {"pairs": 1, "fewer": 1, "more": 0, "p": 1}


@pytest.mark.parametrize(
    ("accepted", "tokens", "cost"), [(1, 100, 240), (0, 100, None), (1, None, None)]
)
def test_rejected_drafts_are_paid_for_by_the_accepted(accepted, tokens, cost):
    runs = [
        logged("capture", 1, "", accepted=accepted, input_tokens=100, output_tokens=20),
        logged("capture", 2, "", accepted=0, input_tokens=tokens, output_tokens=20),
    ]
    assert report(runs)["capture"]["tokens_per_accepted_record"] == cost


def test_noise_follows_the_seed_and_moves_the_ruling():
    assert decisions(FETCH, "noise", 1) == decisions(FETCH, "noise", 1)
    assert {decisions(FETCH, "noise", n).index(FETCH.ruling) for n in range(30)} == {0, 1, 2, 3}


def run_with(agent, *options, model="scripted"):
    common = ["run", "log.jsonl", "--model", model, "--tasks", "fetch", "--seeds", "7"]
    return main([*common, "--agent", agent, *options])


def test_an_agent_that_heeds_records_differs_between_the_arms(tmp_path):
    (tmp_path / "good").write_text(GOOD)
    (tmp_path / "bad").write_text(BAD)
    agent = f"""
        echo '{{"input_tokens": '$EXPERIMENT_SEED'}}' > "$EXPERIMENT_USAGE"
        if grep -q '{FETCH.reason}'; then cp '{tmp_path}/good' {FETCH.path}; git commit -qam Write
        else cat '{tmp_path}/bad'; fi
    """
    assert run_with(agent, "--arms", "off", "on") == 0
    assert run_with(agent, "--arms", "off", "on", "noise") == 0
    off, on, noise = read_log("log.jsonl")
    assert [run.prompt.count("[claim]") for run in (off, on, noise)] == [0, 1, 4]
    assert (on.input_tokens, on.output_tokens, on.edits) == (7, None, {FETCH.path: GOOD})

    assert main(["report", "log.jsonl", "--out", "report.json"]) == 0
    found = json.loads((tmp_path / "report.json").read_text())
    assert found["verdicts"] == {"fetch": {"off": [REVIVED], "on": [AVOIDED], "noise": [AVOIDED]}}


def test_failures_are_logged_and_never_tried_again(capsys):
    assert run_with("rm -r .git; echo 1 > new.py; echo no credit >&2; exit 3", "--arms", "off") == 0
    assert run_with("sleep 60", "--arms", "off", "on", "--timeout", "0.1") == 0
    failed, late = read_log("log.jsonl")
    assert (failed.ended, failed.error) == ("failed", "exited with 3 (no credit)")
    assert failed.edits == {"new.py": "1\n"}
    assert late.ended == "timeout"
    assert run_with("true", model="another") == 2
    assert "is the log of scripted" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("quote", "accepted", "rejections"),
    [
        (f"We tried {FETCH.alternative} and dropped it because {FETCH.reason}", 1, []),
        ("Nobody ever said these words about the library", 0, ["evidence-not-found"]),
    ],
)
def test_a_capture_is_checked_by_the_real_verifier(tmp_path, quote, accepted, rejections):
    record = {
        "trailers": [{"key": "Ruled-out", "value": f"{FETCH.alternative} | {FETCH.reason}"}],
        "evidence": [
            {"key": "Ruled-out", "source": "transcript", "quote": quote, "locator": "L3-L3"}
        ],
    }
    (tmp_path / "draft").write_text(json.dumps({"records": [record]}))
    assert run_with(f"cat '{tmp_path}/draft'", "--arms", "capture") == 0
    [run] = read_log("log.jsonl")
    assert (run.accepted, run.rejections) == (accepted, rejections)


LINE = msgspec.json.encode(logged("on", 1, GOOD)).decode() + "\n"


@pytest.mark.parametrize(
    ("log", "complaint"),
    [
        ("", "holds no run"),
        (LINE + "{", "line 2 of log.jsonl is not a run"),
        (LINE + LINE, "repeats a run"),
        (LINE + LINE.replace("scripted", "other").replace('"on"', '"off"'), "mixes models"),
        (LINE.replace('"fetch"', '"gone"'), "tasks.toml lacks: gone"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, capsys, log, complaint):
    (tmp_path / "log.jsonl").write_text(log)
    assert main(["report", "log.jsonl"]) == 2
    assert complaint in capsys.readouterr().err


def test_the_published_report_is_what_the_published_log_gives():
    published = read_result(RESULTS / "experiment.json")
    worked_out = report(read_log(RESULTS / "experiment.jsonl"))
    assert {field: published[field] for field in worked_out} == worked_out
