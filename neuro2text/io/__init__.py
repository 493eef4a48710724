"""Reading what users save, and writing results so that none is ever half there."""
