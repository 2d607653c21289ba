"""Records across amends, rebases, cherry-picks and resets.

`rebases`, `picks` and `resets` work out which commits became which. `carrying` moves their
records, and `losses` words what could not be moved.
"""
