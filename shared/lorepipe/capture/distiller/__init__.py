"""Drafts without a model, from what was plainly said."""
