"""From checked drafts to the commit that they are for."""
