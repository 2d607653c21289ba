"""A mined record, and the reason that its author gave."""

import re
from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from lorepipe.git.commits import Commit
from lorepipe.protocol.records import Declaration
from lorepipe.text import decode
from lorepipe.wire import Origin, Trailer

NO_REASON = "no reason was given"

_LONGEST_REASON = 400
_FORMULAS = (
    r"(?i)this (?:\w++ ){0,2}reverts (?:the )?commits?\s++[0-9a-f]{7,64}\b"
    r"(?:,?\s++reversing\s++changes\s++made\s++to\s++[0-9a-f]{7,64})?[.,:]?"
    r"|\(cherry picked from commit [0-9a-f]++\)|<!--(?s:.{0,2000}?)-->"
)
_BOOKKEEPING = (
    r"(?i)[\w-]{1,30}-(?:by|id|to|on):|cc:|refs:|git-svn-id:|#? ?conflicts:|-{3,}$"
    r"|(?:\* )?revert \".*\"$"
    r"|(?:[-*] )?(?:(?:close|fixe?|resolve|revert|ref|see|pr-url)[sd]?:? )?"
    r"(?:(?:[\w./-]*+#\d++|https?://\S++)[,. ]*+)++$"
)


class Signature(Struct, array_like=True):
    """The commit that a mined record is credited to."""

    sha: str
    author: str
    time: int
    subject: str

    @classmethod
    def of(cls, commit: Commit) -> Self:
        subject = decode(commit.message).strip().partition("\n")[0].strip()
        return cls(commit.sha, commit.author, commit.time, subject)


class Mined(Struct):
    """A decision that history implies. Its text is neither masked nor screened yet."""

    ref: str
    origin: Origin
    sha: str
    author: str
    time: int
    subject: str
    trailers: list[Trailer]
    paths: list[str]
    document: str | None = None
    is_retired: bool = False
    text: str = ""
    """A document's whole body."""

    def declare(self) -> Declaration:
        """Return it as the declaration of a record with no id and nobody to vouch for it."""
        return Declaration(
            ref=self.ref,
            id=None,
            trailers=self.trailers,
            recovered=False,
            source="commit",
            sha=self.sha,
            author=self.author,
            time=self.time,
            subject=self.subject,
            paths=self.paths,
            scoped=False,
            writers=[],
        )


def make_record(
    origin: Origin, name: str, by: Signature, trailers: list[Trailer], paths: Iterable[str]
) -> Mined:
    """Make a record whose ref depends only on its commit, and on a `name` within that commit."""
    from hashlib import sha256

    ref = "r-" + sha256(f"{origin} {by.sha} {name}".encode(errors="replace")).hexdigest()[:12]
    trailers = [*trailers, Trailer("Provenance", "reconstructed")]
    return Mined(ref, origin, by.sha, by.author, by.time, by.subject, trailers, sorted(set(paths)))


def make_ruling(alternative: str, reason: str) -> Trailer:
    """Write a `Ruled-out` line. A bar in the alternative would be read as its end."""
    alternative = shorten(alternative.replace("|", "/"))
    return Trailer("Ruled-out", f"{alternative} | {shorten(reason) or NO_REASON}")


def list_paragraphs(message: bytes) -> list[str]:
    """Return the paragraphs of a message's body, less what git and forges put there."""
    body = re.sub(_FORMULAS, "", decode(message).strip().partition("\n")[2])
    paragraphs = []
    for paragraph in re.split(r"\n[ \t\r]*+\n", body):
        lines = [line.strip() for line in paragraph.strip().splitlines()]
        if lines and not lines[0].lstrip("# ").startswith("Conflicts:"):
            paragraphs.append(" ".join(line for line in lines if not re.match(_BOOKKEEPING, line)))
    return [text.strip(" ,") for text in paragraphs if re.search(r"[^\W\d_]", text)]


def shorten(text: str, size: int = _LONGEST_REASON) -> str:
    """Put text on one line, and cut it after a whole sentence or word.

    It is masked first, since a secret that is cut in two would no longer be recognised.
    """
    from lorepipe.protocol.secrets import mask

    if len(text := " ".join(text.split())) <= size or len(text := mask(text)) <= size:
        return text
    sentences = text[:size].rpartition(". ")[0]
    return f"{sentences}." if len(sentences) > size // 2 else text[:size].rsplit(" ", 1)[0] + "…"
