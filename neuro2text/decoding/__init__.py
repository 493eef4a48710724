"""From phoneme evidence to sentences: the search, n-best lists, merging, confidence and tuning."""
