"""Records carried through amends, rebases, cherry-picks, resets and squashes."""
