"""The texts that can explain something, and the `reason` lines that are made of them.

A commit message, a record or a decision document is anyone's text. It is masked as it is read,
and withheld as a whole if it gives orders to an agent.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from msgspec import Struct

from lorepipe.english.terms import query_terms, search_terms
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.changes import list_changes
from lorepipe.git.commits import Commit, read_commits
from lorepipe.history.index import read_declaration
from lorepipe.history.memory import Memory
from lorepipe.history.view import View
from lorepipe.protocol.dialects import protocol_key
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.keys import split_ruling
from lorepipe.protocol.screen import screen_reason
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.trailers import parse_paragraph
from lorepipe.protocol.values import format_instant
from lorepipe.text import clip, decode_document
from lorepipe.wire import Gap, Reason, Record, Trailer

_LONGEST_EXCERPT = 900
_LONGEST_READ = 100_000
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_NO_PROSE = re.compile(
    r"(?im)^(?:(?:[a-z-]+-by|cc|change-id|git-svn-id|reviewed-on):.*|\(cherry picked from .*"
    r"|-{3,}\s*)$\n?"
)
_REFERENCE = r"(?:\b\w{1,20}+:? {1,4}+)?(?:[\w./-]{0,100}+#\d++|https?://\S++)[.,]?"
_TERSE = 5  # Words, with the bullet.
_NO_DOCUMENT_PROSE = r"(?s)\A---\n.*?\n---\n|<!--.{0,2000}?-->"
_HEADING = r"(?m)^(?:#{1,6} ++(\S.*+)|(\w.*+)\n[=~^*-]{3,}+)\s*+"
_DECISION = r"(?i)(?:decision(?: outcome)?|outcome|proposal):"
_SILENT_KEYS = frozenset(
    {"Record-Id", "Provenance", "CommitLore-Version", "X-Scope", "Blast", "Undo", "Certainty"}
)
_FIRST_KEYS = ("Limit", "Ruled-out", "Warn")


class Explanation(Struct, array_like=True):
    """A text with its author: a commit's message, a record in a note, or a decision document."""

    sha: str
    author: str | None
    committed_at: str
    subject: str
    text: str
    ref: str | None = None
    """The record that the text states, if it is a note or an accepted document."""
    document: str | None = None
    is_retired: bool = False
    files: int | None = None

    @property
    def is_message(self) -> bool:
        return not self.ref and not self.document

    @property
    def is_silent(self) -> bool:
        """Whether it has no text beyond its subject, or only a reference such as "Fixes #12"."""
        return len(re.sub(_REFERENCE, "", self.text[:1000]).split()) < 2

    @classmethod
    def of(cls, record: Record) -> "Explanation":
        """Return the text of a record alone."""
        facts = record.sha or "", record.author, record.committed_at or "", record.subject
        return cls(*facts, _quote(record.trailers), record.ref)


def read_commit(commit: Commit) -> Explanation:
    """Return a commit's message, masked, and without sign-offs and their like."""
    message = mask(decode_document(commit.message[: MESSAGE_LIMIT.size]).strip())
    subject, _, body = message.partition("\n")
    text = _NO_PROSE.sub("", body).strip()
    return Explanation(
        commit.sha, commit.author, format_instant(commit.time), subject.strip(), text
    )


def read_messages(memory: Memory, shas: Sequence[str]) -> list[Explanation]:
    """Read these commits' messages."""
    return [read_commit(commit) for commit in read_commits(memory.repo, shas)]


def count_files(memory: Memory, sources: Iterable[Explanation]) -> None:
    """Fill in how many files each commit changed, where this clone can tell."""
    messages = [source for source in sources if source.is_message]
    shas = [message.sha for message in messages]
    if changed := memory.repo.if_held(lambda: list_changes(memory.repo, shas)):
        for message in messages:
            message.files = len(changed.of(message.sha))


def list_attachments(memory: Memory) -> tuple[list[Explanation], list[Gap]]:
    """List what no commit message holds: records in notes, mined ones, and decision documents."""
    from lorepipe.mining.decisions import list_documents

    documents, gaps = list_documents(memory.repo, memory.tips[0])
    attachments = memory.ask(_list_notes)
    # The commit that dropped a dependency need not name it.
    attachments += (Explanation.of(record) for record in memory.mined() if not record.document)
    for one in documents:
        facts = one.sha, one.author, format_instant(one.time), mask(one.subject), mask(one.text)
        ref = one.ref if one.trailers else None
        attachments.append(Explanation(*facts, ref, one.document, one.is_retired))
    return attachments, gaps


def find_records(
    memory: Memory, sources: Sequence[Explanation], *, with_notes: bool
) -> list[list[Record]]:
    """Return, for each text, the records that it states, as they are today.

    `with_notes` gives a commit's message the records of its note too.
    """
    declared: dict[str | None, dict[str, None]] = {}
    for declaration in memory.declared_by(one.sha for one in sources if one.is_message):
        if with_notes or declaration.source == "commit":
            declared.setdefault(declaration.sha, {})[declaration.ref] = None
    refs = [declared.get(one.sha, ()) if one.is_message else [one.ref or ""] for one in sources]
    by_ref: dict[str, list[Record]] = {}
    for record in memory.by_refs(ref for some in refs for ref in some):
        by_ref.setdefault(record.ref, []).append(record)
    return [
        [record for ref in some for record in by_ref.get(ref, ()) if record.id or record.sha == sha]
        for (sha, some) in zip((one.sha for one in sources), refs, strict=True)
    ]


