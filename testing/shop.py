"""The small project in which the manual's examples run."""

from testing.repo import Repo

SESSION = """\
class Session:
    def save(self, response):
        response.set_cookie("session", sign(self.ids))
"""
QUEUE = """\
class Queue:
    def push(self, job):
        self.jobs.append(job)

    def pop(self):
        return self.jobs.pop()
"""
COOKIES = """\
Keep sessions in signed cookies

Limit: a session must fit in a 4 KB cookie
Ruled-out: Redis for session storage | nobody is on call for another service
Provenance: authored
Record-Id: r-cookie01
"""
OLDEST_FIRST = """\
Take the oldest job first

Warn: refunds must run after the payment that they undo
Unverified: order under more than one worker
Record-Id: r-oldest01
"""
LEASES = """\
Add leases

Limit: a lease lasts 30 seconds, the broker's maximum
Record-Id: r-lease1
"""
RENEWAL = """\
Store renewals

Warn: renew the lease before the write
Undo: permanent
Follows: r-lease1
Record-Id: r-lease2
"""


def open_shop(folder):
    """A clone on `main`, which its remote has, with two more records on the branch `feature`."""
    shop = Repo.init(folder / "shop")
    shop.commit("Start the shop", files={"README.md": "# Shop\n", "src/queue.py": QUEUE})
    shop.commit(COOKIES, files={"src/auth/session.py": SESSION})
    shop.commit(OLDEST_FIRST, files={"src/queue.py": QUEUE.replace("pop()", "pop(0)")})
    shop.git("switch", "--quiet", "--create", "feature")
    shop.commit(LEASES, files={"src/lease.py": "SECONDS = 30\n"})
    shop.commit(RENEWAL, files={"src/renewal.py": "TABLE = 'renewals'\n"})
    shop.git("switch", "--quiet", "main")

    Repo.init(folder / "origin.git", "--bare")
    shop.git("remote", "add", "origin", "../origin.git")
    shop.git("push", "--quiet", "--set-upstream", "origin", "main")
    # As after `commitlore init` and a fetch, but without the cost of its hooks.
    shop.git("config", "commitlore.trustedAuthor", "ada@example.com")
    notes = "+refs/notes/commitlore*:refs/notes/remotes/origin/commitlore*"
    shop.git("config", "--add", "remote.origin.fetch", notes)
    shop.git("fetch", "--quiet")
    return shop
