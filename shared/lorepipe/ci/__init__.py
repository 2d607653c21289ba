"""The jobs that run in a forge's CI."""
