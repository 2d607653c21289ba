"""Our git hooks, installed beside whatever hooks and hook managers a repository already has."""

from lorepipe.setup.git_hooks.installation import install, uninstall
from lorepipe.setup.git_hooks.report import status
from lorepipe.setup.git_hooks.table import HOOKS, Hook

__all__ = ["HOOKS", "Hook", "install", "status", "uninstall"]
