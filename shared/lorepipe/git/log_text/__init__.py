"""A streaming reader of what `git log`, `git show` and `git format-patch` print.

`formats` says what the input is, `entries` cuts a log at its commits, and `contents` reads one
entry. Cutting is cheap and reading is not, so an entry is read only when its text is needed.
"""
