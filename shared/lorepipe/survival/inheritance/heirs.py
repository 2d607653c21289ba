"""A record on its way from some commits to another."""

from msgspec import Struct

from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.scope import format_scope
from lorepipe.protocol.screening import shown
from lorepipe.survival.inheritance.paths import Scope
from lorepipe.survival.inheritance.sources import Sources
from lorepipe.wire import Gap, Notice, Record, Trailer


class Heir(Struct):
    """One record, with the declarations that count folded in."""

    declarations: list[Declaration]
    said: list[Trailer]
    """Its trailers, less its provenance and scope."""
    scopes: list[Scope]

    @property
    def latest(self) -> Declaration:
        return self.declarations[-1]

    @property
    def ref(self) -> str:
        return self.latest.ref

    @property
    def name(self) -> str:
        """For messages: an id is anyone's text."""
        return f"{shown(self.ref)} of {(self.latest.sha or '')[:12]}"

    @property
    def paths(self) -> set[str]:
        return {path for path, _ in self.scopes}

    @property
    def marks(self) -> list[Trailer]:
        """What inheritance adds. No inherited record is a directive, whoever commits it."""
        scopes = (Trailer("X-Scope", format_scope(*scope)) for scope in self.scopes)
        return [Trailer("Provenance", f"inherited {self.latest.sha}"), *scopes]

    @property
    def trailers(self) -> list[Trailer]:
        return [*self.said, *self.marks]

    def record(self, sha: str | None) -> Record:
        """As commit `sha` would state it, before the rest of history has a say."""
        return Record(
            id=self.latest.id,
            ref=self.ref,
            sha=sha,
            subject=self.latest.subject,
            source="note" if sha else "commit",
            trailers=self.trailers,
            paths=sorted(self.paths),
        )


class Inheritance(Struct):
    """`asides` tells of each record that is not carried as it was written."""

    sources: Sources
    heirs: list[Heir] = []
    reverted: list[Heir] = []
    asides: list[Notice | Gap] = []
