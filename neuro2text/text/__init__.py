"""Tokens, normalisation and pronunciations."""
