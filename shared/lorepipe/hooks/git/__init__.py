"""The handlers of our git hooks, kept apart so that each hook imports only what it needs."""
