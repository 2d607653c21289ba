"""Write records: draft them from conversations, verify them, and store them in git."""
