"""Scoring candidate sentences with a Hugging Face causal language model."""
