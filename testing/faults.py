"""Running a tool in a forked process that something bad happens to.

A fork skips Python's start-up, so hundreds of real deaths cost seconds.
"""

import ctypes
import functools
import importlib
import itertools
import os
import pkgutil
import resource
import signal
import sqlite3
import sys
import tempfile
import threading
import time
import traceback
import warnings
from contextlib import contextmanager, suppress

import pytest

from lorepipe_tools import commitlore
from testing.shell import Result

KILLED = -signal.SIGKILL
_CHANGES = {"os.chmod", "os.link", "os.remove", "os.rename", "os.rmdir", "os.truncate"}
_GIT_CHANGES = {"--add", "--unset-all", "fast-import", "fetch", "push", "update-ref"}
_STEP = "step\n"
_CANNOT = 125
_PRELOADED = "capture guard history hooks journal render rewrites setup sync"


@functools.cache
def _preload():
    """Import once what every fork would import again."""
    for package in (f"lorepipe.{name}" for name in _PRELOADED.split()):
        for module in pkgutil.walk_packages(
            importlib.import_module(package).__path__, f"{package}."
        ):
            with suppress(ModuleNotFoundError):  # The semantic extra is optional.
                importlib.import_module(module.name)


def forked(cwd, *words, stdin="", fault=None):
    """`commitlore WORDS`, after calling `fault` in its process."""
    _preload()
    (out, to_out), (err, to_err) = os.pipe(), os.pipe()
    with tempfile.TemporaryFile() as feed, warnings.catch_warnings(action="ignore"):
        feed.write(stdin.encode())
        feed.seek(0)
        if not (child := os.fork()):
            _be_the_tool(cwd, words, (feed.fileno(), to_out, to_err), fault)
    os.close(to_out)
    os.close(to_err)
    with open(out, errors="replace") as stdout, open(err, errors="replace") as stderr:
        said = stdout.read(), stderr.read()
    result = Result(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), *said)
    if result.status == _CANNOT:
        pytest.skip(result.stderr)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def _be_the_tool(cwd, words, streams, fault):
    status = 1
    try:
        os.setsid()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        sys.stdin, sys.stdout, sys.stderr = map(open, range(3), "rww")
        sys.argv, sys.dont_write_bytecode = ["commitlore", *words], True
        tempfile.tempdir = None
        os.chdir(cwd)
        if fault:
            fault()
        status = commitlore.main()
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def count_steps(cwd, *words, stdin=""):
    """Run the tool unharmed. Returns its result, and how many times it changed something."""
    result = forked(cwd, *words, stdin=stdin, fault=lambda: _watch(_mark_step))
    return result, result.stderr.count(_STEP)


def killed_before(step):
    def fault():
        steps = itertools.count(1)
        _watch(lambda: next(steps) == step and _die())

    return fault


def killed_after(seconds):
    return lambda: threading.Timer(seconds, _die).start()


def killed_writing(size):
    """The kernel ends it in mid-write, as any file grows past `size` bytes."""

    def fault():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        full_disk(size)()

    return fault


def full_disk(size):
    """No file can grow past `size` bytes."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def bound_by_modes():
    """Root ignores files' modes until it gives up its capabilities, for itself and for git."""
    if os.geteuid() == 0:
        libc = ctypes.CDLL(None)
        drop_from_bounding_set, dac_override, version_3 = 24, 1, 0x20080522
        header, none = (ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()
        if (
            sys.platform != "linux"
            or libc.prctl(drop_from_bounding_set, dac_override, 0, 0, 0)
            or libc.capset(header, none)
        ):
            os.write(2, b"root ignores modes, and cannot give up its capabilities here")
            os._exit(_CANNOT)


@contextmanager
def read_only(folder):
    """It holds for a tool that is `bound_by_modes`."""
    paths = [path for path in (folder, *folder.rglob("*")) if not path.is_symlink()]
    modes = {path: path.stat().st_mode for path in paths}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def _mark_step():
    os.write(2, _STEP.encode())


def _die():
    """With its children, as when a host's timeout ends a hook."""
    os.killpg(0, signal.SIGKILL)


def _watch(before_step):
    def audit(event, arguments):
        if event == "open":
            is_step = arguments[2] & (os.O_WRONLY | os.O_RDWR) and is_stored(arguments[0])
        elif event == "subprocess.Popen":
            is_step = _GIT_CHANGES.intersection(arguments[1])
        else:
            is_step = event in _CHANGES
        if is_step:
            before_step()

    def is_stored(path):
        return not isinstance(path, int) and path != os.devnull

    def connect(*arguments, **options):
        connection = plain_connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    def trace(statement):
        nonlocal is_writing
        if statement == "COMMIT" and is_writing:
            before_step()
        if statement.startswith("BEGIN"):
            is_writing = statement == "BEGIN IMMEDIATE"

    def fsync(descriptor):
        before_step()
        plain_fsync(descriptor)

    is_writing = False
    plain_connect, sqlite3.connect = sqlite3.connect, connect
    plain_fsync, os.fsync = os.fsync, fsync
    sys.addaudithook(audit)


def clock_at(seconds):
    def fault():
        time.time = lambda: seconds

    return fault
