"""Precoss: syllable recognition by predictive coding with theta and gamma rhythms (Hovsepyan et al., 2020)."""
