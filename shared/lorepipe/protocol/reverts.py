"""What the message of `git revert` says was undone."""

import re

_REVERT = re.compile(
    r"^(?:This )?[Rr]everts commit ([0-9a-f]{7,64})\b"
    r"(?:[^\n]{0,300}, reversing\s+changes made to ([0-9a-f]{7,64}))?",
    re.MULTILINE,
)


def may_revert(raw: bytes) -> bool:
    return b"everts commit " in raw


def reverted_commits(message: str) -> list[tuple[str, str | None]]:
    """Each reverted commit and, if it is a merge, the parent that was kept. Ids may be short."""
    return [(found[1], found[2]) for found in _REVERT.finditer(message)]


def reverted_subject(subject: str) -> str | None:
    """The subject that git quotes in a revert's own. It outlives a rebase, as the id does not."""
    verb, _, quoted = subject.partition(" ")
    if verb == "Reapply":
        return f"Revert {quoted}"
    is_quoted = verb == "Revert" and quoted.startswith('"') and quoted.endswith('"')
    return quoted[1:-1] if is_quoted else None
