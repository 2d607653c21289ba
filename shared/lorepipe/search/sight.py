"""Which declarations the full-text tables were filled from."""

import msgspec

from lorepipe.history.graph import Reach, Span
from lorepipe.history.index import code_fingerprint
from lorepipe.history.view import View


class Sight(msgspec.Struct, array_like=True):
    """Differs whenever the declarations that a view sees may."""

    basis: str
    """While this stays the same, the index only gains declarations."""
    newest: int
    spans: list[Span]

    @classmethod
    def of(cls, view: View, at: float | None) -> "Sight":
        basis = code_fingerprint(), view.build, view.store.get("notes"), at
        (newest,) = view.store.run("SELECT coalesce(max(id), 0) FROM declarations").fetchone()
        return cls(repr(basis), newest, view.reach.spans)

    @classmethod
    def read(cls, stamp: str | None) -> "Sight | None":
        try:
            return msgspec.json.decode(stamp or "", type=cls)
        except msgspec.DecodeError:
            return None

    @property
    def stamp(self) -> str:
        return msgspec.json.encode(self).decode()

    def commits_since(self, earlier: "Sight") -> list[Span]:
        """Those that came into sight, or left it."""
        return Reach(self.spans).differing(Reach(earlier.spans))
