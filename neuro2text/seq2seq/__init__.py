"""The other route from phonemes to text: a Transformer encoder-decoder, trained on corrupted text."""
