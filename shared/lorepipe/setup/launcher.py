"""Where this installation's tools are, for callers whose PATH may not lead to them."""

import os
import shutil
import sys
import sysconfig

from lorepipe.errors import LorepipeError


def installed_command(name: str) -> str:
    """The absolute path of a tool, such as `cl-hook`, from the installation that is running."""
    # Links are not followed: pipx's and Homebrew's outlive an upgrade, and their targets may not.
    beside_us = [os.path.dirname(os.path.abspath(sys.argv[0]))] if _is_tool(sys.argv[0]) else []
    for folder in (*beside_us, sysconfig.get_path("scripts"), *os.get_exec_path()):
        for suffix in (".exe", ".cmd", "") if os.name == "nt" else ("",):
            if os.path.isabs(folder) and (
                found := shutil.which(os.path.join(folder, name + suffix))
            ):
                return found
    raise LorepipeError(f"{name} is not installed; install lorepipe again")


def _is_tool(path: str) -> bool:
    return os.path.basename(path).startswith(("cl-", "commitlore"))
