"""What we do when git or an agent host calls."""
