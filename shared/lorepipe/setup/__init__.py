"""Setting a repository up for lorepipe, and undoing that."""
