"""Back-off n-gram models over integer words: look-up, estimation, pruning and ARPA files."""
