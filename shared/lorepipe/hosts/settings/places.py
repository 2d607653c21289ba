"""Where each host keeps its settings. Paths are relative to the root of the work tree."""

import os
from typing import NamedTuple


class Host(NamedTuple):
    name: str
    programs: tuple[str, ...]
    folder: str
    """Its folder, in a project and in the user's home."""
    hooks_file: str
    server_file: str
    next_step: str
    local_hooks_file: str | None = None
    """Settings that are by convention never committed."""
    signs: tuple[str, ...] = ()
    """Other files that show that a project uses it."""
    home_variable: str | None = None
    timeout: int = 10
    is_flat: bool = False
    """Its handlers carry their own matcher, and are not in groups."""
    allows_comments: bool = False
    server_fields: tuple[tuple[str, object], ...] = ()

    @property
    def hook_files(self) -> list[str]:
        return list(filter(None, [self.hooks_file, self.local_hooks_file]))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*self.hook_files, self.server_file]))

    @property
    def user_folder(self) -> str:
        chosen = os.environ.get(self.home_variable) if self.home_variable else None
        return chosen or os.path.join(os.path.expanduser("~"), self.folder)

    @property
    def user_hooks_file(self) -> str:
        return os.path.join(self.user_folder, os.path.basename(self.hooks_file))


_HOSTS = (
    Host(
        "claude-code",
        programs=("claude",),
        folder=".claude",
        hooks_file=".claude/settings.json",
        local_hooks_file=".claude/settings.local.json",
        server_file=".mcp.json",
        signs=("CLAUDE.md",),
        home_variable="CLAUDE_CONFIG_DIR",
        next_step="start a new Claude Code session, and approve the commitlore MCP server",
    ),
    Host(
        "codex",
        programs=("codex",),
        folder=".codex",
        hooks_file=".codex/hooks.json",
        server_file=".codex/config.toml",
        home_variable="CODEX_HOME",
        next_step="in Codex, trust this project, then the hook in /hooks, or it is skipped",
    ),
    Host(
        "gemini",
        programs=("gemini",),
        folder=".gemini",
        hooks_file=".gemini/settings.json",
        server_file=".gemini/settings.json",
        signs=("GEMINI.md",),
        timeout=10_000,  # Milliseconds.
        allows_comments=True,
        next_step="start a new Gemini CLI session, and trust this folder if it asks",
    ),
    Host(
        "cursor",
        programs=("cursor", "cursor-agent"),
        folder=".cursor",
        hooks_file=".cursor/hooks.json",
        server_file=".cursor/mcp.json",
        signs=(".cursorrules",),
        is_flat=True,
        allows_comments=True,
        # Cursor need not start a server in the project.
        server_fields=(("type", "stdio"), ("args", ["-C", "${workspaceFolder}"])),
        next_step="in Cursor's settings, turn on the commitlore MCP server",
    ),
)
HOSTS = {host.name: host for host in _HOSTS}
