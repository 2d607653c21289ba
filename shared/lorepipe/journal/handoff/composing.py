"""Where the work stands, for whoever takes it up: as a stream's line, as text and as JSON."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from lorepipe.delivery.briefing import DEFAULT_BUDGET
from lorepipe.journal.book import Journal
from lorepipe.journal.entries import entries
from lorepipe.journal.handoff.layout import lay_out, shown_among
from lorepipe.journal.handoff.outline import outline
from lorepipe.journal.handoff.standing import Standing, survey
from lorepipe.journal.intake import now
from lorepipe.journal.verification.report import as_json
from lorepipe.protocol.screening import screen_text, shown
from lorepipe.wire import Context, Gap

DEFAULT_LIMIT = 20
_SCREENED_AT_ONCE = 200


class Handoff(Struct):
    context: Context
    receipts: list[str]
    """Of the records in the text, as a briefing gives them."""
    standing: Standing
    verified: bool

    @property
    def text(self) -> str:
        return self.context.text

    @property
    def gaps(self) -> list[Gap]:
        return self.standing.gaps

    def document(self) -> dict[str, object]:
        """CortexLog's fields and then ours. It is for programs, so no budget cuts its lists."""
        standing, branch = self.standing, self.standing.branch
        report = {"truthgraph": as_json(standing.verification)} if self.verified else {}
        return {
            "generated_at": now(),
            "entries_considered": len(standing.recent),
            "latest_goal": standing.goal,
            "latest_decision": standing.decision,
            "open_tasks": list(_all_shown(standing.tasks)),
            "recent_entries": list(map(msgspec.structs.asdict, entries(standing.recent))),
            **report,
            "verification": standing.verification.status,
            "branch": branch.name and shown(branch.name),
            "commit": branch.commit,
            "changed_files": list(_all_shown(branch.files)),
            "records": msgspec.to_builtins(branch.records),
            "gaps": [{"reason": gap.reason, "detail": shown(gap.detail)} for gap in self.gaps],
        }


def handoff(
    journal: Journal,
    *,
    limit: int = DEFAULT_LIMIT,
    budget: int | None = None,
    verified: bool = False,
    directory: str = ".",
    index_seconds: float | None = None,
) -> Handoff:
    """`limit` bounds the recent rows, and `budget` the text. The code is that at `directory`."""
    budget = DEFAULT_BUDGET if budget is None else budget
    standing = survey(journal, limit, directory, index_seconds)
    text, briefing = lay_out(outline(standing, budget, verified), budget)
    context = msgspec.structs.replace(briefing.context, text=text)
    return Handoff(context, briefing.receipts, standing, verified)


def _all_shown(texts: Sequence[str]) -> Iterator[str]:
    """Nearly all are harmless, so they are judged in batches first."""
    for start in range(0, len(texts), _SCREENED_AT_ONCE):
        batch = texts[start : start + _SCREENED_AT_ONCE]
        if screen_text(listing := "\n".join(batch)) == listing:
            yield from batch
        else:
            yield from (shown_among(texts, start + n) for n in range(len(batch)))
