"""Encoders, heads and the saved model."""
