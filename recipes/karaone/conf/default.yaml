# Every setting is listed in docs/eeg-recipes.md. The stored split tests on the last fifth of each sitting.
kind: eeg
format: karaone
words:
  split: {by: time}
speaker: {}
contrasts: {}
speech: {}
transduction:
  in_step: []  # the microphone had a clock of its own
