"""Error rates, their intervals, and submission files."""
