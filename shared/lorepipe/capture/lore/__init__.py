"""Moving in from Lore: its YAML decision files become notes."""
