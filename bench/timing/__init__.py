"""The speed table, and the work that each of its rows times."""
