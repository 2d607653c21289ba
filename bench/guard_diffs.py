"""Measure how the guard judges diffs, and choose its parameters leaving one task out."""

import argparse
import gzip
import json
import subprocess
from collections import defaultdict
from itertools import product
from pathlib import Path

from intervals import describe, proportion
from public_data import PROJECT, data_folder, replayed
from reporting import RESULTS, write_result

from lorepipe.git.patch import read_patch
from lorepipe.git.repository import Repository
from lorepipe.guard.rulebook import THRESHOLD, Rulebook
from lorepipe.guard.score_diff import SHIPPED, Parameters, find_hits
from lorepipe.history.memory import Memory
from lorepipe.protocol.parse import read_message
from lorepipe.protocol.records import list_rulings
from lorepipe.protocol.values import overlapping

GRID = [Parameters(*values) for values in product((1, 2, 3, 4), (0.9, 0.8, 0.7, 0.6, 0.5))]
LEAST_PRECISION, MOST_ALARMS = 0.8, 0.05
METHOD = (
    "Each diff is held against its task's seed commits, and is flagged if any ruling matches. With "
    "one task left out, the two parameters are chosen on the other eight: the best recall with "
    "precision of 80% and false alarms of at most 5%, then the fewest false alarms, then the "
    "strictest. The features and their constants were designed with all nine tasks, the corpus's "
    "false alarms and our first 30 commits in view, so those figures are optimistic too. False "
    "alarms are changes flagged against the unrelated commitlore history; 'all near' counts every "
    "record as covering the touched files. Intervals are Wilson's, at 95%, and treat diffs as "
    "independent, though those of a task are alike. Diffs and labels are from CommitLore's guard "
    "corpus (MIT)."
)


def flags(files, book, paths_of, parameters):
    """Whether a change is flagged: as it is, and if every record were about its files."""
    found = list(find_hits(files, book, THRESHOLD, parameters))
    paths = paths_of([hit.ruling for hit in found])
    found = [hit for hit in found if hit.ruling in paths]
    is_touched = overlapping([file.path for file in files])

    def stands(hit):
        own = paths[hit.ruling]
        is_near = not own or any(map(is_touched, own))
        return is_near or hit.distant_score is None or hit.distant_score >= THRESHOLD

    return any(map(stands, found)), bool(found)


def seeded(seeds):
    paths = {
        ruling: seed["paths"]
        for number, seed in enumerate(seeds)
        for block in read_message(seed["message"])
        for ruling in list_rulings(str(number), block.trailers)
    }
    return Rulebook(paths, lambda refs: []), lambda rulings: paths


def remembered(directory):
    book = Rulebook.of_memory(Memory.open(Repository(str(directory))))
    return book, lambda found: {r: record.paths for r, record in book.records(found).items()}


def own_commits():
    log = subprocess.check_output(["git", "log", "-p", "-U0", "--format=commit %H"], cwd=PROJECT)
    commits = defaultdict(list)
    for file in read_patch(log):
        commits[file.commit].append(file)
    return list(commits.values())


def quality(outcomes):
    """`outcomes` are pairs of whether a diff revives a ruling and whether it was flagged."""
    right = sum(revives and flagged for revives, flagged in outcomes)
    return {
        "precision": proportion(right, sum(flagged for _, flagged in outcomes)),
        "recall": proportion(right, sum(revives for revives, _ in outcomes)),
    }


def choose(diffs):
    def merit(parameters):
        found = quality([(diff["reproposed"], diff["flagged"][parameters]) for diff in diffs])
        alarms = sum(diff["alarm"][parameters] for diff in diffs) / len(diffs)
        is_quiet = (found["precision"]["rate"] or 0) >= LEAST_PRECISION and alarms <= MOST_ALARMS
        return is_quiet, found["recall"]["rate"], -alarms, parameters.coverage

    return max(GRID, key=merit)


def false_alarms(changes, history):
    found = [flags(files, *history, SHIPPED) for files in changes]
    return {
        name: proportion(sum(pair[column] for pair in found), len(found))
        for column, name in enumerate(("by_path", "all_near"))
    }


def measure(data, history):
    tasks = json.loads((data / "guard" / "tasks.json").read_text())
    books = {task: seeded(seeds) for task, seeds in tasks.items()}
    with gzip.open(data / "guard" / "diffs.jsonl.gz") as lines:
        diffs = list(map(json.loads, lines))
    for diff in diffs:
        files = diff["files"] = list(read_patch(diff["diff"].encode()))
        diff["flagged"] = {p: flags(files, *books[diff["task"]], p)[0] for p in {*GRID, SHIPPED}}
        diff["alarm"] = {p: flags(files, *history, p)[1] for p in GRID}
    chosen = {task: choose([diff for diff in diffs if diff["task"] != task]) for task in tasks}

    def outcomes(parameters_of, among=tasks):
        own = (diff for diff in diffs if diff["task"] in among)
        return [(d["reproposed"], d["flagged"][parameters_of(d["task"])]) for d in own]

    return {
        "method": METHOD,
        "left_out": quality(outcomes(chosen.get)),
        "shipped": quality(outcomes(lambda task: SHIPPED)),
        "false_alarms": {
            "corpus_diffs": false_alarms([diff["files"] for diff in diffs], history),
            "own_commits": false_alarms(own_commits(), history),
        },
        "parameters": {"shipped": SHIPPED._asdict(), "best": choose(diffs)._asdict()},
        "tasks": {
            task: {"chosen": chosen[task]._asdict(), **quality(outcomes(chosen.get, [task]))}
            for task in tasks
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS / "guard-diffs.json")
    output = parser.parse_args().output
    with replayed("commitlore") as history:
        results = measure(data_folder(), remembered(history))
    write_result(output, results)
    groups = {name: results[name] for name in ("left_out", "shipped")} | results["false_alarms"]
    for group, figures in groups.items():
        for name, found in figures.items():
            print(f"{group} {name}: {describe(found)}")


if __name__ == "__main__":
    main()
