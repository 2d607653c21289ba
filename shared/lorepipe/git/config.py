"""Git's configuration, read once."""

from collections.abc import Iterator

from lorepipe.decoding import decode

LIST_CONFIG = ("config", "--list", "--show-scope", "-z")


class Config:
    """Keys are as git lists them: section and name in lower case, a subsection as written."""

    def __init__(self, listing: bytes) -> None:
        self._entries: dict[str, list[tuple[str, str]]] = {}
        fields = decode(listing).split("\0")
        for scope, entry in zip(fields[0::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            self._entries.setdefault(key, []).append((scope, value if has_value else "true"))

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def all(self, key: str) -> list[str]:
        return [value for _, value in self._entries.get(key, ())]

    def get(self, key: str) -> str | None:
        return next(reversed(self.all(key)), None)

    def local(self, key: str) -> str | None:
        """The value that this clone's own config sets."""
        entries = reversed(self._entries.get(key, ()))
        return next((value for scope, value in entries if scope in ("local", "worktree")), None)

    def flag(self, key: str) -> bool:
        """False if unset. A value that is no boolean counts as true."""
        return (self.get(key) or "").lower() not in ("", "false", "no", "off", "0")

    def subsections(self, section: str, name: str) -> list[str]:
        """`subsections("remote", "url")` names the remotes."""
        prefix, suffix = f"{section}.", f".{name}"
        keys = (key.removeprefix(prefix) for key in self if key.startswith(prefix))
        return [key.removesuffix(suffix) for key in keys if key.endswith(suffix)]
