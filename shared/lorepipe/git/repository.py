"""A repository as it stood when we opened it: where it is, its HEAD, a few refs and its config."""

import os
from collections.abc import Mapping

from lorepipe.decoding import decode
from lorepipe.errors import LorepipeError
from lorepipe.git.config import LIST_CONFIG, Config
from lorepipe.git.process import Git, GitError

TRUNK_REFS = {
    "origin/HEAD": "refs/remotes/origin/HEAD",
    "main": "refs/heads/main",
    "master": "refs/heads/master",
}
"""Where trunk is looked for, in order, unless it is configured."""

_LOCATE = ("rev-parse", "--git-dir", "--git-common-dir", "--is-inside-work-tree", "--show-cdup")
_LIST_REFS = ("for-each-ref", "--format=%(refname) %(objectname)", "refs/notes", "refs/replace")
# Hooks get these from git, some of them relative to the directory that they start in.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class NoRepositoryError(LorepipeError):
    """The directory is in no git repository."""


class Repository(Git):
    """Commands run at the root of the work tree, or in the git directory if there is none."""

    def __init__(self, directory: str = ".", *, inherit_location: bool = True) -> None:
        super().__init__(os.path.realpath(directory), _environment(os.environ, inherit_location))
        # Start-up is most of what a hook costs, so the three questions are asked at once.
        place = self.start([*_LOCATE, "--quiet", "--verify", "HEAD"])
        config, refs = self.start(LIST_CONFIG), self.start([*_LIST_REFS, *TRUNK_REFS.values()])
        try:
            git_dir, common_dir, in_tree, *rest = os.fsdecode(place.output(ok=(0, 1))).split("\n")
        except GitError as error:
            config.process.communicate()
            refs.process.communicate()
            if "not a git repository" in str(error):
                raise NoRepositoryError(f"{self.directory} is not in a git repository") from None
            raise
        self.config = Config(config.output())
        self.refs = dict(line.split(" ") for line in decode(refs.output()).split("\n") if line)
        self.git_dir = self._absolute(git_dir)
        self.common_dir = self._absolute(common_dir)
        self.root = self._absolute(rest[0]) if in_tree == "true" else None
        self.head = None if place.process.returncode else rest[-2]
        self.directory = self.root or self.git_dir
        if self.head is None:
            self.run("symbolic-ref", "HEAD")  # Fails if the branch is broken rather than unborn.

    @classmethod
    def find(cls, directory: str = ".") -> "Repository | None":
        try:
            return cls(directory)
        except NoRepositoryError:
            return None

    @property
    def is_shallow(self) -> bool:
        return os.path.exists(os.path.join(self.common_dir, "shallow"))

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.config)

    def find_commit(self, revision: str) -> str | None:
        verify = ("rev-parse", "--quiet", "--verify", "--end-of-options")
        # Two steps, since `:/text^{commit}` would search for the suffix too.
        found = self.text(*verify, revision, ok=(0, 1, 128))
        return (found and self.text(*verify, f"{found}^{{commit}}", ok=(0, 1, 128))) or None

    def commit(self, revision: str) -> str:
        if sha := self.find_commit(revision):
            return sha
        place = "shallow clone; run git fetch --unshallow" if self.is_shallow else "repository"
        raise LorepipeError(f"{revision or 'an empty revision'} names no commit in this {place}")

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.directory, path))


def _environment(given: Mapping[str, str], inherit_location: bool) -> dict[str, str]:
    environment = {name: value for name, value in given.items() if name not in _LOCATION_VARIABLES}
    if inherit_location:
        inherited = (name for name in _LOCATION_VARIABLES if given.get(name))
        environment |= {name: os.path.abspath(given[name]) for name in inherited}
    return environment
