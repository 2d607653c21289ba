"""Code that a commit removed while ruling it out in writing."""

from collections.abc import Iterator

from lorepipe.english.lexicon import EVERYDAY
from lorepipe.git.changes import TreeChange, list_changes
from lorepipe.git.commits import Commit
from lorepipe.mining.code import Clue, Fingerprint, is_source, pick_code, split_lines
from lorepipe.mining.span import CommitSpan, Files
from lorepipe.protocol.parse import read_message
from lorepipe.protocol.records import RuledOut, list_rulings
from lorepipe.text import decode

_FEWEST_LINES = 2


def may_rule_out(commit: Commit) -> bool:
    """Whether a commit's message may hold a ruling."""
    return b"uled-out:" in commit.message or b"ejected" in commit.message


def find_removals(span: CommitSpan) -> Iterator[Clue]:
    """Yield the code that went with each ruling of a span, if it names what is ruled out."""
    commits = list(filter(may_rule_out, span.wanted))
    listing = list_changes(span.repo, [commit.sha for commit in commits])
    for commit in commits:
        changed = [c for c in listing.of(commit.sha) if is_source(c.path) and not c.is_submodule]
        if not (gone := _list_gone(span.files, changed)):
            continue
        for block in read_message(decode(commit.message)):
            for ruling in list_rulings(block.ref, block.trailers):
                if len(code := _pick_ruled_out(ruling, gone)) >= _FEWEST_LINES:
                    yield Clue(
                        ruling.ref, commit.sha, Fingerprint(code), alternative=ruling.alternative
                    )


def _list_gone(files: Files, changed: list[TreeChange]) -> list[tuple[set[int], set[str]]]:
    """Return for each file the code that left it, and the words that left with that code."""
    from lorepipe.english.terms import terms

    removed, staying, new = {}, set[bytes](), list[bytes]()
    for change in changed:
        before, after = files.read(change.before), files.read(change.after)
        if before is not None and after is not None:
            old_lines, new_lines = set(before.splitlines()), set(after.splitlines())
            name = [change.path.encode(errors="replace")] if change.status == "D" else []
            removed[change.path] = [*name, *(old_lines - new_lines)]
            staying.update(split_lines(after))
            new += new_lines - old_lines
    gone = []
    for lines in removed.values():
        if code := pick_code(set(split_lines(b"\n".join(lines))) - staying):
            # A comment that explains the ruling names it too, so only new code keeps a word alive.
            kept = b"\n".join(line for line in new if pick_code(split_lines(line)))
            gone.append((code, terms(decode(b"\n".join(lines))) - terms(decode(kept))))
    return gone


def _pick_ruled_out(ruling: RuledOut, gone: list[tuple[set[int], set[str]]]) -> list[int]:
    """Return the code of the files that lost a rare word of the ruling, or two of any kind."""
    wanted = set(ruling.terms.split())
    shared = ((code, wanted & words) for code, words in gone)
    named = (code for code, words in shared if len(words) > 1 or words.difference(EVERYDAY))
    return sorted(set[int]().union(*named))
