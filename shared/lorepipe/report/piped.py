"""What a stream holds that a report does not."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lorepipe import wire
from lorepipe.printable import counted

_SHOWN = (wire.Record, wire.Match, wire.Approval, wire.Problem)


def unshown(lines: Sequence[wire.Line]) -> Iterator[wire.Notice]:
    """Say which lines no report has a place for, so that their absence is not read as a pass."""
    tags = (line.__struct_config__.tag for line in lines if not isinstance(line, _SHOWN))
    if counts := Counter(tags):
        listed = ", ".join(counted(count, f"{tag} line") for tag, count in counts.items())
        yield wire.Notice("not-shown", f"a report has no place for {listed} of the stream")
