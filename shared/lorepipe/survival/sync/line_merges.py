"""Undoing `git notes merge -s cat_sort_uniq`, with which CommitLore shuffles records together."""

from lorepipe.git.commits import read_blobs, read_commits
from lorepipe.git.notes import list_notes
from lorepipe.git.process import Git
from lorepipe.git.trees import changes
from lorepipe.survival.sync.note_text import merge_note


def unshuffled(git: Git, tip: str, since: str | None) -> dict[bytes, bytes | None]:
    """For each text that such a merge made, what a merge by record makes of its parents' texts."""
    span = [tip, *([f"^{since}"] if since else [])]
    two_parents = ("--min-parents=2", "--max-parents=2")
    merges = git.text("rev-list", "--topo-order", "--reverse", *two_parents, *span, "--").split()
    resolved = changes(git, merges)
    mended: dict[bytes, bytes | None] = {}
    for merge in read_commits(git, [sha for sha in merges if resolved.of(sha)]):
        results = {each.path.replace("/", ""): each.after for each in resolved.of(merge.sha)}
        texts = read_blobs(git, list(results.values()))
        suspects = {sha: texts[b] for sha, b in results.items() if _is_sorted(texts.get(b))}
        if not suspects:
            continue
        fork = git.text("merge-base", *merge.parents, ok=(0, 1))
        sides = [list_notes(git, commit) for commit in (fork, *merge.parents)]
        texts = read_blobs(git, [side[sha] for side in sides for sha in suspects if sha in side])
        for sha, text in suspects.items():
            versions = [texts.get(side.get(sha, ""), b"") for side in sides]
            if text == _sort_uniq(b"\n".join(versions[1:])):
                mended[text] = merge_note(*(mended.get(each, each) for each in versions))
    return mended


def _is_sorted(text: bytes | None) -> bool:
    return bool(text) and text == _sort_uniq(text or b"")


def _sort_uniq(text: bytes) -> bytes:
    return b"".join(row + b"\n" for row in sorted(set(text.split(b"\n"))) if row)
