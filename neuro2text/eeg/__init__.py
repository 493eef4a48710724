"""Trial-level analyses of scalp EEG, each with the controls that say whether its score means anything."""
