"""Jobs that run in a forge's CI."""
