"""The CommitLore protocol as pure functions: no git, no files, no clock."""
