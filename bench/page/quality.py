"""The sections on how often the guard, delivery, search and the distiller are right."""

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
        return f"at most {self.most:.0%}" if self.most else ""

    def find(self, report):
        for key in self.key.split("."):
            report = report and report[key]
        return report

    def is_met(self, found):
        if not self.goal or not found["total"]:
            return None
        return (self.least or 0) <= found["count"] / found["total"] <= (self.most or 1)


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
        Measure(f"{about}, signs of a decision, where one is", f"{group}.signs_with_a_decision"),
        Measure(f"{about}, signs of a decision, where none is", f"{group}.signs_without_one"),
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
DISTILLER = [*_conversations("public", "public"), *_conversations("held out", "held_out")]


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
