# Every setting is listed in docs/eeg-recipes.md.
kind: eeg
format: dtu
envelope:
  folds: 5
  gap: 1.0
  band: [1, 8]
