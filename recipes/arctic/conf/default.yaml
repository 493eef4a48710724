# A real voice from simulated signals. Every setting is listed in docs/voice.md.
kind: voice
vocoder: griffin-lim
train:
  steps: 1500  # a count, not a time limit, so that a slower machine gets the same scores
  model:
    patch: {stride: 2}
    encoder: {lookahead: 8}
    regression:
      decoder: {width: 160, lookahead: 4}
  augment: {masks: 2}
