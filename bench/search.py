"""Measure how often a sentence finds the record that it revives. Needs LOREPIPE_DATA."""

import argparse
import json
from contextlib import nullcontext
from pathlib import Path

from intervals import describe, proportion
from public_data import data_folder, replayed
from reporting import RESULTS, write_result

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.search import model
from lorepipe.search.find import Query, find

HELD_OUT = Path(__file__).resolve().parent / "data" / "held-out-proposals.jsonl"
TOP = 5
METHOD = (
    "Each model-labelled sentence that revives a ruling is a query against the records in force in "
    "a replayed history. It counts if the record that it revives is first, or among the first "
    f"five. `semantic` adds {model.NAME}. Intervals are Wilson's, at 95%."
)
SEEN = (
    "The fusion was chosen among about sixty variants by the development totals, so its figure "
    "there is optimistic; the ranking by words was not tuned. The held-out sentences are about "
    "another history, and nothing was tuned on them."
)


def measure(memory, proposals, meaning):
    places = []
    for proposal in map(json.loads, proposals.read_text().splitlines()):
        if wanted := proposal["revives"]:
            found = find(memory, Query(proposal["proposal"]), limit=TOP, meaning=meaning)
            refs = [record.ref for record in found]
            places.append(refs.index(wanted) if wanted in refs else TOP)
    return {
        "first": proportion(places.count(0), len(places)),
        "top_five": proportion(sum(place < TOP for place in places), len(places)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS / "search.json")
    parser.add_argument("--model", help="the model's folder (default: the downloaded one)")
    parser.add_argument("--histories", type=Path, help="a folder of histories already replayed")
    args = parser.parse_args()
    rankings = {"default": None, "semantic": model.open_model(None, args.model, required=True)}
    sets = {
        "development": ("commitlore", data_folder() / "guard" / "proposals.jsonl"),
        "held_out": ("oh-my-claudecode", HELD_OUT),
    }
    report = {"method": METHOD, "seen_in_development": SEEN}
    for group, (name, proposals) in sets.items():
        with nullcontext(args.histories / name) if args.histories else replayed(name) as path:
            memory = Memory.open(Repository(str(path)))
            report[group] = {}
            for ranking, meaning in rankings.items():
                report[group][ranking] = found = measure(memory, proposals, meaning)
                print(f"{group} {ranking}, top five: {describe(found['top_five'])}", flush=True)
    write_result(args.output, report)


if __name__ == "__main__":
    main()
