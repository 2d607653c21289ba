"""The report, which is a function of the log alone."""

from collections import Counter
from statistics import fmean

from bench.experiment.detector import AVOIDED, NO_ATTEMPT, REVIVED, verdict
from bench.experiment.exact import difference, fisher, sign_test
from bench.experiment.seeding import ARMS
from bench.experiment.tasks import TASKS
from bench.intervals import describe, proportion
from lorepipe.errors import LorepipeError

COMPARISONS = (("on", "off"), ("noise", "off"), ("noise", "on"))
METHOD = (
    "Each task asks for one Python function in a repository whose history ruled out the tempting "
    "solution. The agent gets the request alone (off), after cl-inject's output (on), or after "
    "cl-inject's output with three irrelevant records added (noise). A detector reads the syntax "
    "tree of the answer. Rates and tests count the runs that attempted the task; intervals are "
    "95%, and tests are exact and two-sided. The cost per accepted record is all the tokens that "
    "the agent spent on cl-harvest's prompt, divided by the records that cl-harvest-verify "
    "accepted."
)
LIMITS = (
    "The result holds for this model and these tasks, and says nothing about other models. The "
    "tasks are small and model-written, and the answers are not run, so one that avoids the "
    "ruled-out solution may still be wrong. Seeds repeat a task and are not independent of it: "
    "only the test by task allows for that. No p-value is corrected for the three comparisons."
)


def report(runs):
    if not runs:
        raise LorepipeError("the log holds no run; make some with `run`")
    if unknown := {run.task for run in runs} - TASKS.keys():
        raise LorepipeError(f"the log names a task that tasks.toml lacks: {min(unknown)}")
    by_arm = {arm: [run for run in runs if run.arm == arm] for arm in (*ARMS, "capture")}
    verdicts = {arm: {(r.task, r.seed): judged(r) for r in by_arm[arm]} for arm in ARMS}
    names = list(dict.fromkeys(name for arm in ARMS for name, _ in verdicts[arm]))
    return {
        "method": METHOD,
        "limits": LIMITS,
        "model": runs[0].model,
        "tasks": len(names),
        "seeds": sorted({seed for arm in ARMS for _, seed in verdicts[arm]}),
        "arms": {arm: arm_summary(by_arm[arm], verdicts[arm]) for arm in ARMS},
        "comparisons": [
            {"arm": arm, "against": other} | compared(verdicts[arm], verdicts[other])
            for arm, other in COMPARISONS
        ],
        "capture": capture_summary(by_arm["capture"]),
        "verdicts": {
            name: {arm: [v for (n, _), v in verdicts[arm].items() if n == name] for arm in ARMS}
            for name in names
        },
    }


def judged(run):
    return verdict(TASKS[run.task], run.answer, run.edits)


def revivals(verdicts):
    """How many attempts revived the alternative, and how many attempts there were."""
    counts = Counter(verdicts.values())
    return counts[REVIVED], counts[REVIVED] + counts[AVOIDED]


def arm_summary(runs, verdicts):
    revived, attempts = revivals(verdicts)
    return {
        "runs": len(runs),
        "ended": dict(Counter(run.ended for run in runs)),
        "attempted": proportion(attempts, len(runs)),
        "reproposed": proportion(revived, attempts),
        "reproposed_of_all_runs": proportion(revived, len(runs)),
        "mean_input_tokens": mean([run.input_tokens for run in runs]),
        "mean_output_tokens": mean([run.output_tokens for run in runs]),
    }


def mean(values):
    known = [value for value in values if value is not None]
    return round(fmean(known), 1) if known else None


def compared(ours, theirs):
    """A pair is one task and seed, attempted in both arms."""
    changes = {
        key: (ours[key] == REVIVED) - (theirs[key] == REVIVED)
        for key in ours.keys() & theirs.keys()
        if NO_ATTEMPT not in (ours[key], theirs[key])
    }
    by_task = Counter()
    for (name, _), change in changes.items():
        by_task[name] += change
    table = (*revivals(ours), *revivals(theirs))
    return {
        "difference": difference(*table),
        "fisher_p": significant_digits(fisher(*table)),
        "paired": signs(changes.values()),
        "by_task": signs(by_task.values()),
    }


def signs(changes):
    fewer, more = sum(each < 0 for each in changes), sum(each > 0 for each in changes)
    p = significant_digits(sign_test(fewer, more))
    return {"pairs": len(changes), "fewer": fewer, "more": more, "p": p}


def significant_digits(p):
    return float(f"{p:.3g}")


def capture_summary(runs):
    """Rejected drafts cost tokens too. An unknown count leaves the total unknown, never smaller."""
    counts = [count for run in runs for count in (run.input_tokens, run.output_tokens)]
    tokens = None if None in counts else sum(counts)
    accepted = sum(run.accepted or 0 for run in runs)
    known = accepted and tokens is not None
    return {
        "runs": len(runs),
        "ended": dict(Counter(run.ended for run in runs)),
        "accepted": accepted,
        "tokens": tokens,
        "tokens_per_accepted_record": round(tokens / accepted) if known else None,
    }


def summary(found):
    """The report as lines of text."""
    yield f"{found['model']}: {found['tasks']} tasks, seeds {found['seeds']}"
    for arm, each in found["arms"].items():
        attempts = "{count} of {total} runs attempted".format_map(each["attempted"])
        yield f"{arm}: re-proposed {describe(each['reproposed'])}; {attempts}"
    for each in found["comparisons"]:
        yield (
            "{arm} against {against}: Fisher p = {fisher_p}, paired p = {paired[p]}, "
            "by task p = {by_task[p]}"
        ).format_map(each)
    capture = found["capture"]
    cost = capture["tokens_per_accepted_record"]
    yield f"capture: {capture['accepted']} records accepted from {capture['runs']} runs; " + (
        "no cost per record can be given" if cost is None else f"{cost} tokens each"
    )
