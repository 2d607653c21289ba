"""What our git hooks do."""
