"""Whom a repository trusts, as its git config says."""

import functools

from lorepipe.git.repository import Repository
from lorepipe.protocol.trust import TrustPolicy

# Not rev-list, which in git 2.39 reads no `gpg.*` setting and so verifies no SSH signature.
_SIGNATURE = ("log", "--no-walk", "--no-show-signature", "--encoding=UTF-8", "--format=%G? %GF")


def trust_policy(repo: Repository) -> TrustPolicy:
    authors = frozenset(repo.config.all("commitlore.trustedauthor"))
    if not repo.config.flag("commitlore.requiresigneddirective"):
        return TrustPolicy(authors)
    signers = set(filter(None, repo.config.all("commitlore.trustedsigner")))

    # Never cached in the index: keys expire and are revoked.
    @functools.cache
    def is_signed(sha: str) -> bool:
        if not signers:
            return False
        report = repo.text(*_SIGNATURE, sha, "--", ok=(0, 128))
        status, _, fingerprint = report.rpartition("\n")[2].partition(" ")
        return status == "G" and fingerprint in signers

    return TrustPolicy(authors, is_signed)
