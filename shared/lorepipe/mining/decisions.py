"""Finds a repository's decision documents, and the commits that wrote them."""

import posixpath
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec import Struct

from lorepipe.git.changes import TreeChange
from lorepipe.git.objects import Listing, list_files
from lorepipe.git.repository import Repository
from lorepipe.mining.records import Mined, Signature, make_record, make_ruling, shorten
from lorepipe.mining.span import CommitSpan, Step
from lorepipe.protocol.values import ROOT
from lorepipe.text import decode_file
from lorepipe.wire import Gap, Trailer

PATH_HINT = rb"(?i:adr|decision|[\t/]\d{2,}[-_][^/\t]*\.(?:md|markdown|rst))"
"""Found in the path of every decision document, and quick to look for in a long listing."""

_FOLDER = r"(?:[\w.-]{1,40}[-_])?(?:adrs?|decisions?)(?:[-_](?:records?|logs?))?"
_DECLARED = rf"(?i)(?:^|/)(?:{_FOLDER}/(?:[^/]+/){{0,2}}|adr[-_]?\d)[^/]*$"
_NUMBERED = r"(?i)(?:^|/)(?:adr[-_]?)?\d{2,}[-_][^/]*$"
_NO_DECISION = (
    r"(?i)(?:^|/)(?:(?:[\w-]*[-_])?(?:tests?|fixtures?|testdata|templates?|vendor|node_modules)/"
    r"|(?:readme|_?index|toc|(?:[^/]{0,12}[-_])?template)\.\w+$)"
)
_DOCUMENTATION = r"(?i)(?:^|/)(?:docs?|documentation|architecture|design|\.\w+|" + _FOLDER + ")/"


class Filed(Struct):
    """A file that may be a decision document."""

    blob: str
    first_name: str
    added_by: Signature
    record: Mined | None = None
    mentions: list[str] = []
    gap: Gap | None = None
    is_read: bool = False

    @property
    def ref(self) -> str:
        return make_record("adr", self.first_name, self.added_by, [], []).ref


class Decisions(Struct):
    """The decision documents at some tip."""

    documents: dict[str, Filed] = {}
    former: list[str] = []
    """The refs of documents that were deleted."""

    def take(self, span: CommitSpan, step: Step, changed: list[TreeChange]) -> None:
        """Take in what one step did to documents. One that moves keeps its author and its ref."""
        changed = [change for change in changed if _may_be_decision(change.path)]
        deleted = (change.path for change in changed if change.status == "D")
        gone = {path: self.documents.pop(path) for path in deleted if path in self.documents}
        for change in (change for change in changed if change.status != "D"):
            name = posixpath.basename(change.path)
            moved = (filed for path, filed in gone.items() if _is_same(path, filed, change))
            if known := self.documents.get(change.path) or next(moved, None):
                self.documents[change.path] = Filed(change.after, known.first_name, known.added_by)
            else:
                self.documents[change.path] = Filed(
                    change.after, name, _find_writer(span, step, name)
                )
        kept = {filed.ref for filed in self.documents.values()} if gone else set()
        self.former += [filed.ref for filed in gone.values() if filed.ref not in kept]

    def judge(self, span: CommitSpan) -> Iterator[Mined | Gap]:
        """Yield the record of each document, or the gap that it leaves."""
        for path, filed in self.documents.items():
            if not filed.is_read and (content := span.files.read(filed.blob)) is not None:
                _read(path, filed, decode_file(content))
        mentions = {name for filed in self.documents.values() for name in filed.mentions}
        existing = Listing(span.repo, [span.tip]).holding(mentions)
        for path, filed in sorted(self.documents.items()):
            if filed.record:
                named = existing.intersection(filed.mentions)
                filed.record.paths = sorted({path, *named}) if named else [_find_scope(path)]
            yield from filter(None, (filed.record, filed.gap))


def list_documents(repo: Repository, tip: str) -> tuple[list[Mined], list[Gap]]:
    """Return the decision documents of a tip, without mining the rest.

    One that is only proposed is listed too, with no trailers.
    """
    paths = [path for path in list_files(repo, tip) if _may_be_decision(path)]
    if not paths:
        return [], []
    span, decisions = CommitSpan(repo, tip, None, 0, lambda commit: False), Decisions()
    with closing(span.files), ThreadPoolExecutor(1) as pool:
        for batch in span.list_step_changes(re.compile(PATH_HINT), pool):
            for step, changed in batch:
                decisions.take(span, step, changed)
        found = list(decisions.judge(span))
    return [f for f in found if isinstance(f, Mined)], [f for f in found if isinstance(f, Gap)]


def _may_be_decision(path: str) -> bool:
    is_text = path.lower().endswith((".md", ".markdown", ".mdx", ".rst"))
    is_placed = is_text and (re.search(_DECLARED, path) or re.search(_NUMBERED, path))
    return bool(is_placed) and not re.search(_NO_DECISION, path)


def _is_same(path: str, filed: Filed, new: TreeChange) -> bool:
    """Whether a new file has the content, the name or the number of a deleted one."""
    old_name, new_name = (
        re.sub(r"^(\d{3,5})[-_](?!\d\d\b).*", r"\1", posixpath.basename(each))
        for each in (path, new.path)
    )
    return filed.blob == new.after or old_name == new_name


def _find_writer(span: CommitSpan, step: Step, name: str) -> Signature:
    def adds(change: TreeChange) -> bool:
        return change.status == "A" and posixpath.basename(change.path) == name

    return Signature.of(span.find_author(step, adds))


def _read(path: str, filed: Filed, text: str) -> None:
    from lorepipe.mining.documents import read_document

    filed.is_read = True
    document = read_document(text)
    # Outside a folder of decisions, a numbered file may as well be a chapter or a blog post.
    is_declared = bool(re.search(_DECLARED, path))
    has_form = re.search(r"(?im)^[^\w\n]*+status\b", text) and re.search(
        r"(?im)^[^\w\n]*+decision\b", text
    )
    if not (is_declared or has_form):
        return
    if not document.decision and document.status == "accepted":
        if is_declared and re.search(_NUMBERED, path):
            detail = f"{path} states no decision that we can find; give it a Decision heading"
            filed.gap = Gap("unreadable-document", detail)
        return
    limit = shorten(": ".join(filter(None, (document.title.rstrip("."), document.decision))))
    trailers = [Trailer("Limit", limit), *(make_ruling(*option) for option in document.rejected)]
    filed.record = record = make_record("adr", filed.first_name, filed.added_by, trailers, [])
    record.subject = document.title or record.subject
    record.document, record.text = path, text
    if document.status == "proposed":
        record.trailers = []
    record.is_retired = document.status == "retired"
    filed.mentions = [name.strip("/") for name in document.mentions if "/" in name.strip("/")]


def _find_scope(path: str) -> str:
    """Return the folder that a document speaks for: the package that holds its documentation."""
    found = re.search(_DOCUMENTATION, path)
    return (found and path[: found.start()]) or ROOT
