"""The section on whether records change what an agent does."""

from page.text import Section, provenance, share, table

TITLE = "The experiment"


def experiment(report):
    source = provenance(report, "python -m bench.experiment")
    if not report:
        return Section(TITLE, [source], [])
    setting = (
        f"Model: {report['model']}. Tasks: {report['tasks']}. Seeds of each: "
        f"{len(report['seeds'])}. [The design](experiment/README.md) says how to try "
        "another agent, and "
        "[the log](results/experiment.jsonl) holds every run."
    )
    arms = table(
        ["Arm", "Re-proposed", "95% interval", "Attempted", "Runs ended", "Mean tokens in, out"],
        [_arm(name, found) for name, found in report["arms"].items()],
    )
    comparisons = table(
        ["Arms", "Difference, points", "95% interval", "Fisher's test", "Paired", "By task"],
        map(_comparison, report["comparisons"]),
    )
    notes = _capture(report["capture"]), report["method"], source
    return Section(TITLE, [setting, report["limits"], arms, comparisons, *notes], [])


def _arm(name, found):
    means = (found[f"mean_{side}_tokens"] for side in ("input", "output"))
    tokens = ", ".join("unknown" if mean is None else f"{mean:,.0f}" for mean in means)
    return name, *share(found["reproposed"]), share(found["attempted"])[0], _endings(found), tokens


def _comparison(found):
    arms = "{arm} against {against}".format_map(found)
    if not found["difference"]:
        return arms, "none to measure", "", "", "", ""
    gap, low, high = (f"{100 * found['difference'][key]:+.1f}" for key in ("rate", "low", "high"))
    signs = "p = {p:g} ({fewer} fewer and {more} more, of {pairs})".format_map
    tests = f"p = {found['fisher_p']:g}", signs(found["paired"]), signs(found["by_task"])
    return arms, gap, f"{low} to {high}", *tests


def _capture(found):
    if not found["runs"]:
        return "The cost per accepted record was not measured."
    tokens, cost = found["tokens"], found["tokens_per_accepted_record"]
    return (
        f"Capture runs: {_endings(found)}. Records accepted: {found['accepted']}. "
        f"Tokens spent: {'unknown' if tokens is None else f'{tokens:,}'}. "
        f"Cost per accepted record: {'none can be given' if cost is None else f'{cost:,} tokens'}."
    )


def _endings(found):
    return ", ".join(f"{count} {ending}" for ending, count in sorted(found["ended"].items()))
