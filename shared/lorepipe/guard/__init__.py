"""The guard: finds proposals that revive an alternative that was ruled out."""
