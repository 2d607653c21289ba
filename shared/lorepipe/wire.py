"""The stream contract: one Struct per line type. `schemas/` is generated from these.

Fields and types may be added. None is ever removed or given another meaning.
"""

from typing import Literal

from msgspec import Struct

SCHEMA_VERSION = 1

Source = Literal["commit", "note"]
Lifecycle = Literal["active", "superseded", "expired"]
Trust = Literal["directive", "claim", "blocked"]
Origin = Literal["revert", "dependency", "adr"]
SyncOutcome = Literal[
    "in-sync", "fetched", "pushed", "merged", "nothing-to-do", "diverged", "failed"
]


class Trailer(Struct, frozen=True, gc=False):
    """One `Key: value` of a record, unfolded."""

    key: str
    value: str


class Line(Struct, tag_field="type", tag=str.lower):
    """One line of the stream, tagged by `type`."""


class Begin(Line):
    """Opens a stream. A stream that has `begin` and no `end` was cut short."""

    tool: str
    schema: int = SCHEMA_VERSION


class Link(Struct):
    """An earlier record in a `Follows` chain. `sha` is null if history does not hold it."""

    ref: str
    sha: str | None = None
    subject: str = ""
    trailers: list[Trailer] = []
    lifecycle: Lifecycle | None = None
    trust: Trust = "claim"


class Record(Line, kw_only=True):
    """A decision, with all declarations of its id folded in.

    `ref` is the id, or else one derived from the content. `paths` are today's names of what it
    covers. `sha`, `author` and `committed_at` are null for a message that is not yet a commit.
    `symbols`, as `path#name`, are null unless asked for, and `score` is a search's. `tier` says
    whether trunk has the record, and is null where there is no trunk.

    `origin` is set on a record that was mined from history, and `document` is then the path of
    its decision document, if it has one. `decided_by` is whose decision a backfilled or restored
    record holds, while `author` wrote it down. `retired_by_claim` marks a record that would be a
    directive, had a mere claim not superseded it.
    """

    id: str | None = None
    ref: str
    sha: str | None
    author: str | None = None
    committed_at: str | None = None
    subject: str = ""
    source: Source = "commit"
    trailers: list[Trailer]
    paths: list[str] = []
    lifecycle: Lifecycle = "active"
    flags: list[str] = []
    trust: Trust = "claim"
    superseded_by: str | None = None
    chain: list[Link] = []
    symbols: list[str] | None = None
    score: float | None = None
    tier: Literal["branch", "trunk"] | None = None
    origin: Origin | None = None
    document: str | None = None
    decided_by: str | None = None
    retired_by_claim: bool = False

    def values(self, key: str) -> list[str]:
        """Return the values of the trailers with this key, in order."""
        return [trailer.value for trailer in self.trailers if trailer.key == key]


class Ruling(Line, kw_only=True):
    """The fields that `match` and `candidate` share."""

    record_id: str
    sha: str | None
    alternative: str
    reason: str
    score: float
    signals: list[str]
    trust: Trust = "claim"
    basis: Literal["words", "tripwire", "judge"] = "words"
    path: str | None = None
    line: int | None = None
    commit: str | None = None
    origin: Origin | None = None


class Match(Ruling):
    """The proposal revives a ruled-out alternative.

    `signals` is the evidence. `origin` is the record's, if that was mined from history.
    """


class Candidate(Ruling):
    """A ruling near the proposal, whatever its score."""


class Reason(Line, kw_only=True):
    """A commit, record or decision document that explains what was asked. The best comes first.

    `text` is the author's own words: the part that bears on the question, or the subject where the
    commit says no more. `files` counts what the commit changed. `lifecycle` and `trust` are those
    of the record or document, and anything else is a claim.
    """

    sha: str | None
    subject: str
    author: str | None
    committed_at: str | None
    text: str
    document: str | None = None
    record_id: str | None = None
    files: int | None = None
    lifecycle: Lifecycle = "active"
    trust: Trust = "claim"
    score: float = 0


class Problem(Line, kw_only=True):
    """The fields that `violation` and `warning` share."""

    key: str
    value: str
    rule: str
    got: str
    want: str
    fix: str = ""
    sha: str | None = None
    line: int | None = None


class Violation(Problem):
    """A record breaks a rule of the protocol. `fix` says how to correct it."""


class Caution(Problem, tag="warning"):
    """Legal, but probably not what the author meant. It does not change the exit code."""


class Approval(Line):
    """A record that needs a person's approval."""

    record_id: str
    sha: str | None
    triggered_by: list[str]
    subject: str = ""


class Context(Line):
    """The budgeted text that an agent reads. `omitted` and `withheld` count records."""

    text: str
    record_ids: list[str]
    omitted: int
    withheld: int


class Evidence(Struct):
    """The words in a transcript or diff that a drafted trailer rests on."""

    key: str
    source: Literal["transcript", "diff"]
    quote: str
    locator: str


