# A real voice from simulated signals. Every setting is listed in docs/voice.md.
kind: voice
vocoder: griffin-lim  # needs no download
train:
  steps: 1800  # a count, not a time limit, so that a slower machine gets the same scores
  model:
    patch: {stride: 2}  # 40 ms
    encoder: {kernel: 4, lookahead: 6}
    regression:
      decoder: {lookahead: 6}
  augment: {noise: 1.0, noise_epochs: 20, offset: 0.2, masks: 2}  # so few sentences are soon learned by heart
  optimiser: {lr: 0.007, weight_decay: 0.25}
