"""A repository's records as the grammar alone reads them."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from lorepipe.decoding import decode
from lorepipe.git.commits import read_commits
from lorepipe.history.memory import Memory
from lorepipe.protocol.declaration import Declaration, declare
from lorepipe.protocol.lifecycle import fold_text
from lorepipe.protocol.messages import read_message, read_note
from lorepipe.wire import Record

Identity = tuple[str, str | None]


def identity(of: Record | Declaration) -> Identity:
    """Only an id joins commits: equal words on two commits are two records with one ref."""
    return of.ref, None if of.id else of.sha


def strict_records(memory: Memory, shas: Collection[str], now: float) -> list[Record]:
    """The records of these commits without the recovered ones.

    A damaged message may still end in a block that git reads. That block is kept, with the paths
    and lifecycle of the record that it is part of.
    """
    records = memory.of_commits(shas)
    recovered = {identity(record): record for record in records if "recovered" in record.flags}
    if not recovered:
        return records
    sound = [record for record in records if identity(record) not in recovered]
    known = set(map(identity, sound))
    return sound + [r for r in _remnants(memory, recovered, shas, now) if identity(r) not in known]


def _remnants(
    memory: Memory, recovered: dict[Identity, Record], shas: Collection[str], now: float
) -> Iterator[Record]:
    declarations = [d for d in memory.declared_by(shas) if identity(d) in recovered]
    commits = read_commits(memory.repo, list({d.sha for d in declarations if d.sha}))
    messages = {commit.sha: decode(commit.message) for commit in commits}
    for declaration in declarations:
        assert declaration.sha
        if declaration.source == "note":
            note = memory.repo.text("notes", "--ref=commitlore", "show", declaration.sha, ok=(0, 1))
            blocks = read_note(note, strict=True)
        else:
            blocks = read_message(messages[declaration.sha], strict=True)
        whole = recovered[identity(declaration)]
        for block in blocks:
            if set(block.trailers).isdisjoint(declaration.trailers):
                continue
            part = declare(
                block,
                sha=declaration.sha,
                author=declaration.author,
                time=declaration.time,
                subject=declaration.subject,
                source=declaration.source,
            )
            for record in fold_text([part], now=now):
                yield replace(
                    record,
                    paths=whole.paths,
                    lifecycle=whole.lifecycle,
                    superseded_by=whole.superseded_by,
                    flags=[flag for flag in whole.flags if flag != "recovered"],
                )
