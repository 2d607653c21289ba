"""Build a throwaway repository and run the real tools on it: first with no record, then one."""

import argparse

from lorepipe import wire
from lorepipe.cli.sandbox import Sandbox, open_sandbox
from lorepipe.cli.tool import CLEAN, FINDING, Output, Tool

CHARGE = "def charge(order):\n    return gateway.post(order)\n"
RETRY = "\n\ndef charge_with_retries(order):\n    return retry(charge, order, attempts=3)\n"
REVERT = """\
Revert "Retry failed payments"

The gateway times out after it has taken the money, so a retry charged twice.
"""
DECISION = """\
Keep sessions in signed cookies

Limit: a cookie holds 4 KB, so a session carries ids and nothing else
Ruled-out: Redis for session storage | nobody is on call for another service
Warn: rotating the signing key logs everyone out
Record-Id: r-cookie01
"""
COOKIES = "def save(session, response):\n    response.set_cookie('session', sign(session))\n"
REDIS = (
    "import redis\n\n\ndef save(session, response):\n    redis.Redis().set(session.id, session)\n"
)
PIPE = "git log | cl-parse | cl-guard --text"


def run(args: argparse.Namespace, out: Output) -> None:
    for play in (_play_plain_history, _play_written_record):
        with open_sandbox() as repo:
            play(out, repo)
    if out.as_text:
        out.print("# Next: run `commitlore init` in a repository of yours.\n")


def _play_plain_history(out: Output, repo: Sandbox) -> None:
    repo.commit("Take payments", {"pay.py": CHARGE})
    repo.commit("Retry failed payments", {"pay.py": CHARGE + RETRY})
    repo.commit(REVERT, {"pay.py": CHARGE})
    caption = "An ordinary history, with no trailers. Ask it a question."
    _show(out, repo, caption, "commitlore why 'why do we not retry payments?' --limit 1", CLEAN)

    repo.write({"checkout.py": RETRY})
    caption = "Someone writes the reverted code again, in another file. The guard knows it."
    _show(out, repo, caption, "commitlore guard --mine", FINDING)


def _play_written_record(out: Output, repo: Sandbox) -> None:
    repo.commit(DECISION, {"session.py": COOKIES})
    _show(out, repo, "A commit records what its diff cannot say.", "git log --format=%B", CLEAN)

    repo.git.run("mv", "session.py", "login.py")
    repo.commit("Rename the session module", {})
    caption = "The file is renamed, and the decision follows it."
    _show(out, repo, caption, "cl-context --text login.py", CLEAN)

    proposal = f"{PIPE} --proposal 'Log failed sign-ins'"
    _show(out, repo, "An unrelated plan passes.", proposal, CLEAN)

    repo.write({"login.py": REDIS})
    caption = "Someone edits login.py to keep sessions in Redis. The pipe catches it."
    _show(out, repo, caption, PIPE, FINDING)


def _show(out: Output, repo: Sandbox, caption: str, command: str, status: int) -> None:
    output = repo.shell(command, expected_status=status).strip()
    scene = "\n".join(filter(None, [f"# {caption}", f"$ {command}", output, f"[exit {status}]"]))
    if out.as_text:
        out.print(f"{scene}\n\n")
    else:
        out.write(wire.Notice("demo", scene))
    out.flush()


tool = Tool(
    name="commitlore",
    about=__doc__,
    example="commitlore demo",
    add_arguments=lambda parser: None,
    run=run,
)
