"""Whether any record can be a directive. Whom to trust is never for `--fix` to decide."""

import os
from collections.abc import Iterator
from shlex import quote

from lorepipe.git.repository import Repository
from lorepipe.protocol.declaration import Writer
from lorepipe.protocol.trust import TrustPolicy
from lorepipe.setup.doctor.finding import Finding, failed, passed, skipped, warned

_RECENT_COMMITS = 20


def trusted_author(repo: Repository) -> Iterator[Finding]:
    name = "trusted-author"
    authors = set(filter(None, repo.config.all("commitlore.trustedauthor")))
    # Unlike user.email, this heeds author.email and the environment, as a commit does.
    identity = repo.text("var", "GIT_AUTHOR_IDENT", ok=(0, 128)).rpartition("> ")[0]
    address = identity.rpartition("<")[2]
    if not address:
        yield warned(name, "git does not know who you are", "git config user.email ADDRESS")
    elif TrustPolicy(authors).trusts(Writer(f"{identity}>", "")):
        yield passed(name, f"records authored by {address} can be directives")
    else:
        whose = f"{address} is not trusted, so your" if authors else "nobody is trusted, so all"
        trust = f"git config --add commitlore.trustedAuthor {quote(address)}"
        yield warned(name, f"{whose} records are claims", trust)


def signatures(repo: Repository) -> Iterator[Finding]:
    name = "signatures"
    if not repo.config.flag("commitlore.requiresigneddirective"):
        yield skipped(name, "not required, so whoever forges a trusted address is trusted")
        return
    signers = set(filter(None, repo.config.all("commitlore.trustedsigner")))
    verified = _verified_keys(repo)
    add_signer = "git config --add commitlore.trustedSigner"
    if signers.intersection(verified):
        yield passed(name, "git verifies a recent commit as signed by a trusted key")
    elif repo.config.get("gpg.format") == "ssh" and not _has_allowed_signers(repo):
        detail = "git cannot verify SSH signatures without a file of allowed signers"
        yield failed(name, detail, "git config gpg.ssh.allowedSignersFile FILE")
    elif not signers:
        # The key is left for the user to name: the latest signer need not be one to trust.
        detail = "signatures are required but no key is trusted, so all records are claims"
        yield failed(name, detail, f"{add_signer} FINGERPRINT")
    elif verified:
        detail = f"recent commits are signed by {verified[0]}, which is not a trusted key"
        yield warned(name, detail, f"{add_signer} FINGERPRINT")
    else:
        detail = f"none of the last {_RECENT_COMMITS} commits has a signature that git verifies"
        is_signing = repo.config.flag("commit.gpgsign")
        mend = "git verify-commit HEAD" if is_signing else "git config commit.gpgSign true"
        yield warned(name, detail, mend)


def _verified_keys(repo: Repository) -> list[str]:
    if not repo.head:
        return []
    recent = (f"--max-count={_RECENT_COMMITS}", "--format=%G? %GF", repo.head, "--")
    # The rev-list of git 2.39 reads no `gpg.*` setting, and so verifies no SSH signature.
    report = repo.text("log", "--encoding=UTF-8", *recent, ok=(0, 128))
    return [line[2:] for line in report.split("\n") if line.startswith("G ")]


def _has_allowed_signers(repo: Repository) -> bool:
    path = repo.text("config", "--type=path", "gpg.ssh.allowedSignersFile", ok=(0, 1))
    return os.path.isfile(os.path.join(repo.directory, path))
