"""Records for past commits, reconstructed from their own messages and diffs."""
