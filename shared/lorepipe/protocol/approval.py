"""Which records need a person's approval."""

from collections.abc import Iterable

from lorepipe.protocol.declaration import Declaration
from lorepipe.wire import Approval, Record

_TRIGGERS = ("Blast:system", "Undo:permanent")


def approvals(
    records: Iterable[Record], declarations: Iterable[Declaration] = ()
) -> list[Approval]:
    """`declarations` count too, so that no later edit or collision can hide a trigger."""
    declared: dict[str, list[Declaration]] = {}
    for declaration in declarations:
        declared.setdefault(declaration.ref, []).append(declaration)
    needed = []
    for record in records:
        versions = (record, *declared.get(record.ref, ()))
        said = {f"{t.key}:{t.value.lower()}" for version in versions for t in version.trailers}
        if triggers := [trigger for trigger in _TRIGGERS if trigger in said]:
            needed.append(Approval(record.ref, record.sha, triggers, record.subject))
    return needed
