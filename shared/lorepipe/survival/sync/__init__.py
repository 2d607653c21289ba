"""Sharing notes with a remote: merged by record, never forced, and private until their commit."""

from lorepipe.survival.sync.exchange import DivergedError, sync, sync_remote

__all__ = ["DivergedError", "sync", "sync_remote"]
