"""The page of figures, its plot and the README's headline, made from the result files."""
