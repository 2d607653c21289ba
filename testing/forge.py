"""A forge on this machine: a bare remote, a stand-in for its API, and a runner's checkout."""

import itertools
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from testing.repo import Repo

TOKEN = "stand-in-token-4821"
BOT = "github-actions[bot]"
ZERO = "0" * 40


class StandIn(ThreadingHTTPServer):
    """The few routes of GitHub and GitLab that a job uses.

    `answers` overrides them by pattern, with a status, a body and perhaps headers. A list of such
    answers is used up, one for each request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.login = BOT
        self.comments, self.requests = [], []
        self.pulls, self.linked, self.answers = {}, {}, {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    @property
    def writes(self):
        return [method for method, _, _ in self.requests if method != "GET"]

    def comment(self, login, body):
        names = {"user": {"login": login}, "author": {"username": login}}
        self.comments.append({"id": len(self.comments) + 1, "body": body, **names})
        return self.comments[-1]

    def answer(self, method, path, query, body):
        for pattern, answer in self.answers.items():
            if answer and re.search(pattern, f"{method} {path}"):
                return answer.pop(0) if isinstance(answer, list) else answer
        *_, kind, last = path.split("/")
        if path == "/user" and self.login == BOT:
            return 403, {"message": "Resource not accessible by integration"}
        if path == "/user":
            return 200, {"login": self.login, "username": self.login}
        if method == "POST":
            return 201, self.comment(self.login, body["body"])
        if method in ("PATCH", "PUT"):
            self.comments[int(last) - 1].update(body)
            return 200, self.comments[int(last) - 1]
        if last in ("comments", "notes"):
            size, page = int(query["per_page"][0]), int(query["page"][0])
            return 200, self.comments[size * (page - 1) : size * page]
        if "/commits/" in path:
            return 200, [self.pulls[number] for number in self.linked.get(kind, ())]
        if last.isdigit() and int(last) in self.pulls:
            return 200, self.pulls[int(last)]
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.requests.append((self.command, url.path, self.headers))
        status, body, *extra = self.server.answer(self.command, url.path, parse_qs(url.query), sent)
        self.send_response(status)
        for name, value in dict(*extra).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = do_PUT = respond  # noqa: N815

    def log_message(self, *words):
        pass


class Site:
    """`repo` is a developer's clone, with which the test also plays the forge's merge button."""

    def __init__(self, folder, api):
        self.folder, self.api = folder, api
        self.remote = Repo.init(folder / "remote.git", "--bare")
        self.repo = Repo.init(folder / "dev")
        self.repo.git("remote", "add", "origin", self.remote.path.as_uri())
        self.summary = folder / "summary.md"
        self.heads = {}
        self._clones = itertools.count()
        self.repo.commit("Start", "README")
        self.push()

    def push(self, *refspecs):
        self.repo.git("push", "--quiet", "--force", "origin", *(refspecs or ["main"]))

    def branch(self, name="topic"):
        self.repo.git("switch", "--quiet", "--create", name, "main")

    def propose(self, number=7, place="pull"):
        """Only the forge's own ref holds the commits, as for a fork."""
        self.heads[number] = self.repo.head
        self.push(f"HEAD:refs/{place}/{number}/head")

    def squash(self, number=7, message=None):
        self.repo.git("switch", "--quiet", "main")
        self.repo.git("merge", "--quiet", "--squash", self.heads[number])
        self.repo.commit(message or f"The change (#{number})\n")
        return self.merged(number)

    def merged(self, number=7):
        sha = self.repo.head
        closing = {"state": "closed", "merged_at": "2026-02-01T10:00:00Z", "merge_commit_sha": sha}
        self.api.pulls[number] = self.pull(number) | closing
        self.api.linked[sha] = [number]
        self.push()
        return sha

    def clone(self, *options):
        return self.remote.clone(self.folder / f"clone{next(self._clones)}", *options)

    def teammate(self):
        clone = self.clone()
        clone.git("fetch", "origin", "+refs/notes/*:refs/notes/remotes/origin/*")
        return clone

    @property
    def noted(self):
        return set(self.remote.git("notes", "--ref=commitlore", "list").split()[1::2])

    def pull(self, number=7, owner="acme"):
        return {
            "number": number,
            "state": "open",
            "title": "$(echo title) ::error::title",
            "merged_at": None,
            "merge_commit_sha": None,
            "head": {"ref": "topic", "sha": self.heads[number], "repo": _repository(owner)},
            "base": {"ref": "main", "sha": self.remote.head, "repo": _repository()},
        }

    def on_pull(self, *args, pull=None, event="pull_request", **options):
        pull = pull or self.pull()
        payload = {"action": "synchronize", "number": pull["number"], "pull_request": pull}
        return self.github(event, payload, *args, **options)

    def on_push(self, before, *args, ref="refs/heads/main", after=None, **options):
        payload = {"ref": ref, "before": before, "after": after or self.repo.head, "commits": []}
        return self.github("push", payload, *args, **options)

    def github(self, event, payload, *args, checkout=None, env=None):
        path = self.folder / "event.json"
        path.write_text(json.dumps({"repository": _repository(), **payload}))
        variables = {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(path),
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_API_URL": self.api.url,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_STEP_SUMMARY": str(self.summary),
        }
        return self.job(self.command("github", *args), variables | (env or {}), checkout)

    def gitlab(self, *args, **variables):
        known = {"CI_API_V4_URL": self.api.url, "CI_PROJECT_ID": "42", "CI_JOB_TOKEN": TOKEN}
        known |= {"CI_DEFAULT_BRANCH": "main", "CI_COMMIT_SHA": self.repo.head}
        return self.job(self.command("gitlab", *args), known | variables)

    def command(self, *args):
        return "commitlore", "ci", *args

    def job(self, command, variables, checkout=None):
        """Like a runner: a fresh clone, no notes and no git identity."""
        own = {k: v for k, v in os.environ.items() if not k.startswith(("CI_", "GITLAB_"))}
        env = own | {"GIT_CONFIG_GLOBAL": os.devnull} | variables
        result = (checkout or self.clone()).run(*command, env=env)
        assert TOKEN not in result.stdout + result.stderr
        return result


def _repository(owner="acme"):
    return {
        "id": 1,
        "full_name": f"{owner}/shop",
        "fork": owner != "acme",
        "default_branch": "main",
    }
