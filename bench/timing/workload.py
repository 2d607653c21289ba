"""A private copy of a large history, the changes that rows make to it, and the stopwatch."""

import argparse
import contextlib
import functools
import itertools
import json
import os
import shlex
import shutil
import statistics
import string
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from pathlib import Path

from timing import transcripts

MAKE_HISTORY = Path(__file__).resolve().parent.parent / "make_history.py"
GIT_CONFIG = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n"
BRANCH_DISTANCE = 50
LOOKUPS_A_RUN = 5
DIFF_LINES = 2000

# wait4 reports the largest of a process and its children, which may be git. On Linux,
# getrusage also remembers the process that forked us, so the tool reads its own high-water mark.
REPORT_PEAK = """
import atexit, resource, sys

def report():
    if sys.platform == "linux":
        with open("/proc/self/status") as status:
            peak = 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(peak, file=sys.stderr)

atexit.register(report)
del sys.argv[0]
with open(sys.argv[0]) as script:
    exec(script.read())
"""


class Workload:
    """A command may name any public attribute, as in `cl-context {typical}`."""

    def __init__(self, folder, history, commits):
        self.path = folder / "history"
        if history:
            shutil.copytree(history, self.path, symlinks=True, copy_function=_copy_or_link)
            shutil.rmtree(self.path / ".git" / "lorepipe", ignore_errors=True)
        else:
            make = [sys.executable, MAKE_HISTORY, self.path, f"--commits={commits}"]
            subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
        self._ids = (f"r-bench{number:04}" for number in itertools.count())
        self._branches = None

        lines = map(json.loads, self._run(["cl-context"]).stdout.splitlines())
        records = [line for line in lines if line["type"] == "record"]
        listed = self._git("ls-files", "-z").split("\0")
        files = {name for name in listed if (self.path / name).is_file()}
        counts = Counter(path for record in records for path in record["paths"] if path in files)
        if not counts:
            sys.exit("no file of the history has a record: make one with make_history.py")
        median = statistics.median_low(counts.values())
        by_typicality = sorted(counts, key=lambda path: (abs(counts[path] - median), path))
        self._typical_paths = itertools.cycle(by_typicality)
        self.typical = by_typicality[0]
        self.busiest = max(counts, key=counts.get)
        self.message = folder / "message"
        self.message.write_text(_message(next(self._ids)) + f"Follows: {records[-1]['id']}\n")
        self.proposal = "Add a shared Redis queue in front of the billing worker"
        self.question = "why are the retries of the billing queue limited"
        self.diff = folder / "diff"
        self.diff.write_text(self._added_code(by_typicality))
        self.summary = {
            "tip": self._git("rev-parse", "HEAD").strip(),
            "commits": int(self._git("rev-list", "--count", "HEAD")),
            "active_records": len(records),
            "typical": {"path": self.typical, "records": median},
            "busiest": {"path": self.busiest, "records": counts[self.busiest]},
        }

    @functools.cached_property
    def long_transcript(self):
        return transcripts.write(self.path.with_name("long.jsonl"), megabytes=100)

    @functools.cached_property
    def short_transcript(self):
        return transcripts.write(self.path.with_name("short.jsonl"), megabytes=10)

    @contextlib.contextmanager
    def setting(self, key, value):
        self._git("config", key, value)
        yield
        self._git("config", "--unset", key)

    def time(self, command, must_print=None, stdin=None):
        """Seconds that the command takes. Only a pipe pays for a shell."""
        argv = self.argv(command)
        start = time.perf_counter()
        done = self._run(argv, subprocess.PIPE if must_print else subprocess.DEVNULL, stdin)
        seconds = time.perf_counter() - start
        if must_print and must_print.encode() not in done.stdout:
            sys.exit(f"`{shlex.join(argv)}` is incomplete: it left out {must_print}")
        return seconds

    def time_and_weigh(self, command):
        """Seconds, and the megabytes of the tool's own process at its peak."""
        tool, *arguments = self.argv(command)
        argv = [sys.executable, "-c", REPORT_PEAK, shutil.which(tool), *arguments]
        start = time.perf_counter()
        done = self._run(argv, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start, round(int(done.stderr.split()[-1]) / 1e6, 1)

    def argv(self, command):
        names = [name for _, name, _, _ in string.Formatter().parse(command) if name]
        filled = command.format_map({name: shlex.quote(str(getattr(self, name))) for name in names})
        return ["sh", "-c", filled] if " | " in command else shlex.split(filled)

    def time_lookup(self):
        """Seconds for one lookup of a typical path in the index, another each time."""
        return self._time_lookups(lambda path: self._memory.for_paths([path]))

    def time_first_lookup(self):
        """The same with the search for functions that moved in, which is done once for a file."""
        from lorepipe.history.query import records_for_paths

        return self._time_lookups(lambda path: records_for_paths(self._memory, [path]))

    def _time_lookups(self, look_up):
        samples = []
        for path in itertools.islice(self._typical_paths, LOOKUPS_A_RUN):
            start = time.perf_counter()
            records = look_up(path)
            samples.append(time.perf_counter() - start)
            if not records:
                sys.exit(f"the lookup of {path} found nothing")
        return statistics.median(samples)

    @functools.cached_property
    def _memory(self):
        from lorepipe.git.repository import Repository
        from lorepipe.history.memory import Memory

        return Memory.open(Repository(str(self.path)))

    def commit(self, *options):
        record_id = next(self._ids)
        with (self.path / self.typical).open("a") as file:
            file.write(f"# {record_id}\n")
        self._git("add", "--", self.typical)
        self._git("commit", "--quiet", f"--message={_message(record_id)}", *options)
        return record_id

    def commit_plainly(self):
        self._git("commit", "--quiet", "--allow-empty", "--message=Measure")

    def amend(self):
        return self.commit("--amend")

    def switch(self):
        """Alternate between two branches that parted a while ago, each with a record of its own."""
        if self._branches is None:
            self._git("switch", "--quiet", "--force-create", "bench-ahead")
            ahead = self.commit()
            self._git("switch", "--quiet", "--force-create", "bench-behind", f"@~{BRANCH_DISTANCE}")
            (self.path / self.typical).parent.mkdir(parents=True, exist_ok=True)
            behind = self.commit()
            self._branches = itertools.cycle([("bench-ahead", ahead), ("bench-behind", behind)])
        branch, record_id = next(self._branches)
        self._git("switch", "--quiet", branch)
        return record_id

    def _added_code(self, paths):
        """A diff that adds the history's own code, so it shares its words with the rulings."""
        patches, total = [], 0
        for path in paths:
            text = (self.path / path).read_text(errors="replace")
            lines = text.splitlines(keepends=True)[: DIFF_LINES - total]
            header = f"--- a/{path}\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n"
            patches.append(header + "".join(f"+{line}" for line in lines))
            if (total := total + len(lines)) == DIFF_LINES:
                break
        return "".join(patches)

    def _git(self, *arguments):
        return self._run(["git", *arguments]).stdout.decode()

    def _run(self, argv, stdout=subprocess.PIPE, stdin=None):
        feed = {"input": stdin} if stdin else {"stdin": subprocess.DEVNULL}
        done = subprocess.run(argv, cwd=self.path, stdout=stdout, stderr=subprocess.PIPE, **feed)
        is_finding = done.returncode == 1 and argv[0] == "cl-guard"
        # A real history may hold an old manifest that does not parse, which is a gap.
        is_gap = done.returncode == 3 and any(word.endswith("cl-mine") for word in argv)
        if done.returncode and not (is_finding or is_gap):
            sys.exit(f"`{shlex.join(argv)}` exited {done.returncode}: {done.stderr.decode()}")
        return done


def _message(record_id):
    return f"Measure\n\nLimit: the query must see this\nRecord-Id: {record_id}\n"


def _copy_or_link(source, target):
    """Git never rewrites a pack, and a million commits make gigabytes of them."""
    if Path(source).suffix == ".pack":
        with contextlib.suppress(OSError):
            return os.link(source, target)
    return shutil.copy2(source, target)


def seal(home):
    """Use this Python's tools, with their bytecode cached, and none of the user's git config."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "XDG_", "PYTHONDONTWRITEBYTECODE")):
            del os.environ[name]
    (home / ".gitconfig").write_text(GIT_CONFIG)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    os.environ.update(HOME=str(home), GIT_CONFIG_NOSYSTEM="1", PATH=path)


def ready_history(text):
    if not (Path(text) / ".git").is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not the root of a git repository")
    return Path(text)
