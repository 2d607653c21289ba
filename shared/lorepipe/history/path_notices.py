"""What to tell someone who asks about a path that history never held, or has moved."""

from collections.abc import Iterator, Sequence

from lorepipe.history.gaps import PARTIAL, SHALLOW
from lorepipe.history.memory import Memory
from lorepipe.wire import Notice


def path_notices(memory: Memory, paths: Sequence[str]) -> Iterator[Notice]:
    for path in paths:
        if not memory.ever_held(path):
            detail = f"this history never held {path}"
            if any(gap in memory.gaps for gap in (SHALLOW, PARTIAL)):
                detail = f"{path} is not in the part of history that this clone can see"
            yield Notice("unknown-path", detail)
        elif names := memory.successors(path):
            yield Notice("renamed-path", f"{path} was renamed to {', '.join(names)}")
