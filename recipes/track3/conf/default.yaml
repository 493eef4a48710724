# Every setting is listed in docs/eeg-recipes.md. The release has no clock, so only its own split can be used.
# It has no rest and no audio either. Its fixation phase is the half second before the imagery, a test for leaks.
kind: eeg
format: track3
words:
  split: {by: stored}
speaker:
  split: {by: stored}
  conditions: [imagined]
contrasts: {}
transduction:
  split: {by: stored}
