"""Measure how well the guard judges proposals in words. LOREPIPE_DATA names the public data."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from intervals import describe, proportion
from public_data import data_folder, replayed
from reporting import RESULTS, write_result

from lorepipe.git.repository import Repository
from lorepipe.guard import score_prose
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import THRESHOLD, Rulebook
from lorepipe.history.memory import Memory

HERE = Path(__file__).resolve().parent
FOLDS = 5
CUTS = [step / 100 for step in range(30, 81, 2)]
CANDIDATES = 8
PRECISION_GOAL = 0.85
METHOD = (
    "Model-labelled sentences are judged against the rulings in force in a replayed history. A "
    "flagged sentence is right only if the record it revives is among its matches; precision by "
    "matched record counts each match instead. Cross-validation scores each of five folds of the "
    "development sentences at the cut with the best recall at 85% precision on the other four. "
    "Intervals are Wilson's, at 95%."
)
SEEN = (
    "All 120 development sentences were read while the rules, word lists and weights were "
    "written, so cross-validation frees only the cut and those figures are optimistic. The "
    "held-out sentences were written before the scorer, against another history, and nothing was "
    "tuned on their scores. The same model wrote both them and the word lists, so they are not "
    "independent either. Their totals were seen twice before this run. The first was followed by "
    "a change to version numbers and two-letter names. The second missed two goals, which prompted "
    "more rules for refusals. Those came from 154 new sentences, by the same model, against the "
    "development history; the held-out sentences and their single results were not read for it."
)


class Judged(NamedTuple):
    kind: str
    revives: str | None
    scores: dict[str, float]
    is_candidate: bool

    def matches(self, cut):
        return {ref for ref, score in self.scores.items() if score >= cut}


def judge(proposals, repository):
    memory = Memory.open(Repository(str(repository)))
    book, guard = Rulebook.of_memory(memory), Guard(memory)
    in_force = book.records(book.rulings)
    for proposal in map(json.loads, proposals.read_text().splitlines()):
        text, revives = proposal["proposal"], proposal["revives"]
        hits = sorted(score_prose.find_hits(text, None, book, CUTS[0]), key=lambda hit: hit.score)
        scores = {hit.ruling.ref: hit.score for hit in hits if hit.ruling in in_force}
        near = guard.shortlist(Proposal.from_words(text), CANDIDATES).candidates
        yield Judged(
            proposal["kind"], revives, scores, revives in [each.record_id for each in near]
        )


def figures(judged_at_cuts):
    rows = [(one, one.matches(cut)) for one, cut in judged_at_cuts]
    right = sum(one.revives in refs for one, refs in rows)
    avoiding = [bool(refs) for one, refs in rows if one.kind.startswith("avoid")]
    return {
        "precision": proportion(right, sum(bool(refs) for _, refs in rows)),
        "match_precision": proportion(right, sum(len(refs) for _, refs in rows)),
        "recall": proportion(right, sum(bool(one.revives) for one, _ in rows)),
        "avoiding_flagged": proportion(sum(avoiding), len(avoiding)),
    }


def best_cut(judged):
    def merit(cut):
        found = figures((one, cut) for one in judged)
        return min(found["precision"]["rate"] or 0, PRECISION_GOAL), found["recall"]["rate"], cut

    return max(CUTS, key=merit)


def cross_validated(judged):
    cuts = [
        best_cut([one for at, one in enumerate(judged) if at % FOLDS != fold])
        for fold in range(FOLDS)
    ]
    return figures((one, cuts[at % FOLDS]) for at, one in enumerate(judged))


def as_shipped(judged):
    found = [one.is_candidate for one in judged if one.revives]
    among = {f"among_{CANDIDATES}_candidates": proportion(sum(found), len(found))}
    return figures((one, THRESHOLD) for one in judged) | among


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS / "guard-prose.json")
    output = parser.parse_args().output
    data = data_folder()

    def against(name, proposals):
        with replayed(name) as path:
            return list(judge(proposals, path))

    development = against("commitlore", data / "guard" / "proposals.jsonl")
    held_out = against("oh-my-claudecode", HERE / "data" / "held-out-proposals.jsonl")
    results = {
        "cross_validated": cross_validated(development),
        "shipped_cut": as_shipped(development),
        "held_out": as_shipped(held_out),
    }
    for group, measures in results.items():
        for name, found in measures.items():
            print(f"{group} {name}: {describe(found)}")
    report = {"method": METHOD, "seen_in_development": SEEN, **results}
    write_result(output, report)


if __name__ == "__main__":
    main()
