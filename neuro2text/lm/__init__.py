"""Stored language models: an n-gram and its lexicon in one folder, built from text or imported."""
