"""Each host's settings files: where they are, and how our entries go in and come out."""
