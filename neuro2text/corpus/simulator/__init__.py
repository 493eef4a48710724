"""A seeded simulator of speech motor cortex: sentences -> articulation -> crossings and band power."""