def make_reason(
    source: Explanation,
    record: Record | None,
    terms: Collection[str],
    score: float,
    *,
    with_prose: bool,
) -> Reason:
    """Make the line for a text and one of its records, quoting the part that has the `terms`."""
    has_prose = with_prose and (source.is_message or source.document)
    # A mined record only repeats the prose that it was mined from.
    stated = _quote(record.trailers) if record and not (record.origin and has_prose) else ""
    paragraphs = _list_paragraphs(source, has_records=bool(stated)) if has_prose else []
    prose = _cut_excerpt(paragraphs, terms)
    reason = Reason(
        sha=source.sha,
        subject=source.subject,
        author=source.author,
        committed_at=source.committed_at,
        text="\n".join(filter(None, [stated, prose])) or source.subject,
        document=source.document,
        files=source.files,
        lifecycle="superseded" if source.is_retired else "active",
        score=round(score, 4),
    )
    if record:
        reason.record_id = record.ref
        reason.lifecycle = "superseded" if "reverted" in record.flags else record.lifecycle
        # The record's trust does not extend to the prose around it.
        reason.trust = "claim" if prose and record.trust == "directive" else record.trust
    return screen_reason(reason)


def count_terms(record: Record, terms: Collection[str]) -> int:
    """Count how many of the terms a record holds."""
    return len(set(search_terms(_quote(record.trailers))).intersection(terms))


def rules_out(record: Record, terms: Collection[str]) -> bool:
    """Return whether the terms name most of an alternative that a record in force rules out."""
    rulings = record.values("Ruled-out") if in_force(record) else ()
    alternatives = (set(query_terms(split_ruling(ruling)[0])) for ruling in rulings)
    return any(2 * len(own.intersection(terms)) >= len(own) > 0 for own in alternatives)


def _list_notes(view: View) -> list[Explanation]:
    rows = view.encoded_declarations() if view.notes else ()
    seen = (read_declaration(body) for number, time, body in rows if view.sees(number, time))
    return [
        Explanation(
            note.sha,
            note.author,
            format_instant(note.time or 0),
            mask(note.subject),
            mask(_quote(note.trailers)),
            note.ref,
        )
        for note in seen
        if note.source == "note" and note.sha
    ]


def _quote(trailers: Iterable[Trailer]) -> str:
    """Write out the lines of a record that say something, the decisions first."""
    said = (trailer for trailer in trailers if trailer.key not in _SILENT_KEYS)
    ordered = sorted(said, key=lambda trailer: trailer.key not in _FIRST_KEYS)
    return "\n".join(f"{trailer.key}: {trailer.value}" for trailer in ordered)


def _list_paragraphs(source: Explanation, *, has_records: bool) -> list[str]:
    """Split a text into paragraphs of one line each, without what the reason shows already."""
    if source.document:
        return _list_document_paragraphs(source.text)
    paragraphs = []
    for paragraph in filter(str.strip, _PARAGRAPH_BREAK.split(source.text)):
        rows = list(enumerate(filter(str.strip, paragraph.split("\n"))))
        if not (has_records and any(protocol_key(line.key) for line in parse_paragraph(rows))):
            paragraphs.append(" ".join(paragraph.split()))
    # A squash lists its commits' subjects, many of them as empty as "* Fix typo".
    terse = {line for line in paragraphs if line.startswith("* ") and len(line.split()) <= _TERSE}
    repeated = {line for line in paragraphs if source.subject.startswith(line.lstrip("* "))}
    said = [line for line in dict.fromkeys(paragraphs) if line not in repeated]
    return [line for line in said if line not in terse] or said


def _list_document_paragraphs(text: str) -> list[str]:
    """List a document's paragraphs from its decision on, and then those before it."""
    text = re.sub(_NO_DOCUMENT_PROSE, "", text)
    text = re.sub(_HEADING, lambda at: f"\n{(at[1] or at[2]).rstrip('#: ')}: ", text)
    paragraphs = [" ".join(each.split()) for each in _PARAGRAPH_BREAK.split(text) if each.strip()]
    decisions = (n for n, line in enumerate(paragraphs) if re.match(_DECISION, line))
    start = next(decisions, 0)
    return paragraphs[start:] + paragraphs[:start]


def _cut_excerpt(paragraphs: list[str], terms: Collection[str]) -> str:
    """Return all of a short text, and of a long one the stretch that starts with the most terms."""
    text = "\n".join(paragraphs)[:_LONGEST_READ]
    if len(text) <= _LONGEST_EXCERPT:
        return text
    starts = [0, *(found.end() for found in re.finditer(r"\n|[.!?] (?=[A-Z])", text))]
    sentences = (text[start:end] for start, end in pairwise([*starts, len(text)]))
    held = [set(search_terms(sentence)).intersection(terms) for sentence in sentences]

    def count_held(first: int) -> int:
        last = bisect_left(starts, starts[first] + _LONGEST_EXCERPT // 2)
        # An opening mostly says what the rest is about, so it takes more than one term to skip it.
        return len(set().union(*held[first:last])) * bool(held[first] or not first) + (not first)

    start = starts[max(range(len(starts)), key=count_held)]
    return ("… " if start else "") + clip(text[start:], _LONGEST_EXCERPT)
