"""What a remote may be shown: notes on commits that it has or is receiving, and no secret."""

from collections.abc import Collection, Iterable, Mapping

from lorepipe.decoding import decode_document
from lorepipe.git.commits import existing_commits, lines, read_blobs
from lorepipe.git.process import Git
from lorepipe.git.trees import changes
from lorepipe.protocol.secrets import find_secrets
from lorepipe.survival.sync.merging import Note


def public_tips(git: Git, remote: str, advertised: Mapping[str, str]) -> list[str]:
    """The commits here from which all is known to be on the remote."""
    refs = {ref: sha for ref, sha in advertised.items() if not ref.startswith("refs/notes/")}
    held = existing_commits(git, list(refs.values()))
    # A branch that has moved on since we fetched it still vouches for what it had then.
    ahead = {ref.removeprefix("refs/heads/") for ref, sha in refs.items() if sha not in held}
    fetched = [sha for name, sha in tracked_branches(git, remote).items() if name in ahead]
    # A tag's id is no commit's, but rev-list peels it, and skips those that we lack.
    return list({*refs.values(), *fetched})


def tracked_branches(git: Git, remote: str) -> dict[str, str]:
    prefix = f"refs/remotes/{remote}/"
    rows = git.text("for-each-ref", "--format=%(refname) %(objectname)", prefix).split("\n")
    return dict(row.removeprefix(prefix).split(" ") for row in rows if row)


def reached(git: Git, shas: Collection[str], tips: Iterable[str]) -> set[str]:
    """Those of `shas` that are in the history of `tips`. A commit that we lack is not."""
    held = set(existing_commits(git, list(shas)))
    if not held:
        return held
    walk = ("rev-list", "--ignore-missing", "--missing=allow-any", "--stdin")
    beyond = git.run(*walk, stdin=lines([*held, *(f"^{tip}" for tip in tips)]))
    return held.difference(beyond.decode().split())


def new_secret(note: Note) -> str | None:
    """The kind of a secret on a line that the remote does not have yet."""
    known = set(decode_document(note.theirs or b"").split("\n"))
    rows = decode_document(note.merged or b"").split("\n")
    secrets = find_secrets("\n".join(row for row in rows if row not in known))
    return secrets[0].kind if secrets else None


def is_history_public(git: Git, ours: str, theirs: str | None, tips: Collection[str]) -> bool:
    """Whether every version of every note that a push of `ours` would send may be shown."""
    commits = git.text("rev-list", ours, *([f"^{theirs}"] if theirs else []), "--").split()
    changed = changes(git, commits)
    written = [each for sha in commits for each in changed.of(sha) if each.after.strip("0")]
    annotated = {each.path.replace("/", "") for each in written}
    if any(name.strip("0123456789abcdef") for name in annotated):
        return False
    if annotated != reached(git, annotated, tips):
        return False
    texts = read_blobs(git, list({each.after for each in written})).values()
    return not any(find_secrets(decode_document(text)) for text in texts)
