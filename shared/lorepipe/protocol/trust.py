"""How far a reader may rely on a record. Every route grades here; screening may then block."""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from lorepipe.protocol.declaration import Declaration, Writer
from lorepipe.protocol.vocabulary import values
from lorepipe.wire import Record, Trust

_CAPS_AT_CLAIM = frozenset({"recovered", "reverted"})


class TrustPolicy(Struct):
    authors: Collection[str] = ()
    """Names, addresses or `Name <address>`, each matched whole."""
    is_signed: Callable[[str], bool] | None = None
    """Whether a trusted key signed this commit. None where signatures are not required."""

    def trusts(self, writer: Writer) -> bool:
        name, _, address = writer.author.rpartition(" <")
        address = address.removesuffix(">")
        # A stranger may put a trusted address in the name field.
        spellings = (writer.author, address) if "@" in name else (writer.author, address, name)
        if not any(spelling and spelling in self.authors for spelling in spellings):
            return False
        return self.is_signed is None or self.is_signed(writer.sha)


def grade(record: Record, declarations: Sequence[Declaration], policy: TrustPolicy) -> Trust:
    if "collision" in record.flags:
        return "blocked"
    if not policy.authors or record.lifecycle != "active":
        return "claim"
    # A note and a message on one commit mirror each other, and the lower trust wins.
    latest = (t for d in declarations if d.sha == record.sha for t in d.trailers)
    provenances = {*record.values("Provenance"), *values(latest, "Provenance")}
    if provenances != {"authored"} or not _CAPS_AT_CLAIM.isdisjoint(record.flags):
        return "claim"
    vouched = all(d.writers and all(map(policy.trusts, d.writers)) for d in declarations)
    return "directive" if vouched else "claim"
