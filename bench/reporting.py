"""Result files: where they go, and what each says of the run that made it."""

import json
import os
import platform
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import lorepipe

RESULTS = Path(__file__).resolve().parent / "results"


def read_result(path):
    return json.loads(path.read_text("utf-8")) if path.exists() else None


def write_result(path, report):
    stamp = {"measured_at": now(), "lorepipe": lorepipe.__version__, "machine": machine()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(stamp | report, indent=2) + "\n", "utf-8")


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": next(models, platform.machine()),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "git": subprocess.check_output(["git", "version"], text=True).split()[2],
    }
