# Every setting is listed in docs/eeg-recipes.md. The stored split trains on runs 1 and 2, and tests on run 3.
kind: eeg
format: feis
words:
  split: {by: run}
speaker: {}
speaker_leaves_out: [chinese-1, chinese-2]  # their trials have other lengths, which would give them away
contrasts: {}
speech: {}
transduction:
  in_step: [heard]  # a phone was recorded once, before the EEG; only its playback has that timing