class Draft(Line):
    """A record that is not yet in git. `commit` names the past commit that it is for, if any.

    `transcript` is the file that its evidence is from, so that a later stage can check it again.
    """

    trailers: list[Trailer]
    evidence: list[Evidence]
    commit: str | None = None
    transcript: str | None = None


class Prompt(Line):
    """The text that asks a model to draft records. `commit` is as for a draft."""

    text: str
    commit: str | None = None


class Capture(Line, kw_only=True):
    """Drafts on their way into git. `commit` is the one that they were drafted for, once made."""

    id: str
    phase: str
    drafts: list[Draft] = []
    commit: str | None = None
    created_at: str | None = None
    expires_at: str | None = None
    detail: str = ""


class Setting(Line):
    """A value in force, and the file or default that it comes from."""

    key: str
    value: str | int | bool
    source: str


class Rejection(Line):
    """A draft that failed verification."""

    reason: str
    detail: str
    trailers: list[Trailer] = []
    commit: str | None = None


class Change(Line):
    """An edit to a file or setting: `create`, `update` or `delete`. A dry run applies none."""

    path: str
    action: str
    detail: str
    diff: str = ""
    applied: bool = False


class Check(Line):
    """One check of the set-up. `fix` is the command that repairs it. A failure exits 1."""

    name: str
    status: Literal["pass", "warn", "fail", "skip"]
    detail: str
    fix: str = ""


class Sync(Line, kw_only=True):
    """What a sync with a remote did, counted in notes. `withheld` ones stay in this clone."""

    remote: str
    outcome: SyncOutcome
    fetched: int = 0
    published: int = 0
    withheld: int = 0
    dry_run: bool = False
    warnings: list[str] = []


class Citation(Struct):
    """An `Evidence` value, and what became of the file that it cites. `path` is today's name."""

    value: str
    status: Literal["present", "renamed", "missing", "url"]
    path: str | None = None


class Story(Line, kw_only=True):
    """The history of the record on the previous line: its relatives, commits and evidence.

    `successors` superseded it, one after another, and `followers` name it under `Follows`.
    `removed_by` are the commits that deleted an orphaned record's files. Links come nearest
    first, and commits oldest first.
    """

    record_id: str
    declared_by: list[str] = []
    reverted_by: list[str] = []
    removed_by: list[str] = []
    supersedes: list[Link] = []
    successors: list[Link] = []
    followers: list[Link] = []
    evidence: list[Citation] = []


class Tiers(Line, kw_only=True):
    """How much is in working memory, on this branch only, and on trunk, as HEAD sees it.

    The counts of records hold every lifecycle. Without a trunk, only `records` counts them.
    """

    branch: str | None
    trunk: str | None
    observing: bool
    conversations: int
    turns: int
    pending: int
    records: int
    branch_records: int | None
    trunk_records: int | None


class Constraint(Line):
    """A bullet under "Key Architectural Constraints" in a file. It is at most a claim."""

    text: str
    path: str
    line: int
    trust: Trust = "claim"


class Entry(Line, kw_only=True):
    """A row of the work journal. Unused fields are empty, and CortexLog's rows have no `uid`."""

    ts: str
    kind: str
    note: str = ""
    tags: list[str] = []
    goal: str = ""
    decision: str = ""
    next_actions: list[str] = []
    task: str = ""
    files: list[str] = []
    trace_id: str = ""
    claim: str = ""
    outcome: str = ""
    evidence: list[str] = []
    depends_on: list[str] = []
    uid: str = ""
    depends_on_uids: list[str] = []
    commit: str = ""
    state: str = ""
    command: list[str] = []
    exit_code: int | None = None


class Tally(Line):
    """How many entries the journal holds. Days are in UTC."""

    entries: int
    by_day: dict[str, int]
    by_kind: dict[str, int]
    by_tag: dict[str, int]


class Notice(Line):
    """Something the reader should know, such as what was examined. It changes no exit code."""

    reason: str
    detail: str


class Gap(Line):
    """What could not be seen, and the command that brings it into view."""

    reason: str
    detail: str


class Error(Line):
    """Why a tool could not run."""

    message: str


class End(Line, omit_defaults=True):
    """Closes a stream with the exit code and counts of what was examined."""

    status: int
    commits: int | None = None
    records: int | None = None
    rulings: int | None = None
    left_out: int | None = None


LINE_TYPES: tuple[type[Line], ...] = (
    Begin,
    Record,
    Match,
    Candidate,
    Reason,
    Violation,
    Caution,
    Approval,
    Context,
    Draft,
    Prompt,
    Capture,
    Setting,
    Rejection,
    Change,
    Check,
    Sync,
    Story,
    Tiers,
    Constraint,
    Entry,
    Tally,
    Notice,
    Gap,
    Error,
    End,
)
