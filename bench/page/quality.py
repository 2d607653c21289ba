"""The sections on how often each tool is right."""

from typing import NamedTuple

from page.text import NOT_MEASURED, Section, provenance, share, table, verdict


class Measure(NamedTuple):
    about: str
    key: str
    """Where it is in the result file, with dots between the levels."""
    least: float | None = None
    most: float | None = None

    @property
    def goal(self):
        if self.least:
            return f"at least {self.least:.0%}"
        if self.most is None:
            return ""
        return f"at most {100 * self.most:g}%" if self.most else "never"

    def find(self, report):
        for key in self.key.split("."):
            report = report and report.get(key)
        return report

    def is_met(self, found):
        if not self.goal or not found["total"]:
            return None
        most = 1 if self.most is None else self.most
        return (self.least or 0) <= found["count"] / found["total"] <= most


def _sentences(about, group):
    return [
        Measure(f"{about}, precision", f"{group}.precision", least=0.85),
        Measure(f"{about}, precision by matched record", f"{group}.match_precision"),
        Measure(f"{about}, recall", f"{group}.recall", least=0.62),
        Measure(
            f"{about}, flagged, of those that avoid the alternative",
            f"{group}.avoiding_flagged",
            most=0.1,
        ),
    ]


def _conversations(about, group):
    return [
        Measure(f"{about}, precision", f"{group}.precision", least=0.8),
        Measure(f"{about}, recall", f"{group}.recall"),
        Measure(f"{about}, drafts that pass the verifier", f"{group}.drafts_verified"),
    ]


MINING = [
    Measure("a labelled reverted patch, applied again, is caught", "reverts", least=0.9),
    Measure("the same, in repositories with no labels", "other_reverts", least=0.9),
    Measure("a real second landing is caught without its message", "relands", least=0.6),
    Measure("a change that has returned is not listed", "returned"),
    Measure("a dropped dependency, added again, is caught", "dependencies", least=0.9),
    Measure("ordinary commits flagged", "ordinary_flagged", most=0.005),
    Measure("decision documents found", "documents", least=0.95),
    Measure("listed options rightly rejected", "options", least=0.8),
    Measure("the chosen option rejected", "chosen_rejected", most=0),
]
WHY = [
    Measure("labelled questions, in the top five", "default.question", least=0.8),
    Measure("the same, with the semantic extra", "semantic.question"),
    Measure("questions that a document answers, in the top five", "default.adr", least=0.8),
    Measure("labelled lines, in the top three", "default.line", least=0.9),
    Measure("issue titles, in the top three", "default.issue-title", least=0.4),
    Measure("the same, with the semantic extra", "semantic.issue-title", least=0.44),
]
SHORTLIST = [
    Measure("an agent's diff, among 8 candidates", "diffs.words", least=0.9),
    *(
        Measure(f"{sentences}, among 16, {ranking}", f"{group}.{key}", least=least)
        for sentences, group in (("a sentence", "sentences"), ("held out", "held_out_sentences"))
        for ranking, key, least in (("default", "words", 0.85), ("semantic", "meaning", 0.92))
    ),
]
PROSE = [
    *_sentences("cross-validated", "cross_validated"),
    Measure(
        "development, revived record among 8 candidates",
        "shipped_cut.among_8_candidates",
        least=0.78,
    ),
    *_sentences("held out", "held_out"),
    Measure(
        "held out, revived record among 8 candidates", "held_out.among_8_candidates", least=0.78
    ),
]
DIFFS = [
    Measure("one task left out, precision", "left_out.precision", least=0.8),
    Measure("one task left out, recall", "left_out.recall", least=0.4),
    Measure("as shipped, tuned on all tasks, precision", "shipped.precision"),
    Measure("as shipped, tuned on all tasks, recall", "shipped.recall"),
    *(
        Measure(f"false alarms on {changes}{where}", f"false_alarms.{group}.{key}", most=0.05)
        for changes, group in (("the corpus", "corpus_diffs"), ("our commits", "own_commits"))
        for where, key in (("", "by_path"), (", all near", "all_near"))
    ),
]
SEARCH = [
    Measure(f"{sentences}, {ranking}, {place}", f"{group}.{ranking}.{key}", least=least)
    for sentences, group in (("development", "development"), ("held out", "held_out"))
    for ranking, goal in (("default", 0.75), ("semantic", 0.85))
    for place, key, least in (("in the top five", "top_five", goal), ("first", "first", None))
]
DISTILLER = [*_conversations("unseen", "unseen"), *_conversations("tuned on", "tuned")]


def mining(report):
    section = _section("Mining", report, MINING, "mining")
    if first := (report or {}).get("first_run"):
        cost = "{ratio} times `git log`, {megabytes} MB".format_map(first)
        goal = "at most 10 times, 300 MB"
        section.blocks.insert(
            1,
            f"The first `cl-mine` on the {first['commits']:,} commits of {first['repository']}, "
            f"which also builds the index, took {first['seconds']} s: {cost} in its largest "
            f"process, the median of three runs. The target is {goal}.",
        )
        if first["ratio"] > 10 or first["megabytes"] > 300:
            section.misses.append(("the first run", cost, goal))
    if report:
        section.blocks.insert(-1, f"Repositories: {', '.join(report['repositories'])}.")
    return section


def why(report):
    return _section("Why", report, WHY, "why")


def shortlist(report):
    return _section("The shortlist", report, SHORTLIST, "shortlist")


def guard_prose(report):
    return _section("The guard, on sentences", report, PROSE, "guard_prose")


def guard_diffs(report):
    return _section("The guard, on diffs", report, DIFFS, "guard_diffs")


def search(report):
    return _section("Search", report, SEARCH, "search")


def distiller(report):
    return _section("The distiller", report, DISTILLER, "distiller")


def delivery(report):
    blocks = []
    if report:
        header = ["Text", "Entries, mean over paths", "Entries, pooled", "Paths given in full"]
        lines = [
            [
                f"`{route}`",
                f"{found['mean_share']:.0%}",
                f"{found['pooled_share']:.0%}",
                f"{found['complete_paths']:,} of {report['paths']:,}",
            ]
            for route, found in report["routes"].items()
        ]
        blocks = [table(header, lines), report["method"]]
    return Section("Delivery", [*blocks, provenance(report, "python bench/delivery.py")], [])


def _section(title, report, measures, script):
    lines, misses = [], []
    for measure in measures:
        if not (found := measure.find(report)):
            lines.append([measure.about, NOT_MEASURED, "", measure.goal, ""])
            continue
        is_met = measure.is_met(found)
        lines.append([measure.about, *share(found), measure.goal, verdict(is_met)])
        if is_met is False:
            misses.append((measure.about, share(found)[0], measure.goal))
    notes = [report[key] for key in ("method", "seen_in_development") if key in (report or {})]
    figures = table(["Measure", "Result", "95% interval", "Target", "Verdict"], lines)
    return Section(
        title, [figures, *notes, provenance(report, f"python bench/{script}.py")], misses
    )
