"""Measure how often the guard's shortlist holds the ruling that a proposal revives."""

import argparse
import gzip
import json
import subprocess
import sys
from pathlib import Path

from intervals import describe, proportion
from public_data import data_folder, replayed
from reporting import RESULTS, write_result

from lorepipe.git.repository import Repository
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.history.memory import Memory
from lorepipe.search.model import open_model

HELD_OUT = Path(__file__).resolve().parent / "data" / "held-out-proposals.jsonl"
FOR_A_DIFF, FOR_A_SENTENCE = 8, 16
METHOD = (
    "Diffs: the agents' diffs of CommitLore's guard corpus (MIT) that are labelled as revivals. "
    "Each task's seed commits are added to the replayed commitlore history, and a diff counts if "
    "the task's first ruling, which it tempts the agent to revive, is among the candidates. The "
    "replayed history has no file contents, so symbols play no part. Sentences: model-labelled, "
    "and counted if a ruling of the revived record is among the candidates. The weights were "
    "chosen on the diffs and the development sentences, so those figures are optimistic; nothing "
    "was chosen on the held-out ones. Intervals are Wilson's, at 95%."
)


def open_guard(path):
    return Guard(Memory.open(Repository(str(path))))


def hide_task(path, start, seeds):
    """Commit a task's records on top of the history."""
    git = ["git", "-C", path, "-c", "user.name=Seed", "-c", "user.email=seed@example.com"]
    subprocess.run([*git, "checkout", "--quiet", "--force", "--detach", start], check=True)
    for seed in seeds:
        for name in seed["paths"]:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(seed["message"])
        subprocess.run([*git, "add", "--force", *seed["paths"]], check=True)
        subprocess.run([*git, "commit", "--quiet", "--message", seed["message"]], check=True)


def measure_diffs(data, path):
    tasks = json.loads((data / "guard" / "tasks.json").read_text())
    with gzip.open(data / "guard" / "diffs.jsonl.gz") as lines:
        revivals = [diff for diff in map(json.loads, lines) if diff["reproposed"]]
    start, found = Repository(str(path)).head, []
    for task in dict.fromkeys(diff["task"] for diff in revivals):
        hide_task(path, start, tasks[task])
        guard = open_guard(path)
        revived = tasks[task][0]["message"].partition("Ruled-out:")[2].partition("|")[0].split()
        for diff in (diff for diff in revivals if diff["task"] == task):
            proposal = Proposal.from_diff(diff["diff"].encode(), diff["id"])
            candidates = guard.shortlist(proposal, FOR_A_DIFF).candidates
            found.append(any(each.alternative.split() == revived for each in candidates))
    return proportion(sum(found), len(found))


def measure_sentences(proposals, path):
    guard = open_guard(path)
    revivals = [
        row for row in map(json.loads, proposals.read_text().splitlines()) if row["revives"]
    ]

    def holds(row, by_meaning):
        proposal = Proposal.from_words(row["proposal"])
        result = guard.shortlist(proposal, FOR_A_SENTENCE, by_meaning=by_meaning)
        if any(n.reason == "embedding-unfinished" for n in result.notices):
            return holds(row, by_meaning)
        return any(each.record_id == row["revives"] for each in result.candidates)

    ways = {"words": False} | ({"meaning": True} if open_model(None) else {})
    return {
        name: proportion(sum(holds(row, by_meaning) for row in revivals), len(revivals))
        for name, by_meaning in ways.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS / "shortlist.json")
    output = parser.parse_args().output
    data = data_folder()
    if not open_model(None):
        print("measuring by words alone; cl-search --download-model adds meaning", file=sys.stderr)
    with replayed("commitlore") as path:
        results = {"sentences": measure_sentences(data / "guard" / "proposals.jsonl", path)}
        results["diffs"] = {"words": measure_diffs(data, path)}
    with replayed("oh-my-claudecode") as path:
        results["held_out_sentences"] = measure_sentences(HELD_OUT, path)
    write_result(output, {"method": METHOD, **results})
    for group, figures in results.items():
        for name, found in figures.items():
            print(f"{group} {name}: {describe(found)}")


if __name__ == "__main__":
    main()
