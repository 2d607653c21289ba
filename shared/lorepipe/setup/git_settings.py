"""This clone's git config: whom it trusts, and that a fetch brings the notes."""

from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.git.notes import NOTES_REF, fetch_refspec, refspec_stamp
from lorepipe.git.repository import Repository
from lorepipe.setup.choices import Choices, Proposal
from lorepipe.setup.plan import ConfigEdit
from lorepipe.setup.receipt import amending, read_receipt
from lorepipe.storage import write_whole
from lorepipe.wire import Change, Check

_TRUSTED = "commitlore.trustedAuthor"
# These fetch straight into our own ref, and so fail on an unpushed note or lose it.
_UNSAFE_REFSPECS = {f"{force}{r}:{r}" for force in ("", "+") for r in ("refs/notes/*", NOTES_REF)}


class _Remembered(NamedTuple):
    edit: ConfigEdit
    starts_fetching_notes: bool = False

    def describe(self) -> Change | None:
        return self.edit.describe()

    def apply(self) -> None:
        edit = self.edit
        with amending(edit.repo.common_dir) as receipt:
            settings = receipt.config_removed if edit.remove else receipt.config_added
            settings.add((edit.key, edit.value))
        if self.starts_fetching_notes:
            write_whole(refspec_stamp(edit.repo), b"", durable=False)
        edit.apply()


def trust_author(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    address = repo.config.get("author.email") or repo.config.get("user.email")
    if not address:
        detail = "git has no user.email, so no record here can be a directive"
        yield Check(_TRUSTED, "warn", detail, "git config user.email ADDRESS && commitlore init")
    elif address not in repo.config.all(_TRUSTED.lower()):
        yield _Remembered(ConfigEdit(repo, _TRUSTED, address, f"trust the records of {address}"))


def fetch_notes(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    for remote in repo.config.subsections("remote", "fetch"):
        key = f"remote.{remote}.fetch"
        held = repo.config.all(key)
        # A mirror fetches every ref as it is.
        if not repo.config.local(key) or any(s.lstrip("+").startswith("refs/*") for s in held):
            continue
        unsafe = sorted(_UNSAFE_REFSPECS.intersection(held))
        if fetch_refspec(remote) not in held:
            edit = ConfigEdit(repo, key, fetch_refspec(remote), f"fetch {remote}'s notes")
            yield _Remembered(edit, starts_fetching_notes=not unsafe)
        for refspec in unsafe:
            detail = f"stop fetching {remote}'s notes over this clone's own"
            yield _Remembered(ConfigEdit(repo, key, refspec, detail, remove=True))


def restore(repo: Repository, choices: Choices) -> Iterator[Proposal]:
    receipt = read_receipt(repo.common_dir)
    fetch_keys = [f"remote.{name}.fetch" for name in repo.config.subsections("remote", "fetch")]
    for key, value in sorted(receipt.config_removed):
        if key in fetch_keys:
            yield ConfigEdit(repo, key, value, f"put {value} back in {key}")
    for key, value in sorted(receipt.config_added):
        # A remote that is renamed takes the refspec along.
        for place in fetch_keys if key.startswith("remote.") else [key]:
            yield ConfigEdit(repo, place, value, f"take {value} out of {place}", remove=True)
