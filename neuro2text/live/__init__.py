"""Decoding a signal as it arrives: sources, the streaming pipeline, and where its words go."""
