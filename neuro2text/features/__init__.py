"""Fixed transforms of the signal, shared by training and decoding."""
