"""Recalibrating a model to a new day, from a few labelled sentences or from its own confident output."""
