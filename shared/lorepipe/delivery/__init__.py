"""Records as the text that an agent reads."""
