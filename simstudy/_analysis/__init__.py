"""From risks to slopes, verdicts, checks and comparisons. Pure functions."""
