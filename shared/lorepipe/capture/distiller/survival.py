"""Whether what was said still bears on the change that is being committed."""

import re
from functools import cached_property

from lorepipe.capture.distiller.reading import Candidate

_CODE = re.compile(r"`([^`]++)`|\b([A-Za-z0-9]++_\w++|[a-z]++[A-Z]\w++)")
_NAME = re.compile(r"[A-Za-z_]\w{2,}+")
_FILE = re.compile(r"^(?:\+\+\+ |diff --git |rename to )(.*+)", re.MULTILINE)
_REMOVED = re.compile(r"^-.*+", re.MULTILINE)
_ADDED_CODE = re.compile(r"^\+(?!\+\+|\s*+(?:#|//|/?\*|--)).*+", re.MULTILINE)


class Survivors:
    def __init__(self, diff: str) -> None:
        self._diff = diff

    def bear_out(self, candidate: Candidate) -> bool:
        if not self._files:
            return True
        names = _names(candidate.subject)
        if candidate.trailer.key == "Ruled-out":
            return not self._was_adopted(candidate.subject, names)
        if any(name in self._kept for name in names):
            return True
        # A limit often names what the code could not use, so there an absent name proves nothing.
        if names and candidate.trailer.key == "Warn":
            return False
        edited = {path.replace("\\", "/").rpartition("/")[2] for path in candidate.edited}
        return not edited or any(name in self._files for name in edited)

    def _was_adopted(self, alternative: str, names: set[str]) -> bool:
        """Whether it is a bare name that the change brings in after all."""
        if not names or " " in alternative:
            return False
        added = "\n".join(_ADDED_CODE.findall(self._diff))
        name = alternative.strip("`").removesuffix("()")
        return name in added and not any(name in line for line in _REMOVED.findall(self._diff))

    @cached_property
    def _files(self) -> str:
        return "\n".join(_FILE.findall(self._diff))

    @cached_property
    def _kept(self) -> str:
        return _REMOVED.sub("", self._diff)


def _names(text: str) -> set[str]:
    return {name for span, bare in _CODE.findall(text) for name in _NAME.findall(span or bare)}
