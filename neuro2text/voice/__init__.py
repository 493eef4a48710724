"""Speech as mel frames: their definition, alignment, vocoders, text-to-speech and scores."""
