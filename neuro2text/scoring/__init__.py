"""Summaries of a decoder's output, the error budget, and submission files."""
